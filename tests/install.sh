#!/bin/bash
# Installs from git and from the packaged crates, and runs the default study with each in an empty folder.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The two builds share their dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/install}

cargo package --workspace --locked --no-verify --manifest-path "$checkout/Cargo.toml"
version=$(cargo pkgid --manifest-path "$checkout/Cargo.toml" --package moonbayes | sed 's/.*[#@]//')
cd "$scratch"
# The unpacked archives stand in for the registry, which does not have this version yet.
patches=()
for part in core paper input chart; do
    tar -xzf "$CARGO_TARGET_DIR/package/moonbayes-$part-$version.crate"
    patches+=(--config "patch.crates-io.moonbayes-$part.path='$scratch/moonbayes-$part-$version'")
done
tar -xzf "$CARGO_TARGET_DIR/package/moonbayes-$version.crate"
cargo install --root archive --path "moonbayes-$version" "${patches[@]}"
rm -r moonbayes-*
cargo install --locked --root git --git "file://$checkout" moonbayes

for way in archive git; do
    mkdir "$way/empty"
    (cd "$way/empty" && ../bin/moonbayes study --quiet >/dev/null 2>&1 && test -s runs/moons/report.html)
done
diff -r archive/empty git/empty
echo "Both installations run the study, with the same result."
