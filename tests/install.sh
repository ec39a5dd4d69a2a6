#!/bin/bash
# Installs from git and from the packaged archive, and runs the default study with each in an empty folder.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The two builds share their dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target/install}

cargo package --locked --no-verify --manifest-path "$checkout/Cargo.toml"
cd "$scratch"
tar -xzf "$(ls -t "$CARGO_TARGET_DIR"/package/moonbayes-*.crate | head -1)"
cargo install --locked --root archive --path moonbayes-*
rm -r moonbayes-*
cargo install --locked --root git --git "file://$checkout" moonbayes

for way in archive git; do
    mkdir "$way/empty"
    (cd "$way/empty" && ../bin/moonbayes study --quiet >/dev/null 2>&1 && test -s runs/moons/report.html)
done
diff -r archive/empty git/empty
echo "Both installations run the study, with the same result."
