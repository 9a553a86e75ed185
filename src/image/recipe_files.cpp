#include "image/recipe_files.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace berth::image {
namespace {

// Each source is put together in a folder of its own and then moved into place, because cp and tar
// would write through a link that is in the way, or replace one such as /lib with a folder.
// Functions that recurse keep their state in their arguments: POSIX has no local variables.
constexpr std::string_view script = R"sh(
set -eu
umask 022
destination=$1 owner=$2 stage= copied=
trap '[ -z "$stage" ] || rm -rf "$stage"' EXIT

fail() { printf '%s\n' "$*" >&2; exit 1; }
exists() { [ -e "$1" ] || [ -L "$1" ]; }
is_real_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

make_folder() {
  [ ! -d "$1/" ] || return 0
  make_folder "${1%/*}"
  mkdir "$1"
  [ -z "$owner" ] || chown -- "$owner" "$1"
}

apply_flags() {
  [ -z "$owner" ] || chown -h ${2-} -- "$owner" "$1"
  [ -z "$mode" ] || chmod ${2-} -- "$mode" "$1"
}

move() {
  if is_real_folder "$1" && exists "$2"; then
    [ -d "$2" ] || fail "cannot replace the file $2 with a folder"
    move_contents "$1" "$2"
    [ -L "$2" ] || apply_flags "$2"
  else
    ! is_real_folder "$2" || fail "cannot replace the folder $2 with a file"
    [ ! -L "$2" ] || rm "$2"
    mv -f "$1" "$2"
  fi
}

move_contents() {
  for entry in "$1"/.[!.]* "$1"/..?* "$1"/*; do
    if exists "$entry"; then move "$entry" "$2/${entry##*/}"; fi
  done
}

# Sets `filter` for tar, which in BusyBox does not always tell the compression by itself.
is_archive() {
  case $(od -A n -t x1 -N 4 "$1") in
    ' 1f 8b'*) tool=gzip filter=-z ;;
    ' 42 5a 68'*) tool=bzip2 filter=-j ;;
    ' fd 37 7a 58') tool=xz filter=-J ;;
    ' 28 b5 2f fd') tool=zstd filter=--zstd ;;
    *) tool= filter= ;;
  esac
  [ -z "$(tar -t $filter -f "$1" 2> /dev/null | head -n 1)" ] || return 0
  for tool in tar $tool; do
    command -v $tool > /dev/null || fail "install $tool before the ADD of ${1#./}, or use COPY"
  done
  return 1
}

open_stage() {
  make_folder "$1"
  stage=$(mktemp -d "$1/.berth-copy.XXXXXX")
}

copy() {
  [ -e "$1" ] || fail "${1#./} is not in the build's context"
  case $(readlink -f "$1")/ in
    "$context"/*) ;;
    *) fail "${1#./} leads out of the build's context" ;;
  esac
  [ -z "$copied" ] || [ -d "$destination" ] ||
    fail "with several sources, the destination $destination must end with a slash"
  folder=${destination%/}
  if [ -d "$1" ]; then
    open_stage "$folder"
    cp -a "$1/." "$stage"
    chown -hR "$builder" "$stage"
    apply_flags "$stage" -R
  elif [ "$archives" = unpack ] && is_archive "$1"; then
    open_stage "$folder"
    tar -xp $filter -f "$1" --numeric-owner -C "$stage"
    apply_flags "$stage" -R
  else
    name=${1##*/}
    if [ "$folder" = "$destination" ] && [ ! -d "$folder" ]; then
      name=${folder##*/} folder=${folder%/*}
    fi
    open_stage "$folder"
    cp -pL "$1" "$stage/$name"
    chown "$builder" "$stage/$name"
    apply_flags "$stage/$name"
  fi
  move_contents "$stage" "$folder"
  rm -rf "$stage"
  stage= copied=yes
}

# The shell's own wildcards would pass over names that begin with a dot.
copy_matches() {
  for found in "$1"/.[!.]* "$1"/..?* "$1"/*; do
    exists "$found" || continue
    case ${found##*/} in ${2%%/*}) ;; *) continue ;; esac
    case $2 in
      */*) copy_matches "$found" "${2#*/}" ;;
      *) copy "$found" ;;
    esac
  done
}

case $owner in
  '' | *:*) ;;
  *[!0-9]*) owner=$(id -u -- "$owner"); owner=$owner:$owner ;;
  *) owner=$owner:$owner ;;
esac
if [ $# = 2 ]; then make_folder "$destination"; exit; fi

cd "$3"
context=$(pwd -P) mode=$4 archives=$5 builder=$(id -u):$(id -g)
shift 5
for source do
  case $source in
    *[*?[]*) copy_matches . "$source" ;;
    *) copy "./$source" ;;
  esac
done
[ -n "$copied" ] || fail "nothing in the build's context matches $*"
)sh";

// Docker's wildcards negate a class with ^, and a shell's with !.
std::string shell_pattern(std::string_view source) {
  std::string pattern;
  bool is_in_class = false;
  while (!source.empty()) {
    const std::string_view piece = source.substr(0, source.starts_with('\\') ? 2 : 1);
    source.remove_prefix(piece.size());
    pattern += piece;
    if (piece == "]") is_in_class = false;
    if (piece != "[" || is_in_class) continue;
    is_in_class = true;
    if (source.starts_with('!')) pattern += '\\';
    if (source.starts_with('^')) {
      pattern += '!';
      source.remove_prefix(1);
    }
  }
  return pattern;
}

bool names_a_folder(std::string_view path) {
  const std::string_view last = path.substr(path.rfind('/') + 1);
  return last.empty() || last == "." || last == "..";
}

std::vector<std::string> command(const std::string& destination, std::string owner) {
  if (owner.ends_with(':')) owner.pop_back();
  return {"/bin/sh", "-c", std::string(script), "sh", destination, std::move(owner)};
}

}  // namespace

std::string absolute_path(std::string_view folder, std::string_view path) {
  const std::string whole = format("{}/{}", path.starts_with('/') ? "" : folder, path);
  std::vector<std::string> names;
  for (const std::string_view name : split(whole, '/')) {
    if (name == "..") {
      if (!names.empty()) names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.emplace_back(name);
    }
  }
  return "/" + join(names, "/");
}

std::vector<std::string> command_to_copy(const FileCopy& copy) {
  std::string destination = absolute_path(copy.working_directory, copy.destination);
  if (names_a_folder(copy.destination) && destination != "/") destination += '/';
  std::vector<std::string> argv = command(destination, copy.owner);
  argv.insert(argv.end(), {copy.context, copy.mode, copy.unpacks_archives ? "unpack" : "keep"});
  for (const std::string& source : copy.sources) {
    const std::string path = absolute_path("/", source);
    argv.push_back(path == "/" ? "." : shell_pattern(path.substr(1)));
  }
  return argv;
}

std::vector<std::string> command_to_make_folder(const std::string& path, const std::string& owner) {
  return command(absolute_path("/", path), owner);
}

}  // namespace berth::image
