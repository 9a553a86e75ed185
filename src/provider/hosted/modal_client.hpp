#pragma once

#include <modal.pb.h>

#include "provider/hosted/records.hpp"
#include "provider/hosted/remote.hpp"

namespace berth::provider::hosted {

// One that is the same for the same seed.
std::string uuid_from(std::string_view seed);

// Modal's two gRPC services, and their tokens, which expire. The messages of a streamed reply are
// merged into one.
class ModalClient {
 public:
  using Message = google::protobuf::MessageLite;

  ModalClient(Remote& remote, Choices& choices);

  // Retries carry the same `key`, by which Modal knows a repeat.
  template <typename Answer>
  Async<Result<Answer>> control(std::string method, const Message& request, std::string key = "") {
    co_return read<Answer>(CO_TRY(co_await call_control(method, request, std::move(key))));
  }

  // To the router of that machine, which the calls note how to reach.
  Async<Result<std::vector<std::string>>> stream(Machine& machine, std::string method,
                                                 const Message& request);
  template <typename Answer>
  Async<Result<Answer>> route(Machine& machine, std::string method, const Message& request) {
    co_return read<Answer>(CO_TRY(co_await stream(machine, std::move(method), request)));
  }

 private:
  using Messages = std::vector<std::string>;

  template <typename Answer>
  Result<Answer> read(const Messages& messages) const {
    Answer answer;
    for (const std::string& message : messages) {
      if (!answer.MergeFromString(message)) return remote_.puzzled("a message that can be read");
    }
    return answer;
  }

  Async<Result<Messages>> call(std::string target, const Message& request, http::Headers headers,
                               bool is_slow = false);
  Async<Result<Messages>> call_control(const std::string& method, const Message& request,
                                       std::string key);
  Async<Result<std::string>> token();

  Remote& remote_;
  std::string token_;
  std::int64_t token_stale_ms_ = 0;
};

}  // namespace berth::provider::hosted
