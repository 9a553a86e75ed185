#!/bin/sh
# What `berth up` runs in every development machine, each time. berth carries it within itself, so
# any image with OpenSSH's server will do.
#
#   ENABLE_DOCKER=1            start dockerd, and wait for it
#   OPENCODE_SERVER_PASSWORD   start OpenCode's server on OPENCODE_PORT, in place of any earlier one
set -eu
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin
state=$HOME/.berth/up
patience=600

step() { echo "==> $*"; }

die() {
  echo "$*" >&2
  exit 1
}

need() {
  command -v "$1" >/dev/null || die "the image has no $1; images/dev/build makes one that has"
}

# Usage: start_server NAME CHECK COMMAND...
start_server() {
  name=$1 check=$2
  shift 2
  setsid "$@" </dev/null >"$state/$name.log" 2>&1 &
  echo $! >"$state/$name.pid"
  deadline=$(($(date +%s) + patience))
  until $check >/dev/null 2>&1; do
    if ! kill -0 $! 2>/dev/null || [ "$(date +%s)" -ge $deadline ]; then
      tail -n 20 "$state/$name.log" >&2
      die "$name did not start; its log is $state/$name.log"
    fi
    sleep 0.5
  done
}

# No server listens. Each connection is a `berth exec` of this sshd, with that command's variables.
prepare_ssh() {
  need sshd
  step "preparing SSH"
  [ -s "$state/host_key.pub" ] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$state/host_key"
  rm -f "$state/client_key" "$state/client_key.pub"
  ssh-keygen -q -t ed25519 -N '' -C '' -f "$state/client_key"
  cat "$state/client_key.pub" >>"$state/authorized_keys"
  cat >"$state/sshd" <<'END'
#!/bin/sh
state=${0%/*}
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
variables=$(awk 'BEGIN {
  for (name in ENVIRON) {
    value = ENVIRON[name]
    if (name ~ /^(_|PWD|OLDPWD|SHLVL|TERM)$/ || name !~ /^[A-Za-z_][A-Za-z0-9_]*$/ || value ~ /\n/) continue
    gsub(/["\\]/, "\\\\&", value)
    printf " \"%s=%s\"", name, value
  }
}')
# Through a pipe, since some are secrets. sshd closes its own descriptors before it reads this.
exec 3<<CONFIGURATION
SetEnv$variables
AuthorizedKeysFile $state/authorized_keys
AuthenticationMethods publickey
StrictModes no
LoginGraceTime 0
LogLevel ERROR
PrintLastLog no
PrintMotd no
Subsystem sftp internal-sftp
CONFIGURATION
"$(PATH=$PATH:/usr/local/sbin:/usr/sbin command -v sshd)" -i -e -f /proc/$$/fd/3 -h "$state/host_key"
exit
END
  chmod +x "$state/sshd"
}

docker_answers() {
  curl --fail --max-time 30 --unix-socket /var/run/docker.sock http://localhost/_ping
}

start_docker() {
  need dockerd
  step "starting Docker"
  docker_answers >/dev/null 2>&1 || start_server dockerd docker_answers dockerd
}

opencode_answers() {
  echo "user = ${OPENCODE_SERVER_USERNAME:-opencode}:$OPENCODE_SERVER_PASSWORD" |
    curl --config - --fail --max-time 30 --noproxy '*' "http://127.0.0.1:$OPENCODE_PORT/global/health"
}

start_opencode() {
  need opencode
  step "starting OpenCode"
  # A pid from before a stop may be another process's by now.
  earlier=$(cat "$state/opencode.pid" 2>/dev/null) || true
  while [ -n "$earlier" ] && grep -qsa 'opencode.*serve' "/proc/$earlier/cmdline"; do
    kill -s KILL -- "-$earlier" 2>/dev/null || break
    sleep 0.1
  done
  start_server opencode opencode_answers opencode serve --hostname 127.0.0.1 --port "$OPENCODE_PORT"
}

(umask 077 && mkdir -p "$state")
prepare_ssh
if [ "${ENABLE_DOCKER:-}" = 1 ]; then start_docker; fi
if [ -n "${OPENCODE_SERVER_PASSWORD:-}" ]; then start_opencode; fi
