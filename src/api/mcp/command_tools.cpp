#include <algorithm>

#include "api/mcp/tools.hpp"
#include "api/preview/preview.hpp"
#include "base/signals.hpp"
#include "broker/commands.hpp"

// The tools that run commands, or show what those serve.
namespace berth::api::mcp {
namespace {

using broker::CommandRequest;
using broker::Sandbox;

// Most clients give up on a call after a minute.
constexpr std::int64_t usual_seconds = 50;
constexpr std::int64_t most_seconds = 3600;
constexpr std::size_t max_screenshot_bytes = 4 * mib;

constexpr std::string_view screenshot_script = R"sh(
for name in chromium chromium-browser google-chrome; do browser=$(command -v $name) && break; done
[ -n "$browser" ] || { echo 'the image has no Chromium; the image base does' >&2; exit 127; }
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT
HOME=$folder "$browser" --headless --no-sandbox --disable-gpu --hide-scrollbars --no-first-run \
  --disable-background-networking --disable-component-update --disable-sync --log-level=2 \
  --host-resolver-rules='MAP clients2.google.com ~NOTFOUND, MAP update.googleapis.com ~NOTFOUND' \
  --user-data-dir="$folder" --virtual-time-budget=3000 --timeout=20000 --window-size="$1" \
  --screenshot="$folder/page.png" "$0" >&2
cat "$folder/page.png"
)sh";

// Of the terminal's escape sequence that the text begins with. None goes past its line.
std::size_t escape_length(std::string_view text) {
  text = text.substr(0, text.find('\n'));
  if (text.starts_with("\x1B]")) {
    const std::size_t end = text.find_first_of("\a\x1B", 2);
    return end == std::string_view::npos ? 2
                                         : std::min(text.size(), end + (text[end] == '\a' ? 1 : 2));
  }
  const bool is_control = text.starts_with("\x1B[");
  std::size_t size = is_control ? 2 : 1;
  while (size < text.size() && text[size] >= ' ' && text[size] < (is_control ? '@' : '0')) ++size;
  return std::min(text.size(), size + 1);
}

// Without colours and the like, and with only the last state of a line that a progress bar redrew.
std::string plain_text(std::string_view output) {
  std::string text;
  std::size_t line_start = 0;
  for (bool is_redrawn = false; !output.empty();) {
    const char byte = output[0];
    output.remove_prefix(byte == '\x1B' ? escape_length(output) : 1);
    if (byte == '\r') is_redrawn = true;
    if (byte == '\r' || byte == '\x1B') continue;
    if (std::exchange(is_redrawn, false) && byte != '\n') text.resize(line_start);
    text += byte == '\0' ? ' ' : byte;
    if (byte == '\n') line_start = text.size();
  }
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
  return text;
}

std::string describe(const wire::Outcome& outcome) {
  switch (outcome.reason) {
    case wire::Reason::exited: return format("exit code {}", outcome.exit_code);
    case wire::Reason::timed_out:
      return format("killed after {} s; give it more timeout_seconds, or use background",
                    outcome.duration_ms / 1000);
    case wire::Reason::out_of_memory: return "killed: the sandbox ran out of memory";
    case wire::Reason::cancelled: return "killed";
    default: return format("killed by {}", signal_name(outcome.signal));
  }
}

std::string notes_of(const std::optional<broker::Woken>& woken) {
  std::string text;
  if (!woken) return text;
  for (const std::string& note : woken->notes) text += format("berth: {}\n", note);
  return text;
}

struct Ran {
  broker::Collected collected;
  std::string notes;
};

Async<Result<Ran>> run(Use& use, Sandbox& sandbox, const CommandRequest& request,
                       std::size_t limit) {
  CO_TRY(validate(request));
  const broker::Access access = CO_TRY(co_await open_for(sandbox, request));
  if (use.is_cancelled) co_return fail(Errc::disconnected, "the call was cancelled");
  const auto task = begin_awaited(sandbox, access, request);
  use.on_cancel = [&] { task->interrupt(); };
  const Defer leave([&] { use.on_cancel = nullptr; });
  CO_TRY(co_await task->started());
  co_return Ran{CO_TRY(co_await collect(*task, limit)),
                notes_of(access.woken) + sandbox.network().explain_denials(task->made_ms())};
}

Outcome list_processes(Sandbox& sandbox) {
  std::string text;
  auto commands = CO_TRY(co_await list_commands(sandbox));
  std::ranges::reverse(commands);
  for (const wire::CommandInfo& command : commands) {
    if (text.size() > max_output_bytes) co_return text_result(text + "[older ones were cut]");
    const bool lingers = command.outcome && command.has_processes;
    text += format(
        "{} [{}{}] {}\n", command.id, command.outcome ? describe(*command.outcome) : "running",
        lingers ? ", and left processes running" : "", printable(command.command.substr(0, 120)));
  }
  co_return text_result(text.empty() ? "There are no background commands." : text);
}

Outcome read_process(Use& use, broker::Task& task, std::uint64_t offset, Milliseconds wait) {
  const auto deadline = Clock::now() + wait;
  std::string bytes;
  std::uint64_t missed = 0;
  std::optional<wire::Outcome> outcome;
  for (bool has_more = true;
       has_more && !outcome && bytes.size() <= max_output_bytes && !use.is_cancelled;) {
    const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now());
    const broker::Output output =
        CO_TRY(co_await task.read_at(offset, std::max(left, Milliseconds(0))));
    missed += output.missed;
    bytes += output.bytes;
    offset = output.offset + output.bytes.size();
    outcome = output.outcome;
    has_more = !output.bytes.empty() || Clock::now() < deadline;
  }
  std::string_view shown = std::string_view(bytes).substr(0, max_output_bytes);
  const bool is_cut = shown.size() < bytes.size();
  if (is_cut || !outcome) shown.remove_suffix(unfinished_utf8_length(shown));
  offset -= bytes.size() - shown.size();

