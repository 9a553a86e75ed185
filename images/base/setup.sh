#!/bin/sh
# Runs as root in the new image. It fits the tools to a hardened sandbox, where only /work and
# /workspace can be written. These are files, not ENV, since a root file system's tar has no ENV.
set -eu
umask 022

groupadd --gid 10001 sandbox
useradd --uid 10001 --gid 10001 --home-dir /work --no-create-home --no-log-init \
  --shell /bin/bash sandbox

# Whom the E2B SDKs expect. sudo works only in a sandbox with a writable root.
useradd --uid 1000 --create-home --no-log-init --shell /bin/bash user
chmod 755 /home/user
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user

cat >/etc/chromium.d/berth <<'END'
# Chromium's own sandbox needs user namespaces or a setuid helper, and berth allows neither.
export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-sandbox"
# Its calls home would fill the egress log with refusals.
export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-first-run --disable-background-networking"
export CHROMIUM_FLAGS="$CHROMIUM_FLAGS --disable-component-update --disable-sync"
END

# Finding the system's folder read-only, pip installs into ~/.local. `user = true` would break venvs.
cat >/etc/pip.conf <<'END'
[global]
break-system-packages = true
disable-pip-version-check = true
END

cat >/etc/npmrc <<'END'
prefix=${HOME}/.local
fund=false
update-notifier=false
END

cat >/etc/gitconfig <<'END'
[user]
	name = Sandbox
	email = sandbox@localhost
[init]
	defaultBranch = main
END

# /etc/profile replaces a login shell's PATH.
cat >/etc/profile.d/berth.sh <<'END'
PATH=$HOME/.local/bin:$PATH
END
