#!/usr/bin/env bash
# Installs the binaries in BUILD under PREFIX. No file contains PREFIX, so the tree is relocatable.
# Usage: install.sh BUILD PREFIX
set -euo pipefail

build=$1 prefix=$2
root=$(dirname "$0")/..
jitter=$build/jitter
version=$("$jitter" --version | cut -d ' ' -f 2)
umask 022
shopt -s nullglob

# install_stdin MODE DESTINATION: installs stdin.
install_stdin() { install -D -m "$1" /dev/stdin "$prefix/$2"; }
# install_template SOURCE DESTINATION: installs a file of packaging/ with @VERSION@ substituted.
install_template() { sed "s/@VERSION@/$version/" "$root/packaging/$1" | install_stdin 644 "$2"; }

install_stdin 755 bin/jitter <"$jitter"
install_stdin 755 lib/libjitter.so <"$build/libjitter.so"
# A copy, because the loader would treat a symlink as the same library as a preloaded libjitter.so.
install_stdin 755 lib/pnmpi-modules/jitter.so <"$build/libjitter.so"
mkdir -p "$prefix/include"
for header in "$root"/c-headers/*; do install_stdin 644 "include/${header##*/}" <"$header"; done

install_template jitter.pc lib/pkgconfig/jitter.pc
install_template cmake/jitterConfig.cmake lib/cmake/jitter/jitterConfig.cmake
install_template cmake/jitterConfigVersion.cmake lib/cmake/jitter/jitterConfigVersion.cmake
install_template modulefile "share/modulefiles/jitter/$version"

mkdir -p "$prefix/share/man/man1"
"$jitter" manual "$prefix/share/man/man1"
"$jitter" completions bash | install_stdin 644 share/bash-completion/completions/jitter
"$jitter" completions zsh | install_stdin 644 share/zsh/site-functions/_jitter
"$jitter" completions fish | install_stdin 644 share/fish/vendor_completions.d/jitter.fish
install -D -m 644 -t "$prefix/share/doc/jitter" "$root"/LICENSE-* "$root/examples/two_phases.c"