  std::string text =
      missed > 0 ? format("[{} of output are no longer kept]\n", human_size(missed)) : "";
  text += plain_text(shown);
  if (is_cut)
    co_return text_result(text + format("[output was cut; read on from offset {}]", offset));
  if (outcome) co_return text_result(text + format("[{}]", describe(*outcome)));
  co_return text_result(text + format("[still running; read on from offset {}]", offset));
}

}  // namespace

Outcome shell(Use& use) {
  CommandRequest request{.script = use.required_text("command"),
                         .shell = use.shell,
                         .resets_shell = use.arguments.boolean("reset").value_or(false),
                         .joins_streams = true};
  const auto seconds = use.arguments.integer("timeout_seconds", 1, most_seconds);
  request.open_input = use.arguments.boolean("background").value_or(false);
  if (request.open_input && request.resets_shell)
    use.arguments.reject("reset", "left out with `background`, which does not change the shell");
  if (seconds || !request.open_input) request.timeout_ms = seconds.value_or(usual_seconds) * 1000;
  const auto sandbox = CO_TRY(co_await use.sandbox());

  if (request.open_input) {
    CO_TRY(validate(request));
    std::optional<bool> has_started;
    const auto [command, woken] = CO_TRY(
        co_await start_background(use.call.broker.context, *sandbox, request, {}, has_started));
    co_return text_result(
        format("{}Started in the background, with the id {}", notes_of(woken), command.id));
  }
  const auto [collected, notes] = CO_TRY(co_await run(use, *sandbox, request, max_output_bytes));
  const broker::HeadAndTail& output = collected.out;
  const std::string kept = output.kept();
  std::string text = plain_text(output.truncated() ? kept.substr(0, output.head_size()) : kept);
  if (output.truncated()) {
    text += format(
        "[{} of output were cut here; to see all, send it to a file, and use read_file or "
        "grep]\n{}",
        human_size(output.total() - kept.size()), plain_text(kept.substr(output.head_size())));
  }
  text += format("{}{}[{}]", plain_text(collected.err.kept()), notes, describe(collected.outcome));
  const bool has_failed =
      collected.outcome.reason != wire::Reason::exited || collected.outcome.exit_code != 0;
  co_return has_failed ? berth::mcp::error_result(text) : text_result(text);
}

