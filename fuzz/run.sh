#!/usr/bin/env bash
# Fuzzes one target, from seeds made of the project's own tests. Needs `cargo install --locked cargo-fuzz`.
#
#   fuzz/run.sh preprocessor|front_end|module_file|object_file [SECONDS [LIBFUZZER FLAG...]]
set -euo pipefail
cd "$(dirname "$0")/.."

target=$1 seconds=${2:-900}
corpus=$PWD/fuzz/corpus/$target
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# Gives each small test program to a function, with a name for its seeds.
for_each_program() {
  find tests/programs -name '*.cuf' -size -4 -not -path '*.case/*' | while read -r source; do
    "$1" "$source" "$corpus/$(basename "$source" .cuf)"
  done
}

module_seeds() {
  sed 's/^\(end \)\?module [a-z_0-9]*$/\1module m/' "$1" >"$scratch/m.cuf"
  if target/debug/cufc -fsyntax-only -J "$scratch" "$scratch/m.cuf" 2>/dev/null && [ -e "$scratch/m.mod" ]; then
    gunzip <"$scratch/m.mod" >"$2.text"
    LC_ALL=C sed '1s/cufc [0-9a-f]*$/cufc 0000000000000000/' "$scratch/m.mod" >"$2.mod"
    rm "$scratch/m.mod"
  fi
}

object_seeds() {
  if target/debug/cufc -c -J "$scratch" "$1" -o "$scratch/seed.o" 2>/dev/null &&
    objcopy --dump-section .cufc.ir="$scratch/ir" "$scratch/seed.o" 2>/dev/null && [ -s "$scratch/ir" ]; then
    # The JSON follows a header of 16 bytes.
    tail -c +17 "$scratch/ir" | tr -d '\0' >"$2.json"
    ar rcs "$2.a" "$scratch/seed.o"
    mv "$scratch/seed.o" "$2.o"
    rm "$scratch/ir"
  fi
}

make_seeds() {
  mkdir -p "$corpus"
  case $target in
    preprocessor | front_end)
      find tests/programs crates/syntax/tests -type f \
        \( -iname '*.cuf' -o -iname '*.f90' -o -iname '*.f' \) -exec cp {} "$corpus" \;
      # The wrong programs of the snapshot tests, each without what follows its first source.
      awk -v corpus="$corpus" '/^=== / { close(seed); seed = corpus "/wrong" ++count; next } /^--- / { seed = "/dev/null" }
        { print >seed }' crates/cufc/tests/diagnostics/cases/*.txt
      ;;
    module_file)
      cargo build --quiet --package cufc
      gfortran -fsyntax-only -J "$corpus" crates/gfmod/tests/modules.f90
      gunzip --force --suffix .mod "$corpus"/*.mod
      for_each_program module_seeds
      ;;
    object_file)
      cargo build --quiet --package cufc
      for_each_program object_seeds
      ;;
  esac
}

[ -d "$corpus" ] || make_seeds
# The front end has no unsafe code for a sanitizer to watch, and without one stable Rust will do.
cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- \
  -max_total_time="$seconds" -timeout=10 -max_len=32768 -len_control=0 -print_final_stats=1 "${@:3}"
