#!/usr/bin/env bash
# The GPU check. It needs no network and no Node: `bash run.sh --help` lists its options.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
tar -xf "$(dirname "$0")/check.tar.xz" -C "$folder" --no-same-owner
"$folder/node" "$folder/app/main.js" "$@"
