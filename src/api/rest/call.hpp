#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/routing.hpp"
#include "broker/broker.hpp"
#include "broker/task.hpp"
#include "http/server.hpp"
#include "json/json.hpp"

namespace berth::api {

inline constexpr std::size_t max_json_body = 16 * mib;

// One authenticated request, as a route's handler sees it.
struct Call {
  broker::Broker& broker;
  http::Exchange& exchange;
  std::string owner;
  bool is_member = false;
  Parameters path;
  Parameters query;
  std::optional<store::SessionRecord> session;    // If a browser made it, with no token.
  std::vector<std::shared_ptr<void>> attendance;  // As in Admitted.

  // Set by a route that runs a command, so that an error can say whether it started.
  std::optional<std::optional<bool>> command_started;

  [[nodiscard]] broker::Caller caller() const { return {owner, is_member}; }
  [[nodiscard]] Result<> require_operator() const;

  [[nodiscard]] const std::string& path_value(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> query_value(std::string_view name) const;
  [[nodiscard]] Result<std::string> required(std::string_view name) const;
  [[nodiscard]] Result<bool> flag(std::string_view name) const;
  [[nodiscard]] Result<std::uint64_t> number(std::string_view name, std::uint64_t otherwise,
                                             std::uint64_t least, std::uint64_t most) const;

  // The caller's, or with `allOwners` in the operator's query, everyone's.
  [[nodiscard]] Result<bool> is_about_everyone() const;
  [[nodiscard]] Result<std::vector<broker::Sandboxes::Handle>> sandboxes() const;
  // The one that the path names.
  [[nodiscard]] Result<broker::Sandboxes::Handle> sandbox() const;

  // An empty body reads as an empty object.
  Async<Result<json::Value>> json_body();
  [[nodiscard]] Result<broker::Idempotency> idempotency(const json::Value& body) const;
  broker::ByteSource body_source();

  Async<Result<>> reply(int status, const json::Value& body);
  Async<Result<>> reply_empty();
  // The response is finished only if the job did, and sent just what it had announced.
  Async<Result<>> reply_with_output(broker::Task& job, const http::Response& response,
                                    http::BodyLength length);
};

// A listing's page: the entries whose key comes after the cursor's, up to the limit.
class Page {
 public:
  static Result<Page> of(const Call& call);

  [[nodiscard]] const std::string& after() const { return after_; }
  [[nodiscard]] std::size_t limit() const { return limit_; }

  // Whether an entry has been offered that belongs on the next page.
  [[nodiscard]] bool is_over() const { return more_; }

  // Offer entries in the order of their keys. Adds `make_view()` if this one belongs on the page.
  template <typename MakeView>
  void offer(const std::string& key, MakeView make_view) {
    if (key <= after_) return;
    more_ = items_.size() == limit_;
    if (more_) return;
    items_.push_back(make_view());
    last_ = key;
  }

  json::Object finish(bool more_exist = false);

 private:
  std::string after_;
  std::size_t limit_ = 0;
  json::Array items_;
  std::string last_;
  bool more_ = false;
};

struct Route {
  std::string_view method;
  std::string_view path;   // "/v1/sandboxes/{name}"
  std::string_view query;  // The parameters that it takes, separated by spaces.
  Async<Result<>> (*handle)(Call&);
  bool is_public = false;
  bool is_resumable = false;  // It only watches, so a broker that is stopping does not wait for it.
};

template <Async<Result<>> (*Handle)(Call&)>
Async<Result<>> for_operator(Call& call) {
  CO_TRY(call.require_operator());
  co_return co_await Handle(call);
}

std::span<const Route> broker_routes();
std::span<const Route> check_routes();
std::span<const Route> sandbox_routes();
std::span<const Route> lifecycle_routes();
std::span<const Route> command_routes();
std::span<const Route> file_routes();
std::span<const Route> text_routes();
std::span<const Route> image_routes();
std::span<const Route> workspace_routes();
std::span<const Route> version_routes();
std::span<const Route> agent_routes();
std::span<const Route> profile_routes();
std::span<const Route> build_routes();
std::span<const Route> feed_routes();
std::span<const Route> network_routes();
std::span<const Route> secret_routes();
std::span<const Route> token_routes();
std::span<const Route> session_routes();
std::span<const Route> store_routes();

}  // namespace berth::api
