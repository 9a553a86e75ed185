#!/bin/sh
# Runs the commands of virtual_machine.py.
# One line each way on the second serial port: "USER SCRIPT", then "CODE,STDOUT,STDERR".
# Scripts and output are in base64.
set -eu
exec 3<>/dev/ttyS1
stty raw -echo <&3
echo ready >&3
while read -r user script <&3; do
  code=0
  rm -f /run/stdout /run/stderr
  su - "$user" -c "$(echo "$script" | base64 -d)" \
    </dev/null >/run/stdout 2>/run/stderr 3>&- || code=$?
  echo "$code,$(base64 -w0 /run/stdout),$(base64 -w0 /run/stderr)" >&3
done
