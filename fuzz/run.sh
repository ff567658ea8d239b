#!/usr/bin/env bash
# Fuzzes one target, from seeds made of the project's own tests. Needs `cargo install cargo-fuzz`.
#
#   fuzz/run.sh preprocessor|front_end|module_file|object_file [SECONDS]
set -euo pipefail
cd "$(dirname "$0")/.."

target=$1 seconds=${2:-900}
corpus=$PWD/fuzz/corpus/$target
mkdir -p "$corpus"

case $target in
  preprocessor | front_end)
    find tests/programs crates/syntax/tests \( -iname '*.cuf' -o -iname '*.f90' -o -name '*.f' \) -exec cp {} "$corpus" \;
    ;;
  module_file)
    gfortran -fsyntax-only -J "$corpus" crates/gfmod/tests/modules.f90
    gunzip --force --suffix .mod "$corpus"/*.mod
    ;;
  object_file)
    cargo run --quiet --package cufc -- -c -J "$corpus" examples/cmake/quadrature.cuf -o "$corpus/seed.o"
    objcopy --dump-section .cufc.ir="$corpus/seed" "$corpus/seed.o"
    rm "$corpus"/seed.o "$corpus"/*.mod
    ;;
esac

# The front end has no unsafe code for a sanitizer to watch, and without one stable Rust will do.
cargo fuzz run --sanitizer none --codegen-units 16 "$target" -- -max_total_time="$seconds" -timeout=10 -len_control=0
