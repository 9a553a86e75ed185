#!/bin/sh
# Runs as root in the new image, after the base image's setup.sh.
set -eu
umask 022

# Each machine makes keys of its own.
rm -f /etc/ssh/ssh_host_*

# Without PAM, sshd takes "!" for an account that is locked even against keys.
usermod --password '*' root
usermod --password '*' sandbox

cat >/etc/profile.d/berth-dev.sh <<'END'
[ -z "${SSH_TTY:-}" ] || [ "$SHLVL" -gt 1 ] || cd /workspace
END
