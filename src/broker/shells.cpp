#include "broker/shells.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::broker {
namespace {

// Each of these two defines __berth_describe, which prints a script that restores the session.
// Variables that are still as the command was given them are left out.
constexpr std::string_view for_bash = R"sh(
shopt -s expand_aliases;
declare -A __berth_given;
for __berth_name in $(compgen -e); do __berth_given[$__berth_name]=${!__berth_name}; done;
__berth_describe() {
  printf '__berth_cwd=%q\n' "$PWD";
  shopt -p; umask -p; alias -p;
  while IFS= read -r __berth_name; do
    case $__berth_name in
      __berth_*|_|BASH*|COMP_WORDBREAKS|DIRSTACK|EPOCH*|EUID|FUNCNAME|GROUPS|HISTCMD|LINENO) ;;
      PIPESTATUS|PPID|PWD|RANDOM|SECONDS|SHELLOPTS|SHLVL|SRANDOM|UID) ;;
      *) [[ ${__berth_given[$__berth_name]+=}${__berth_given[$__berth_name]} == "=${!__berth_name}" ]] ||
         declare -p "$__berth_name" ;;
    esac;
  done <<< "$(compgen -v)";
  for __berth_name in "${!__berth_given[@]}"; do
    [[ ${!__berth_name+set} ]] || echo "unset $__berth_name";
  done;
  unset -f __berth_describe __berth_save; declare -f;
}
)sh";

constexpr std::string_view for_sh = R"sh(
__berth_describe() {
  __berth_cwd=$PWD; export __berth_cwd;
  for __berth_name in PWD SHLVL $__berth_supplied; do command unset "$__berth_name"; done;
  export -p; echo "umask $(umask)";
}
)sh";

// A session that has not changed is not written, so commands that overlap seldom undo each other.
constexpr std::string_view restore = R"sh(
__berth_folder=$HOME/.berth/shells; [ -w "$HOME" ] || __berth_folder=/tmp/.berth-shells;
__berth_file=$__berth_folder/$__berth_session;
__berth_save() {
  set +aeuxvC; [ -n "$__berth_keeps" ] || return 0; __berth_keeps=;
  __berth_now=$(__berth_describe);
  [ "$__berth_now" != "$__berth_before" ] || return 0;
  [ -d "$__berth_folder" ] || command -p mkdir -p -m 1777 "$__berth_folder";
  (umask 077; printf %s "$__berth_now" > "$__berth_file.$$") &&
    command -p mv -f "$__berth_file.$$" "$__berth_file" ||
    printf %s "$__berth_now" > "$__berth_file";
};
__berth_before=; __berth_cwd=$PWD;
if [ -z "$__berth_resets" ] && [ -r "$__berth_file" ]; then
  if [ -n "$BASH_VERSION" ]; then IFS= read -r -d '' __berth_before < "$__berth_file"; fi;
  . "$__berth_file" 2> /dev/null;
fi;
trap '{ __berth_save; } 2> /dev/null' EXIT;
[ -n "$BASH_VERSION" ] || trap 'exit 143' TERM;
__berth_old=$OLDPWD;
if ! command cd "$__berth_cwd" 2> /dev/null; then
  echo "berth: $__berth_cwd is gone, so the command was not run; the shell is now in $PWD" >&2;
  __berth_keeps=yes; exit 1;
fi;
OLDPWD=$__berth_old; unset __berth_cwd;
)sh";

// So that the shell's messages count lines from the command's first.
std::string on_one_line(std::string_view script) {
  std::string line(script);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

// Likewise. A new shell's IFS is a space, a tab and a line feed.
std::string word_on_one_line(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(shell_word(line));
  return lines.empty() ? "''" : join(lines, R"("$__berth_lf")");
}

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

std::string script_in_session(const CommandRequest& request, const StringMap& supplied,
                              bool keeps_changes) {
  std::string names;
  for (const auto& [name, value] : supplied) names += name + " ";
  std::string script = format(
      "__berth_lf=${{IFS#??}} __berth_session={} __berth_keeps={} __berth_resets={} "
      "__berth_supplied={}; "
      R"(if [ -n "$BASH_VERSION" ]; then eval {}; else eval {}; fi; {})",
      shell_word(*request.shell), keeps_changes ? "yes" : "", request.resets_shell ? "yes" : "",
      shell_word(names), shell_word(on_one_line(for_bash)), shell_word(on_one_line(for_sh)),
      on_one_line(restore));
  if (request.joins_streams) script += "exec 2>&1; ";
  if (request.cwd) script += format("cd -- {} || exit; ", shell_word(*request.cwd));
  for (const auto& [name, value] : request.env)
    script += format("export {}={} || exit; ", shell_word(name), word_on_one_line(value));
  // The command may have replaced the trap.
  return format(
      R"({}eval {}; {{ __berth_status=$?; __berth_save; }} 2> /dev/null; exit "$__berth_status")",
      script, word_on_one_line(*request.script));
}

}  // namespace berth::broker
