#!/usr/bin/env bash
# Packages both crates, then runs `cargo install bucket-deployer` as a user will once they are published.
# A folder stands in for the registry: it holds the locked dependencies and the two packages, unedited.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/crates
registry=$work/registry
# Without debug information or optimisation, the AWS SDK takes minutes instead of most of an hour.
export CARGO_TARGET_DIR=$work/build CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
from_folder=(--offline --config 'source.crates-io.replace-with="folder"' --config "source.folder.directory=\"$registry\"")

rm -rf "$registry"/bucket-deployer-* "$work/installed" "$CARGO_TARGET_DIR/package"
cargo vendor --locked --versioned-dirs --quiet "$registry" >/dev/null

# The command line's package is verified against the library's, so that one enters the registry first.
for name in bucket-deployer-handler bucket-deployer; do
    cargo package --locked --allow-dirty --registry crates-io "${from_folder[@]}" --package "$name"
    crate=$(echo "$CARGO_TARGET_DIR/package/$name"-[0-9]*.crate)
    tar -xzf "$crate" -C "$registry"
    digest=$(sha256sum "$crate" | cut -d ' ' -f 1)
    echo "{\"files\": {}, \"package\": \"$digest\"}" >"$registry/$(basename "$crate" .crate)/.cargo-checksum.json"
done

cargo install --locked --debug "${from_folder[@]}" --root "$work/installed" bucket-deployer
"$work/installed/bin/bucket-deployer" package cli/src --output "$work/sources.zip"
