#pragma once

#include "egress/dialer.hpp"
#include "http/fetch.hpp"
#include "provider/answers.hpp"
#include "provider/hosted/choices.hpp"
#include "provider/url.hpp"

namespace berth::provider::hosted {

// Why a reply is no success. `unavailable` means that the work may have been done all the same, and
// `busy` that it was not.
struct Refusal {
  Errc code = Errc::unavailable;
  std::string reason;
  std::optional<Milliseconds> retry_after;
};

std::optional<Refusal> judge_by_status(const http::Fetched& reply);

struct Call {
  enum class Answer : std::uint8_t { anything, object, list };

  std::string method;
  std::string target;  // A path in the API, which gets the credentials, or else a whole URL.
  json::Value body;
  Answer answer = Answer::anything;
  http::Headers headers;
  std::string bytes;  // In place of `body`.
  // Sent as Idempotency-Key, with a count of the refusals so far, which it might replay.
  std::string key;
  bool is_repeatable = true;
  bool is_slow = false;
  bool needs_http2 = false;
  std::optional<Refusal> (*judge)(const http::Fetched&) = judge_by_status;
};

struct Reply : http::Fetched {
  json::Value json;
};

// A vendor's service. Calls wait out its rate limits, and are tried again where that is safe.
class Remote {
 public:
  // `name` is as the vendor writes it.
  Remote(std::string name, std::string_view usual_url, const Choices& choices,
         egress::Options way_out);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] Milliseconds patience() const { return patience_; }
  [[nodiscard]] Milliseconds long_patience() const { return 10 * patience_; }

  Async<Result<Reply>> send(Call call);
  // Each gives an object, unless the call asks for a list.
  Async<Result<json::Value>> ask(Call call);
  Async<Result<json::Value>> get(std::string path) { return ask({"GET", std::move(path)}); }
  // For a call whose answer does not matter.
  Async<Result<>> tell(Call call);
  // Succeeds if there is no such thing.
  Async<Result<>> remove(std::string path);

  // With TLS if the URL says so.
  Async<Result<async::SharedStream>> dial(const Url& url);

  // For a reply that lacks what it must have.
  [[nodiscard]] Failure puzzled(std::string_view lack) const;

  http::Headers credentials;

 private:
  [[nodiscard]] bool takes_proxy(const Url& url) const;
  [[nodiscard]] Result<http::Fetch> request_for(Call& call) const;
  [[nodiscard]] Failure failure_of(const Refusal& refusal) const;

  std::string name_;
  std::string url_;
  Milliseconds patience_;
  const Choices& choices_;
  egress::Dialer dialer_;
};

// Paces a wait for something that a vendor does in its own time.
class Polling {
 public:
  explicit Polling(Milliseconds patience) : deadline_(Clock::now() + patience) {}

  // Sleeps, a little longer each time. False once the time is up.
  Async<bool> again();

 private:
  Clock::time_point deadline_;
  Milliseconds pause_{10};
};

// Walks a listing. `page` is given each cursor, "" first, and returns the next, "" after the last.
Async<Result<>> for_each_page(const Remote& remote,
                              std::function<Async<Result<std::string>>(std::string)> page);

}  // namespace berth::provider::hosted
