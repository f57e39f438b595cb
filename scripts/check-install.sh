#!/usr/bin/env bash
# Installs the package outside the checkout, and runs both programs and the API: check-install.sh pack|git
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

case "${1:-}" in
  pack) source="$folder/$(cd "$root" && npm pack --silent --pack-destination "$folder")" ;;
  git) source="git+file://$root#$(git -C "$root" rev-parse HEAD)" ;;
  *) echo "Usage: $0 pack|git" >&2 && exit 2 ;;
esac

cd "$folder"
echo '{ "type": "module" }' > package.json
npm install --no-audit --no-fund --allow-git=root "$source" 2>&1 | tee install.log
if grep -q 'npm warn' install.log; then echo "npm install printed a warning." >&2 && exit 1; fi
npx --no raps train --config tiny --json > raps.json
npx --no humset fuse --heads single --json > humset.json

cat > check.ts <<'END'
import { loadTagger, type Tags } from 'raps-humset';
const tags: Tags[] = await (await loadTagger('runs/humset-example')).tag(['The wells are dry.']);
if (!tags[0].labels.sectors) throw new Error('The API gave no sectors.');
END
"$root/node_modules/.bin/tsc" --strict --module nodenext --target es2022 check.ts
node check.js
for run in raps humset; do
  grep -q '"backend": "tensorflow"' "$run.json"
done
echo "Installed from $1, both programs ran on the native backend."
