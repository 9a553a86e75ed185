#include "provider/hosted/remote.hpp"

#include <set>

#include "async/alarm.hpp"
#include "base/install.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::provider::hosted {
namespace {

constexpr int max_attempts = 4;
constexpr Milliseconds first_backoff{100};
constexpr std::size_t longest_reason = 400;
constexpr std::size_t max_pages = 1000;

Errc code_for(int status) {
  switch (status) {
    case 401:
    case 403: return Errc::forbidden;
    case 402: return Errc::quota_exceeded;
    case 404:
    case 410: return Errc::not_found;
    case 408: return Errc::unavailable;
    case 409:
    case 422: return Errc::conflict;
    case 429: return Errc::busy;
    default: return status / 100 == 4 ? Errc::invalid_request : Errc::unavailable;
  }
}

std::string message_in(const std::string& body) {
  const json::Value problem = json::parse(body).value_or(nullptr);
  for (std::string text : {text_at(problem, {"message"}), text_at(problem, {"error", "message"}),
                           text_at(problem, {"error"})}) {
    if (!text.empty()) return text;
  }
  return body;
}

// Daytona adds the limit's name to the header's.
std::optional<Milliseconds> retry_after_in(const http::Headers& headers) {
  for (const auto& [name, value] : headers) {
    if (!lower_case(name).starts_with("retry-after")) continue;
    if (const auto seconds = parse_number<std::uint32_t>(value)) return Seconds(*seconds);
  }
  return std::nullopt;
}

Milliseconds backoff_for(int attempt) {
  const Milliseconds longest = first_backoff * (1 << attempt);
  const int chance = parse_number<int>(random_hex(1), 16).value_or(0);
  return (longest / 2) + (longest * chance / 512);
}

std::optional<Refusal> read_json(Reply& reply, Call::Answer wanted) {
  if (wanted == Call::Answer::anything) return std::nullopt;
  auto value = json::parse(reply.body);
  const bool is_right =
      value &&
      (wanted == Call::Answer::object ? value->is_object() : value->is_array() || value->is_null());
  if (!is_right) {
    return Refusal{.reason = reply.body.empty() ? "gave an empty reply"
                                                : "gave a reply that cannot be read"};
  }
  reply.json = std::move(*value);
  return std::nullopt;
}

}  // namespace

std::optional<Refusal> judge_by_status(const http::Fetched& reply) {
  if (reply.status / 100 == 2) return std::nullopt;
  return Refusal{code_for(reply.status),
                 format("answered {}: {}", reply.status, trim(message_in(reply.body))),
                 retry_after_in(reply.headers)};
}

Remote::Remote(std::string name, std::string_view usual_url, const Choices& choices,
               egress::Options way_out)
    : name_(std::move(name)),
      url_(choices.text("url", usual_url)),
      patience_(choices.period("request_timeout", Seconds(60))),
      choices_(choices),
      dialer_(std::move(way_out)) {
  while (url_.ends_with('/')) url_.pop_back();
}

bool Remote::takes_proxy(const Url& url) const {
  const auto& proxy = dialer_.options().proxy;
  return proxy && !url.is_loopback() && proxy->serves(url.server, std::nullopt);
}

Result<http::Fetch> Remote::request_for(Call& call) const {
  if (!choices_.problems().empty())
    return fail(Errc::unsupported, "{}", choices_.problems().front().sentence());
  const bool is_in_api = call.target.starts_with('/');
  http::Fetch request{.method = call.method,
                      .url = is_in_api ? url_ + call.target : call.target,
                      .headers = call.headers,
                      .timeout = call.is_slow ? long_patience() : patience_,
                      .is_repeatable = call.is_repeatable,
                      .needs_http2 = call.needs_http2,
                      .authorities = dialer_.options().authorities};
  const auto url = Url::parse(request.url);
  if (!url) return puzzled("a safe address");
  if (is_in_api)
    request.headers.insert(request.headers.end(), credentials.begin(), credentials.end());
  request.headers.emplace_back("User-Agent", format("berth/{}", version()));
  if (!call.body.is_null()) {
    call.bytes = json::serialize(call.body);
    request.headers.emplace_back("Content-Type", "application/json");
  }
  request.body = call.bytes;
  if (const auto& proxy = dialer_.options().proxy; proxy && takes_proxy(*url)) {
    request.proxy = proxy->server.text();
    request.proxy_authorization = proxy->authorization;
  }
  return request;
}

