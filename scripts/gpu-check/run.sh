#!/usr/bin/env bash
# The GPU check. It needs no network and no Node: `bash run.sh --help` lists its options.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
for archive in "$(dirname "$0")"/*.tar.xz; do tar -xf "$archive" -C "$folder" --no-same-owner; done
cd "$folder"
XDG_CACHE_HOME="$folder/cache" PYTHONPATH="$folder/python" ./node app/main.js "$@"
