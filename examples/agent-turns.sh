#!/bin/bash
# Usage: examples/agent-turns.sh
#
# Two turns of one agent, in two sandboxes. The first gets a message and an attachment, and writes
# a result, a memory and a skill. The skill is reviewed. The second finds all three.
set -euo pipefail

name=turns-$$
input=$(mktemp -d)
trap 'berth rm --force "$name"; berth workspace rm --force "$name"; berth agent rm --force "$name"
      rm -rf "$input"' EXIT

berth agent set "$name" --skills review
berth create "$name" --workspace "$name" --agent "$name"

echo "== Supply a message and an attachment"
seq 10 > "$input/numbers.txt"
berth message "$name" 'Add these up, and always answer briefly.'
berth attach "$name" "$input/numbers.txt"

echo "== The first turn"
berth exec "$name" -i -- sh -e <<'TURN'
grep -o 'answer briefly' /history/*-user.md > /memory/preferences.md
cat > /skills/sum <<'SKILL'
#!/bin/sh
total=0
while read -r number; do total=$((total + number)); done
echo "$total"
SKILL
chmod +x /skills/sum
/skills/sum < /files/numbers.txt > total.txt
TURN
berth rm "$name"

echo "== Review the new skill"
change=$(berth agent changes "$name" | awk 'NR == 2 { print $1 }')
berth agent diff "$name" "$change"
berth agent approve "$name" "$change"

echo "== The second turn"
berth run --workspace "$name" --agent "$name" -- sh -ec '
  cat /memory/preferences.md
  cat total.txt total.txt | /skills/sum'
