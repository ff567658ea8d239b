#!/usr/bin/env bash
# Packs a built cufc, with the LLVM library that it uses, into an archive that needs only gfortran.
#
#   scripts/dist.sh target/release/cufc OUTPUT_FOLDER
set -euo pipefail

cufc=$1 output=$2
root=$(dirname "$0")/..
name=cufc-$("$cufc" --version | awk 'NR == 1 { print $2 }')-$(uname -m)-linux
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install -D --strip "$cufc" "$work/$name/bin/cufc"
install -D "$root/scripts/setup.sh" "$work/$name/share/cufc/setup.sh"
cp -r "$root/LICENSE" "$root/docs" "$root/examples" "$work/$name/"

# cufc looks in ../lib/cufc first. The C and C++ libraries are the system's own.
ldd "$cufc" | awk '$3 ~ /^\// && $1 !~ /^lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so/ { print $1, $3 }' |
  while read -r library path; do
    install -D --mode=644 "$path" "$work/$name/lib/cufc/$library"
    # On Debian, each library's licence is with the documents of its package.
    package=$(dpkg --search "*/$(basename "$(readlink -f "$path")")" 2>/dev/null | awk -F: 'NR == 1 { print $1 }') || continue
    install -D --mode=644 "/usr/share/doc/$package/copyright" "$work/$name/share/cufc/licences/$package" || true
  done

mkdir -p "$output"
tar --create --gzip --owner=0 --group=0 --directory "$work" --file "$work/$name.tar.gz" "$name"
mv "$work/$name.tar.gz" "$output/"
echo "$output/$name.tar.gz"
