#!/usr/bin/env bash
# Runs a command with cargo-lambda, Zig and a Rust toolchain for one Lambda architecture on PATH.
#
#   scripts/lambda-toolchain.sh x86_64 sam build
#
# The installed Rust serves if it has the target's standard library. Otherwise conda-forge's is put
# under .tools/. Either way the user's own toolchain is left as it is: rustup is kept off PATH,
# because cargo-lambda would add targets with it unasked.
set -euo pipefail

CONDA_RUST=1.94.0
root=$(cd "$(dirname "$0")/.." && pwd)
tools=$root/.tools

case "${1:-}" in
    x86_64) target=x86_64-unknown-linux-gnu ;;
    arm64) target=aarch64-unknown-linux-gnu ;;
    *) echo "usage: $0 x86_64|arm64 COMMAND..." >&2; exit 2 ;;
esac
shift

if [ ! -x "$tools/cargo-lambda/bin/cargo-lambda" ]; then
    echo "cargo-lambda is not installed: run 'make cargo-lambda'" >&2
    exit 1
fi

sysroot=$(rustc --print sysroot)
if [ ! -d "$sysroot/lib/rustlib/$target" ]; then
    sysroot=$tools/rust-$CONDA_RUST
    if [ ! -d "$sysroot/lib/rustlib/$target" ]; then
        if ! command -v micromamba >/dev/null; then
            echo "Rust has no standard library for $target: add that target, or install micromamba" >&2
            exit 1
        fi
        micromamba create --quiet --yes --prefix "$sysroot" --channel conda-forge --no-deps \
            rust=$CONDA_RUST rust-std-{aarch64,x86_64}-unknown-linux-gnu=$CONDA_RUST >&2
    fi
fi

export CARGO_LAMBDA_GLOBAL=$root/scripts/cargo-lambda.toml
path=$(tr : '\n' <<<"$PATH" | grep -vxF "${CARGO_HOME:-$HOME/.cargo}/bin" | paste -sd: -)
PATH=$sysroot/bin:$tools/cargo-lambda/bin:$path exec "$@"
