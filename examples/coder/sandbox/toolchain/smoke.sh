#!/bin/sh
# Runs in a fresh sandbox of the new image, among the files of its context.
set -eu
cat /etc/toolchain
test "$NODE_ENV" = development
lint