Outcome process(Use& use) {
  Fields& arguments = use.arguments;
  const std::string action = use.required_text("action");
  if (action != "list" && action != "read" && action != "write" && action != "kill")
    arguments.reject("action", "list, read, write or kill");
  const std::string id =
      action == "list" ? arguments.text("id").value_or("") : use.required_text("id");
  std::int64_t offset = arguments.integer("offset").value_or(0);
  const Seconds wait(arguments.integer("wait_seconds", 0, usual_seconds).value_or(0));
  std::string input = arguments.text("input").value_or("");
  const bool closes = arguments.boolean("close").value_or(false);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  if (action == "list") co_return co_await list_processes(*sandbox);

  const auto task = CO_TRY(co_await reach_command(*sandbox, id));
  sandbox->keep_alive();
  if (offset < 0) {
    const auto size = static_cast<std::int64_t>(CO_TRY(co_await task->inspect()).output_bytes);
    offset = std::max<std::int64_t>(size + offset, 0);
  }
  if (action == "read") co_return co_await read_process(use, *task, offset, wait);
  if (action == "kill") {
    const bool had_processes = CO_TRY(co_await task->inspect()).has_processes;
    CO_TRY(co_await task->kill());
    co_return text_result(had_processes ? "[killed]" : "[it had ended already]");
  }
  const auto deadline = Clock::now() + Seconds(usual_seconds);
  CO_TRY(co_await task->write(std::move(input), deadline));
  CO_TRY(co_await task->flush(closes, deadline));
  co_return text_result("Sent.");
}

Outcome screenshot(Use& use) {
  constexpr std::int64_t largest_side = 4000;
  const std::string url = use.required_text("url");
  if (!url.starts_with("http://") && !url.starts_with("https://") && !url.starts_with("file://"))
    use.arguments.reject("url", "a URL that begins with http://, https:// or file://");
  const std::string size =
      format("{},{}", use.arguments.integer("width", 100, largest_side).value_or(1280),
             use.arguments.integer("height", 100, largest_side).value_or(800));
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const CommandRequest request{.argv = {"sh", "-c", std::string(screenshot_script), url, size},
                               .timeout_ms = usual_seconds * 1000};
  const auto [collected, notes] =
      CO_TRY(co_await run(use, *sandbox, request, max_screenshot_bytes));
  if (collected.out.truncated())
    co_return fail(Errc::too_large, "the picture is over {}; ask for a smaller one",
                   human_size(max_screenshot_bytes));
  const std::string picture = collected.out.kept();
  const std::string log = collected.err.kept();
  const auto failure = log.find("Page load failed");
  if (picture.starts_with("\x89PNG") && failure == std::string::npos)
    co_return image_result(picture, "image/png");
  const std::size_t from =
      failure != std::string::npos ? failure : log.size() - std::min(log.size(), kib);
  co_return fail(Errc::unavailable, "there is no screenshot: {}{}",
                 plain_text(log.substr(from, kib)), notes);
}

Outcome preview_url(Use& use) {
  constexpr std::int64_t day_ms = 86'400'000;
  const auto port =
      static_cast<std::uint16_t>(use.arguments.integer("port", 1, UINT16_MAX).value_or(0));
  if (port == 0) use.arguments.reject("port", "the number that the server listens on");
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const broker::Context& context = use.call.broker.context;
  if (context.preview_site.port == 0) CO_TRY(context.open_side_port());
  std::string text =
      format("{}/?{}={}", origin_of(context.preview_site, {sandbox->record().id, port}),
             preview_parameter, sign_preview(context, *sandbox, port, unix_time_ms() + day_ms));
  if (!co_await sandbox->connect_to(port))
    text += format("\n[nothing listens on port {} yet]", port);
  co_return text_result(text);
}

}  // namespace berth::api::mcp
