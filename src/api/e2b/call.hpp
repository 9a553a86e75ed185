#pragma once

#include <deque>

#include "api/e2b/identity.hpp"
#include "api/rest/call.hpp"
#include "profile/fields.hpp"

namespace berth::api::e2b {

inline constexpr std::uint16_t envd_port = 49983;
inline constexpr std::uint16_t interpreter_port = 49999;

using Handle = broker::Sandboxes::Handle;

class Drafts;

struct Call : api::Call {
  Drafts& drafts;
  Handle target;     // Of traffic for a sandbox.
  std::string user;  // In the sandbox. Empty for its usual one.

  // The one that a route of the control API names.
  [[nodiscard]] Result<Handle> named_sandbox() const;

  // Resumes the target if it has asked for that, and otherwise fails if it is paused. Use the
  // sandbox before suspending, or the work would wake one that has been paused meanwhile.
  Async<Result<>> reach();

  // Calls `cut` if the client leaves, or the target is paused or killed, while the result is held.
  [[nodiscard]] std::shared_ptr<void> on_cut(const std::function<void()>& cut);
};

// How a route's errors are written.
enum class Manner : std::uint8_t { control, http, unary, stream };

struct Route {
  std::string_view method;
  std::string_view path;
  std::string_view query;
  Async<Result<>> (*handle)(Call&);
  Manner manner = Manner::control;
  bool has_own_credential = false;
};

// What is known of a sandbox only while this broker runs.
struct Memory {
  struct Sample {
    std::int64_t time_ms = 0;
    std::uint64_t cpu_ms = 0;
    json::Object view;
  };
  struct Watcher {
    std::unique_ptr<broker::Task> job;
    bool with_entries = false;
    std::uint64_t offset = 0;
    std::string unread;
    async::Mutex turn;
  };

  std::int64_t booted_ms = 0;  // When the machine started that has had its start command.
  std::deque<Sample> samples;
  std::map<std::string, std::shared_ptr<Watcher>> watchers;
  async::Mutex starting_interpreter;
};
Memory& memory_of(broker::Sandbox& sandbox);

// Null for one that does not exist, or that is not the protocol's.
Handle live_sandbox(const broker::Broker& broker, const std::string& id);
Failure not_found(std::string_view id);

Failure not_supported(std::string_view what, std::string_view instead);

std::span<const Route> sandbox_routes();
std::span<const Route> listing_routes();
std::span<const Route> template_routes();
std::span<const Route> process_routes();
std::span<const Route> filesystem_routes();
std::span<const Route> transfer_routes();

bool is_for_interpreter(const http::Request& request);
Async<Result<>> serve_interpreter(Call& call);

// Which of the sandboxes signed this request's URL; `candidate` alone is tried, unless it is null.
Result<Handle> find_signer(const Call& call, const Handle& candidate);

}  // namespace berth::api::e2b
