#include "cli/up/booting.hpp"

#include <map>
#include <start_up_script.hpp>

#include "async/event.hpp"
#include "base/text.hpp"
#include "cli/local_folder.hpp"
#include "cli/output.hpp"

namespace berth::cli::up {
namespace {

constexpr Milliseconds polling_interval{200};

// Returns the page that it has shown.
Async<Result<json::Object>> show_output(Broker& broker, const std::string& process,
                                        std::int64_t& offset, int wait_ms) {
  const std::string route = format("{}/output?offset={}&waitMs={}", process, offset, wait_ms);
  json::Object page = CO_TRY(co_await broker.call("GET", route));
  for (const auto& chunk : array_at(page, "chunks"))
    print_to_stderr(text_at(object_of(chunk), "text"));
  offset = number_at(page, "nextOffset");
  co_return page;
}

bool is_hook(std::string_view id) {
  const std::string_view phase = id.substr(0, id.find('-'));
  return phase == "clone" || phase == "fetch" || phase == "setup" || phase == "start";
}

Async<Result<>> show_hooks(Broker& broker, const std::string& sandbox,
                           std::map<std::string, std::int64_t>& offsets) {
  for (const auto& process : CO_TRY(co_await broker.list(sandbox_route(sandbox) + "/processes"))) {
    const std::string id = text_at(object_of(process), "id");
    if (!is_hook(id)) continue;
    if (!offsets.contains(id))
      print_to_stderr(format("==> {}\n", printable(id.substr(0, id.find('-')))));
    std::int64_t& offset = offsets[id];
    for (std::int64_t before = -1;
         before < offset && offset < number_at(object_of(process), "outputBytes");) {
      before = offset;
      CO_TRY(co_await show_output(broker, process_route(sandbox, id), offset, 0));
    }
  }
  co_return Result<>{};
}

struct Start {
  std::optional<Result<json::Object>> reply;
  async::Event ended;
};

Async<> request_start(Broker& broker, std::string route, Start& start) {
  start.reply = co_await broker.call("POST", route);
  start.ended.notify();
}

}  // namespace

Async<Result<>> boot(Broker& broker, const std::string& sandbox) {
  Start start;
  async::spawn(request_start(broker, sandbox_route(sandbox) + "/start", start));
  std::map<std::string, std::int64_t> offsets;
  for (bool has_ended = false; !has_ended;) {
    has_ended = co_await start.ended.until([&] { return start.reply.has_value(); },
                                           Clock::now() + polling_interval);
    ignore(co_await show_hooks(broker, sandbox, offsets));
  }
  print_notes(object_at(CO_TRY(*start.reply), "wake"));
  co_return Result<>{};
}

Async<Result<>> copy_folder(Broker& broker, const std::string& sandbox, UniqueFd folder) {
  const json::Object listing{{"command", "ls -A /workspace | head -n 1"}};
  if (!text_at(CO_TRY(co_await broker.call("POST", sandbox_route(sandbox) + "/exec", listing)),
               "stdout")
           .empty()) {
    warn("/workspace has files already, so the folder is not copied; `berth cp` copies over them");
    co_return Result<>{};
  }
  print_to_stderr("==> copying the folder\n");
  const auto source = CO_TRY(pack_folder(std::move(folder)));
  const std::string route =
      with_query(sandbox_route(sandbox) + "/files/archive", "path", "/workspace");
  const auto sink = CO_TRY(co_await upload(broker, route, tar_type, std::nullopt));
  co_return co_await transfer(*source, *sink);
}

Async<Result<int>> start_up(Broker& broker, const std::string& sandbox, json::Object variables) {
  const json::Object request{{"argv", json::Array{"sh", "-c", start_up_script, "start-up"}},
                             {"env", std::move(variables)}};
  const auto started =
      CO_TRY(co_await broker.call("POST", sandbox_route(sandbox) + "/processes", request));
  const std::string process = process_route(sandbox, text_at(started, "id"));
  for (std::int64_t offset = 0;;) {
    const auto page = CO_TRY(co_await show_output(broker, process, offset, 30'000));
    if (page.contains("outcome"))
      co_return static_cast<int>(number_at(object_at(page, "outcome"), "exitCode"));
  }
}

}  // namespace berth::cli::up
