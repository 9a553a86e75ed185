#!/bin/bash
# Usage: SANDBOX_BROKER_URL=http://127.0.0.1:7411 SANDBOX_BROKER_TOKEN=... examples/curl.sh
#
# The HTTP API with nothing but curl: create a sandbox, upload a file, run a command, download its
# result, and remove the sandbox.
set -euo pipefail
: "${SANDBOX_BROKER_URL:?}" "${SANDBOX_BROKER_TOKEN:?}"

# The token goes through a pipe, because other users can read a command line.
api() {
  curl --silent --show-error --fail-with-body --write-out '\n' \
    --header @<(echo "Authorization: Bearer $SANDBOX_BROKER_TOKEN") \
    --request "$1" "$SANDBOX_BROKER_URL/v1/$2" "${@:3}"
}

name=curl-$$
api POST sandboxes --json "{\"name\": \"$name\"}"
trap 'api DELETE "sandboxes/$name"' EXIT

api PUT "sandboxes/$name/files?path=in.txt" --data-binary 'hello from curl'
api POST "sandboxes/$name/exec" --json '{"command": "tr a-z A-Z < in.txt > out.txt"}'
api GET "sandboxes/$name/files?path=out.txt"