Failure Remote::failure_of(const Refusal& refusal) const {
  std::string advice;
  if (refusal.code == Errc::forbidden)
    advice = format("; check the credentials in providers.{}", choices_.provider());
  if (refusal.code == Errc::busy || refusal.code == Errc::quota_exceeded)
    advice = "; the account is at a limit, so stop some sandboxes, wait, or change its plan";
  return fail(refusal.code, "{} {}{}", name_,
              printable(choices_.without_secrets(refusal.reason).substr(0, longest_reason)),
              advice);
}

Failure Remote::puzzled(std::string_view lack) const {
  return fail(Errc::unavailable, "{} gave a reply without {}", name_, lack);
}

Async<Result<Reply>> Remote::send(Call call) {
  http::Fetch request = CO_TRY(request_for(call));
  const auto deadline = Clock::now() + request.timeout + patience_;
  for (int attempt = 1;; ++attempt) {
    if (!call.key.empty())
      http::set_header(request.headers, "Idempotency-Key", format("{}-{}", call.key, attempt));
    auto fetched = co_await http::fetch(request);
    Reply reply;
    std::optional<Refusal> refusal;
    if (fetched) {
      reply = {std::move(*fetched)};
      refusal = call.judge(reply);
      if (!refusal) refusal = read_json(reply, call.answer);
    } else {
      refusal = {.reason = format("did not answer ({})", fetched.error().message)};
    }
    if (!refusal) co_return reply;

    const bool may_retry =
        refusal->code == Errc::busy || (refusal->code == Errc::unavailable && call.is_repeatable);
    const Milliseconds pause = refusal->retry_after.value_or(Milliseconds{}) + backoff_for(attempt);
    if (!may_retry || attempt == max_attempts || Clock::now() + pause > deadline)
      co_return failure_of(*refusal);
    co_await async::sleep(pause);
  }
}

Async<Result<json::Value>> Remote::ask(Call call) {
  if (call.answer == Call::Answer::anything) call.answer = Call::Answer::object;
  co_return CO_TRY(co_await send(std::move(call))).json;
}

Async<Result<>> Remote::tell(Call call) {
  CO_TRY(co_await send(std::move(call)));
  co_return Result<>{};
}

Async<Result<>> Remote::remove(std::string path) {
  const Result<> removed = co_await tell({"DELETE", std::move(path)});
  co_return failed_with(removed, Errc::not_found) ? Result<>{} : removed;
}

Async<Result<async::SharedStream>> Remote::dial(const Url& url) {
  async::SharedStream stream;
  if (const auto& proxy = dialer_.options().proxy; proxy && takes_proxy(url)) {
    const auto to_proxy = CO_TRY(co_await dialer_.connect_to_proxy());
    const async::Alarm alarm(patience_, [&] { to_proxy->abort(); });
    stream = CO_TRY(co_await proxy->tunnel(to_proxy, url.server));
  } else {
    const bool is_beneath_localhost = url.server.host.ends_with(".localhost");
    const auto addresses =
        CO_TRY(co_await dialer_.resolve(is_beneath_localhost ? "127.0.0.1" : url.server.host));
    stream = CO_TRY(co_await egress::Dialer::connect(addresses, url.server.port)).stream;
  }
  if (!url.is_secure) co_return stream;
  co_return co_await dialer_.secure(stream, url.server.host);
}

Async<bool> Polling::again() {
  if (Clock::now() >= deadline_) co_return false;
  co_await async::sleep(pause_);
  pause_ = std::min<Milliseconds>(pause_ * 3 / 2, Seconds(1));
  co_return true;
}

Async<Result<>> for_each_page(const Remote& remote,
                              std::function<Async<Result<std::string>>(std::string)> page) {
  std::set<std::string> seen;
  for (std::string cursor; seen.insert(cursor).second && seen.size() <= max_pages;) {
    cursor = CO_TRY(co_await page(cursor));
    if (cursor.empty()) co_return Result<>{};
  }
  co_return remote.puzzled(format("an end to its listing, within {} pages", max_pages));
}

}  // namespace berth::provider::hosted
