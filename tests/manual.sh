#!/bin/bash
# Runs the code in docs/python.md as it stands there. Needs moonbayes, and a python with PyTorch and ArviZ, on PATH.
set -euo pipefail
manual=$(realpath "$(dirname "$0")/../docs/python.md")
scratch=$(mktemp -d)
cd "$scratch"
trap 'rm -rf "$scratch"' EXIT
sed -n '/^```\(sh\|python\)$/,/^```$/p' "$manual" |
    awk '/^```python/ { print "python - <<\"END\""; open = 1; next } /^```/ { if (open) print "END"; open = 0; next } 1' >steps.sh
bash -e steps.sh
