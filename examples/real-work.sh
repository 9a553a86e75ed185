#!/bin/bash
# Usage: examples/real-work.sh [RESULT]
#
# Does an agent's kind of work in a sandbox: copies this repository in, commits there, compiles and
# runs a C program, runs a Python script, and copies its report out to RESULT (report.json).
# The sandbox uses the host's own git, cc and python3.
set -euo pipefail

result=${1:-report.json}
repository=$(cd "$(dirname "$0")/.." && pwd)
sandbox=real-work-$$
source=$(mktemp -d)
trap 'berth rm --force "$sandbox"; rm -rf "$source"' EXIT

berth create "$sandbox"

echo "== Copy the tracked source in"
git -C "$repository" archive HEAD | tar -x -C "$source"
berth cp "$source/." "$sandbox:/workspace"

echo "== Commit it"
berth exec "$sandbox" -- sh -ec '
  git config --global user.name Agent
  git config --global user.email agent@example.com
  git init --quiet --initial-branch=main
  git add --all --force
  git commit --quiet --message "Import berth"
  git log --oneline'

echo "== Compile and run a C program"
berth cp - "$sandbox:hello.c" <<'EOF'
#include <stdio.h>
#include <unistd.h>

int main(void) {
  printf("Hello from C, as user %d\n", getuid());
}
EOF
berth exec "$sandbox" -- sh -c 'cc -o hello hello.c && ./hello'

echo "== Run a Python script"
berth exec "$sandbox" -i -- python3 - <<'EOF'
import json
from subprocess import getoutput

report = {
    "commit": getoutput("git log -1 --format=%s"),
    "files": len(getoutput("git ls-files").splitlines()),
    "greeting": getoutput("./hello"),
}
with open("report.json", "w") as file:
    print(json.dumps(report, indent=2), file=file)
EOF

echo "== Copy the result out"
berth cp "$sandbox:report.json" "$result"
cat "$result"
