#!/bin/bash
# Fills a real, small file system in the middle of a study. Needs root. Usage: full_disk.sh MOONBAYES
set -euo pipefail
[ -n "${INSIDE:-}" ] || INSIDE=1 exec unshare --mount "$0" "$@"
moonbayes=$(realpath "$1")
scratch=$(mktemp -d)
cd "$scratch"
trap 'umount disk; rm -rf "$scratch"' EXIT
mkdir disk
mount -t tmpfs -o size=1m tmpfs disk

"$moonbayes" study calm --config quick >/dev/null 2>&1
for size in 100k 700k 2m 4m; do
    mount -o remount,size=$size disk
    status=0
    "$moonbayes" study disk/run --config quick >/dev/null 2>log || status=$?
    test $status = 1
    grep 'No space left' log
done
mount -o remount,size=64m disk
"$moonbayes" study disk/run >/dev/null 2>&1
diff -r calm disk/run
echo "Four full disks left the result unchanged."
