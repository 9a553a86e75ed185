#include "broker/builds/steps.hpp"

#include <algorithm>

#include "base/signals.hpp"

namespace berth::broker {
namespace {

constexpr std::int64_t minute = 60'000;

// Each script begins in the workspace, with a repository's path, URL and ref. A password goes from
// its variable to git, for that host alone, and to none of the image's helpers, which might store
// it.
constexpr std::string_view preamble = R"sh(
path=./$1 url=$2 ref=$3
g() {
  command -v git > /dev/null || { echo 'the image has no git; use one that has' >&2; exit 127; }
  [ -z "$BERTH_GIT_SITE" ] || set -- -c credential.helper= -c "credential.$BERTH_GIT_SITE.helper=!f() {
    printf 'username=%s\npassword=%s\n' \"\$BERTH_GIT_USER\" \"\$$BERTH_GIT_VARIABLE\"; }; f" "$@"
  GIT_TERMINAL_PROMPT=0 git -c gc.auto=0 -c maintenance.auto=false -c advice.detachedHead=false "$@"
}
move_up() {
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    [ "$entry" != "$1/.git" ] && { [ -e "$entry" ] || [ -L "$entry" ]; } || continue
    mv "$entry" "$1/.." || exit
  done
  [ ! -e "$1/.git" ] || mv "$1/.git" "$1/.." || exit
  rmdir "$1"
}
)sh";

constexpr std::string_view clone_script = R"sh(
rm -rf .berth-seed "$path/.berth-clone"
if [ -e "$path/.git" ]; then
  g -C "$path" fetch origin || echo 'going on with the clone that is there' >&2
  exit 0
fi
mkdir -p "$path" || exit
if [ -n "$(ls -A "$path")" ]; then
  echo "$1 has files and is no clone, so it is left alone; give the repository another path" >&2
  exit 1
fi
new=$path/.berth-clone
case $ref in
  '' | refs/heads/*) g clone ${ref:+--branch="${ref#refs/heads/}"} -- "$url" "$new" ;;
  *) g clone --no-checkout -- "$url" "$new" &&
     { g -C "$new" checkout --quiet "$ref" -- 2> /dev/null ||
       { g -C "$new" fetch origin "$ref" && g -C "$new" checkout --quiet FETCH_HEAD --; }; } ;;
esac || { status=$?; rm -rf "$new"; exit $status; }
move_up "$new"
)sh";

constexpr std::string_view fetch_script = R"sh(
[ ! -e "$path/.git" ] || g -C "$path" fetch origin
)sh";

constexpr std::string_view refresh_script = R"sh(
cd "$path" && g fetch origin || exit
if g symbolic-ref --quiet HEAD > /dev/null; then newest='@{upstream}'; else
  g fetch --quiet origin "$ref" 2> /dev/null || exit 0
  newest=FETCH_HEAD
fi
[ "$(g rev-parse HEAD)" != "$(g rev-parse "$newest^{commit}")" ] || exit 0
g reset --hard "$newest" && exit 10
)sh";

constexpr std::string_view locate_script = R"sh(
g ls-remote -- "$url" "${ref:-HEAD}"
)sh";

// A hook that has lost its executable bit still runs.
constexpr std::string_view hook_script = R"sh(
cd "./$1" 2> /dev/null && [ -f ".berth/$2" ] || exit 0
read -r first < ".berth/$2"
case $first in *"$(printf '\r')") echo ".berth/$2 has CRLF line ends; save it with LF" >&2; exit 126; esac
[ ! -x ".berth/$2" ] || exec ".berth/$2"
exec "$(command -v bash || echo sh)" ".berth/$2"
)sh";

Step git_step(const char* phase, std::string_view script, const GitRepository& repository,
              const SandboxSpec& spec, std::int64_t timeout_ms) {
  const std::string& url = repository.url;
  const bool signs_in = !repository.credential.empty() && url.starts_with("http");
  return {
      phase,
      repository.path,
      {.argv = {"sh", "-c", format("{}{}", preamble, script), phase, repository.path, url,
                repository.ref},
       .env = {{"BERTH_GIT_SITE", signs_in ? url.substr(0, url.find('/', url.find("//") + 2)) : ""},
               {"BERTH_GIT_USER",
                repository.username.empty() ? "x-access-token" : repository.username},
               {"BERTH_GIT_VARIABLE", repository.credential}},
       .cwd = spec.workspace.path,
       .timeout_ms = timeout_ms}};
}

Step hook_step(const char* phase, const GitRepository& repository, const SandboxSpec& spec,
               std::int64_t timeout_ms) {
  return {phase,
          repository.path,
          {.argv = {"sh", "-c", std::string(hook_script), phase, repository.path,
                    format("{}.sh", phase)},
           .cwd = spec.workspace.path,
           .timeout_ms = timeout_ms}};
}

Step optional(Step step) {
  step.is_optional = true;
  return step;
}

}  // namespace

Step step_for(Phase phase, const GitRepository& repository, const SandboxSpec& spec) {
  const HookTimeouts& hooks = spec.hooks;
  const std::int64_t clone_ms = hooks.clone_ms.value_or(10 * minute);
  const std::int64_t fetch_ms = hooks.fetch_ms.value_or(minute / 2);
  switch (phase) {
    case Phase::clone: return git_step("clone", clone_script, repository, spec, clone_ms);
    case Phase::fetch: return optional(git_step("fetch", fetch_script, repository, spec, fetch_ms));
    case Phase::refresh:
      return optional(git_step("fetch", refresh_script, repository, spec, clone_ms));
    case Phase::locate:
      return git_step("locate", locate_script, repository, spec, std::min(fetch_ms, minute / 2));
    case Phase::setup:
      return hook_step("setup", repository, spec, hooks.setup_ms.value_or(30 * minute));
    case Phase::start: break;
  }
  return hook_step("start", repository, spec, hooks.start_ms.value_or(2 * minute));
}

Step seeding_step(const SandboxSpec& spec) {
  return git_step("prebuild", format("move_up {}", seed_folder), {}, spec, minute);
}

Async<Result<wire::Outcome>> follow(Task& task, const TakeOutput& take) {
  CO_TRY(co_await task.started());
  for (;;) {
    const Output output = CO_TRY(co_await task.next());
    for (const auto& [stream, bytes] : output.chunks()) CO_TRY(co_await take(stream, bytes));
    if (output.outcome) co_return *output.outcome;
  }
}

std::string describe_failure(const wire::Outcome& outcome, const Sandbox& sandbox,
                             std::int64_t began_ms) {
  std::string text;
  switch (outcome.reason) {
    case wire::Reason::exited:
      if (outcome.exit_code == 0) return "";
      text = format("exited with {}", outcome.exit_code);
      break;
    case wire::Reason::timed_out:
      text = format("timed out after {} s", outcome.duration_ms / 1000);
      break;
    case wire::Reason::out_of_memory: text = "ran out of memory"; break;
    default: text = format("was killed by {}", signal_name(outcome.signal));
  }
  return text + sandbox.network().advise_on_denials(began_ms);
}

}  // namespace berth::broker
