#include "broker/shells.hpp"

#include "base/text.hpp"

namespace berth::broker {
namespace {

// The command is in the prelude, where it has no limit on its size, and `pkill -f` cannot match it.
// It may have replaced the trap.
constexpr std::string_view script =
    R"(. /dev/fd/9; exec 9<&-; eval "$__berth_command"; { __berth_end $?; } 2> /dev/null; __berth_save; exit)";
static_assert(wire::prelude_fd == 9);

// Each of these two defines __berth_describe, which prints a script that restores the session.
// Variables that are still as the command was given them are left out. Functions come first, so
// that they are read with extglob and with no alias.
constexpr std::string_view for_bash = R"sh(
shopt -s expand_aliases
declare -A __berth_given
for __berth_name in $(compgen -e); do __berth_given[$__berth_name]=${!__berth_name}; done
__berth_describe() {
  unset -f __berth_describe __berth_end __berth_save
  builtin printf '__berth_cwd=%q\nshopt -s extglob\n' "$PWD"
  declare -f; shopt -p; umask -p; alias -p
  shopt -u nocasematch
  while IFS= builtin read -r __berth_name; do
    case $__berth_name in BASH_ENV) ;; __berth_* | _ | BASH | BASH_* | BASHOPTS | BASHPID | \
      COMP_WORDBREAKS | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS | \
      HISTCMD | LINENO | PIPESTATUS | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SHLVL | SRANDOM | \
      UID) continue ;;
    esac
    [[ ${__berth_given[$__berth_name]+=}${__berth_given[$__berth_name]} == "=${!__berth_name}" ]] ||
      declare -p "$__berth_name"
  done <<< "$(compgen -v)"
  for __berth_name in "${!__berth_given[@]}"; do
    [[ ${!__berth_name+set} ]] || builtin echo "unset $__berth_name"
  done
}
)sh";

constexpr std::string_view for_sh = R"sh(
trap 'exit 143' TERM
__berth_describe() {
  __berth_cwd=$PWD; export __berth_cwd
  for __berth_name in PWD SHLVL $__berth_supplied; do command unset "$__berth_name"; done
  export -p; echo "umask $(umask)"
}
)sh";

// A new session clears away those of MCP clients, which never come back for them.
constexpr std::string_view restore = R"sh(
__berth_folder=$HOME/.berth/shells
[ -w "$HOME" ] || __berth_folder=/tmp/.berth-shells
__berth_file=$__berth_folder/$__berth_session
__berth_end() { set +aeuxvC; __berth_status=$1; }
__berth_save() {
  if [ -n "$__berth_keeps" ] && __berth_keeps= && ! (
    __berth_now=$(__berth_describe)
    [ "$__berth_now" != "$__berth_before" ] || exit 0
    [ -d "$__berth_folder" ] || command -p mkdir -p -m 1777 "$__berth_folder"
    [ -e "$__berth_file" ] || command -p find "$__berth_folder" -name 'mcp-*' -mtime +30 -delete
    umask 077
    if ! command printf %s "$__berth_now" > "$__berth_file.$$"; then
      command -p rm -f "$__berth_file.$$"
      exit 1
    fi
    command -p mv -f "$__berth_file.$$" "$__berth_file" ||
      command printf %s "$__berth_now" > "$__berth_file"
  ) 2> /dev/null; then
    echo "berth: cannot write $__berth_file, so the shell is as it was before this command" >&2
  fi
  return "$__berth_status"
}
__berth_before= __berth_cwd=$PWD
if [ -z "$__berth_resets" ] && [ -r "$__berth_file" ]; then
  [ -z "$BASH_VERSION" ] || IFS= read -r -d '' __berth_before < "$__berth_file"
  . "$__berth_file" 2> /dev/null
fi
\trap '{ __berth_end $?; } 2> /dev/null; __berth_save' EXIT
__berth_old=$OLDPWD
if ! \command cd "$__berth_cwd" 2> /dev/null && [ -z "$__berth_moves" ]; then
  \echo "berth: $__berth_cwd is gone, so the command was not run${__berth_keeps:+; the shell is now in $PWD}" >&2
  \exit 1
fi
OLDPWD=$__berth_old
\unset __berth_cwd
)sh";

}  // namespace

const StringMap& unattended_variables() {
  static const StringMap variables{{"DEBIAN_FRONTEND", "noninteractive"},
                                   {"GIT_EDITOR", "true"},
                                   {"GIT_PAGER", "cat"},
                                   {"GIT_TERMINAL_PROMPT", "0"},
                                   {"MANPAGER", "cat"},
                                   {"PAGER", "cat"},
                                   {"PYTHONUNBUFFERED", "1"}};
  return variables;
}

void put_in_session(wire::StartCommand& command, const CommandRequest& request,
                    const StringMap& supplied) {
  std::string names;
  for (const auto& [name, value] : supplied) names += name + " ";
  const auto flag = [](bool is_set) { return is_set ? "yes" : ""; };
  command.script = script;
  command.label = request.script->substr(0, kib);
  command.prelude = format(
      "__berth_session={} __berth_keeps={} __berth_resets={} __berth_moves={} __berth_supplied={}\n"
      "__berth_command={}\n"
      R"(if [ -n "$BASH_VERSION" ]; then eval {}; else eval {}; fi{})",
      shell_word(*request.shell), flag(command.awaited), flag(request.resets_shell),
      flag(request.cwd.value_or("").starts_with('/')), shell_word(names),
      shell_word(*request.script), shell_word(for_bash), shell_word(for_sh), restore);
  if (request.joins_streams) command.prelude += "exec 2>&1\n";
  if (request.cwd) command.prelude += format("\\cd -- {} || exit\n", shell_word(*request.cwd));
  for (const auto& [name, value] : request.env)
    command.prelude += format("\\export {}={} || exit\n", shell_word(name), shell_word(value));
}

}  // namespace berth::broker
