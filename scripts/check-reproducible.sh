#!/usr/bin/env bash
# Builds a copy of the checkout in another folder, with another CARGO_HOME, and compares the binaries
# with those that `make release` left in target/binaries/.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD

for platform in "$@"; do
    if [ ! -d "target/binaries/$platform" ]; then
        echo "error: $platform has not been built: run 'make release'" >&2
        exit 1
    fi
done

other=$(mktemp -d)
trap 'rm -rf "$other"' EXIT
mkdir "$other/checkout" "$other/cargo"
git ls-files -z | tar -c --null --files-from - | tar -x -C "$other/checkout"
ln -s "$root/.tools" "$other/checkout/.tools"
cargo_home=${CARGO_HOME:-$HOME/.cargo}
for shared in bin registry config.toml; do
    ln -s "$cargo_home/$shared" "$other/cargo/$shared"
done

cd "$other/checkout"
# lambda-toolchain.sh keeps rustup off PATH by its place under CARGO_HOME, so PATH must follow.
PATH=${PATH//"$cargo_home/bin"/"$other/cargo/bin"} CARGO_HOME=$other/cargo PYTHONPATH=scripts \
    python3 -m release build "$@"
for platform in "$@"; do
    diff --recursive --report-identical-files "$root/target/binaries/$platform" "target/binaries/$platform"
done
