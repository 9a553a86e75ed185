# shellcheck shell=bash
# Sourced by every script. Moves to the top of the checkout.

script=$(realpath "$0")
if [[ -n ${BERTH_BUILD:-} ]]; then BERTH_BUILD=$(realpath "$BERTH_BUILD"); fi
cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
source scripts/lib/packages.sh

# Debian's Python modules are installed for this interpreter, whichever is first on PATH.
# shellcheck disable=SC2034
python=/usr/bin/python3

# Keeps the checkout's path out of ccache's keys, so that all clones share their results.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

say() {
  printf '==> %s\n' "$*" >&2
}

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$script"
}

usage_error() {
  printf '%s: %s\n\n' "${0##*/}" "$*" >&2
  usage >&2
  exit 2
}

# Installs those of the named packages that are missing, through sudo if need be.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This system has no apt. Going on as if it had the equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -qq -o DPkg::Lock::Timeout=300)
  # One broken third-party source fails the update, though the install may well work.
  "${apt[@]}" update </dev/null >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" </dev/null >&2
}

# install_conda_packages NAME SPEC...: programs that Debian lacks, in a folder that is put on PATH.
install_conda_packages() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/berth/conda/$1 wanted=${*:2}
  if [[ $(cat "$prefix/.installed" 2>/dev/null) != "$wanted" ]]; then
    command -v micromamba >/dev/null ||
      die "this needs micromamba, to install from conda-forge: $wanted"
    say "Installing $wanted"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "${@:2}" </dev/null >&2 || return
    echo "$wanted" >"$prefix/.installed"
  fi
  PATH=$PATH:$prefix/bin
}

# has_node OLDEST_VERSION
has_node() {
  command -v node >/dev/null && (($(node -p 'parseInt(process.versions.node)') >= $1))
}

# install_node_packages [FOLDER OLDEST_NODE]: makes node_modules what package-lock.json says.
install_node_packages() (
  cd "${1:-.}" || exit
  cmp -s package-lock.json node_modules/.installed && exit
  has_node "${2:-20}" ||
    die "this needs Node ${2:-20} or later, and $(command -v node) is $(node --version)"
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2 &&
    cp package-lock.json node_modules/.installed
)

# Into build/release/share/berth/console, unless that is newer than all of its source.
build_console() {
  local built=build/release/share/berth/console/index.html
  [[ -f $built && -z $(find console/* -name node_modules -prune -o -newer $built -print) ]] && return
  install_packages "${npm[@]}" && install_node_packages console 18 &&
    npm --prefix console run --silent build -- --logLevel warn >&2
}

# One job for each processor, as far as memory allows: a file that uses Beast takes about 1.5 GiB.
parallel_jobs() {
  local kib limit file jobs
  kib=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
  # In a container, /proc/meminfo describes the host.
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(grep -sx '[0-9]*' "$file") || continue
    kib=$((limit / 1024 < kib ? limit / 1024 : kib))
  done
  jobs=$((kib / (1536 * 1024)))
  jobs=$((jobs < $(nproc) ? jobs : $(nproc)))
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((jobs > 0 ? jobs : 1))}"
}

configure_preset() {
  cmake --preset "$1" --log-level=WARNING >/dev/null
}

build_preset() {
  configure_preset "$1" && cmake --build --preset "$1" --parallel "$(parallel_jobs)" >&2
}

# Exports BERTH_BUILD, the folder that holds bin/ and libexec/. Builds unless the caller set it.
provide_programs() {
  if [[ -z ${BERTH_BUILD:-} ]]; then
    scripts/build || return
    export BERTH_BUILD=$PWD/build/release
  fi
}
