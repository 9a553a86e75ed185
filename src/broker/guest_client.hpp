#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "async/event.hpp"
#include "provider/provider.hpp"
#include "wire/codec.hpp"
#include "wire/messages.hpp"

namespace berth::broker {

// How long a guest may take over a request that should not need to wait for anything.
inline constexpr Milliseconds guest_patience = Seconds(60);

// A guest's words are shown to people, and its codes pick an HTTP status, so it does not get to
// claim just anything.
Error tame(const Error& error);

// A request that has been made of a guest. It is carried out whether or not anyone waits.
class PendingRequest {
 public:
  // Fails with `unavailable` at the deadline.
  Async<Result<wire::Frame>> reply(Clock::time_point deadline);

  // Ends the wait now.
  void settle(Result<wire::Frame> reply);

  // False only if the guest cannot have seen it.
  [[nodiscard]] bool was_sent() const { return was_sent_; }

 private:
  friend class GuestClient;

  Async<Result<>> write_data(provider::ByteStream& stream, std::string_view heads);

  std::shared_ptr<const std::string> obstacle_;
  std::string head_;
  std::string data_;
  std::optional<async::Parcel> parcel_;  // In place of `data_`, until it is sent.
  std::size_t size_ = 0;
  bool is_repeatable_ = true;
  bool was_sent_ = false;
  bool is_aside_ = false;
  std::optional<Result<wire::Frame>> reply_;
  async::Event settled_;
};

using Call = std::shared_ptr<PendingRequest>;

template <typename Reply>
Async<Result<Reply>> reply_to(Call call,
                              Clock::time_point deadline = Clock::now() + guest_patience) {
  co_return wire::decode<Reply>(CO_TRY(co_await call->reply(deadline)).message);
}

// The broker's end of the connection to one guest. When the connection drops it makes another and
// sends every unanswered request again, so callers notice nothing unless the machine is gone.
class GuestClient : public std::enable_shared_from_this<GuestClient> {
 public:
  struct Setup {
    std::function<Async<Result<std::unique_ptr<provider::ByteStream>>>()> connect;
    std::string secret;
    bool is_distant = false;  // The way to it may be out for a while, so only heartbeats give up.
  };

  static std::shared_ptr<GuestClient> open(Setup setup);
  static std::shared_ptr<GuestClient> open(provider::Provider& provider, const std::string& machine,
                                           std::string secret, bool is_distant);
  explicit GuestClient(Setup setup);

  // Requests reach the guest in the order of these calls. `data` is at most wire::max_data.
  template <typename Request>
  Call send(const Request& request, std::string data = {}) {
    Call call = enqueue(Request::type, wire::encode(request), data.size());
    call->data_ = std::move(data);
    return call;
  }

  // For the broker's own questions: their failing tells no caller that the machine was lost.
  template <typename Request>
  Call send_aside(const Request& request, std::string data = {}) {
    Call call = send(request, std::move(data));
    call->is_aside_ = true;
    return call;
  }

  // The same, with data that can be sent only once: it fails if the connection then drops.
  template <typename Request>
  Call forward_aside(const Request& request, async::Parcel data) {
    Call call = enqueue(Request::type, wire::encode(request), data.size());
    call->parcel_.emplace(std::move(data));
    call->is_aside_ = true;
    return call;
  }

  // Returns when the guest has answered the handshake, and so can run a command.
  Async<Result<>> await_welcome();
  [[nodiscard]] std::size_t unanswered_bytes() const { return unanswered_bytes_; }
  [[nodiscard]] std::uint64_t replies() const { return replies_; }

  template <typename Request>
  Async<Result<typename Request::Reply>> ask(const Request& request) {
    return reply_to<typename Request::Reply>(send(request));
  }

  // Ask before taking on new work. What is needed to finish or end old work is always let through.
  [[nodiscard]] Result<> check_room() const;

  static Call refused(const Error& error);

  // Fails every request, now and later, with `error`.
  void close(const Error& error);
  void give_up();  // For want of a heartbeat.
  [[nodiscard]] const std::optional<Error>& why_closed() const { return closed_; }
  [[nodiscard]] bool is_distant() const { return setup_.is_distant; }

  // The machine is gone, or its guest broke the protocol. `was_noticed`: some caller is told so.
  std::function<void(const Error& error, bool was_noticed)> on_lost;
  bool keeps_files = true;  // Whether a machine that is lost leaves its files.

 private:
  using Stream = std::shared_ptr<provider::ByteStream>;

  static Async<> stay_connected(std::shared_ptr<GuestClient> self);
  static Async<> write_requests(std::shared_ptr<GuestClient> self, Stream stream);
  Async<Result<>> read_replies(Stream stream);
  Result<> accept_reply(wire::Frame frame);
  [[nodiscard]] std::string_view files_kept() const;
  Call enqueue(wire::Type type, const std::string& message, std::size_t data_size);
  void fail_the_unrepeatable(const Error& error);
  void lose(const std::string& cause);

  Setup setup_;
  // Why there is no connection, if the provider has said.
  std::shared_ptr<std::string> obstacle_ = std::make_shared<std::string>();
  std::string session_;
  Stream stream_;
  bool welcomed_ = false;
  std::uint64_t replies_ = 0;
  std::map<wire::RequestId, Call> unanswered_;
  std::size_t unanswered_bytes_ = 0;
  wire::RequestId last_request_ = 0;
  std::optional<Error> closed_;
  async::Event changed_;
};

}  // namespace berth::broker
