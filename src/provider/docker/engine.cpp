#include "provider/docker/engine.hpp"

#include <sys/socket.h>

#include <algorithm>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace berth::provider::docker {
namespace {

// Minor versions of the API. An engine speaks older ones than its own, but only so far back.
constexpr int oldest_api = 41;
constexpr int newest_api = 51;

constexpr Seconds greeting_patience{5};
constexpr std::size_t max_answer = 64 * mib;

Errc code_of(int status) {
  switch (status) {
    case 400: return Errc::invalid_request;
    case 404: return Errc::not_found;
    case 409: return Errc::conflict;
    case 503: return Errc::unavailable;
    default: return Errc::internal;
  }
}

Failure refusal(Errc code, std::string_view message) {
  return fail(message.contains("no space left") ? Errc::no_space : code, "Docker says: {}",
              printable(trim(message.substr(0, 2 * kib))));
}

}  // namespace

struct Watchdog::State {
  boost::asio::steady_timer timer{async::loop()};
  Seconds patience{};
  bool has_fired = false;
};

Watchdog::Watchdog(int socket, Seconds patience) : state_(std::make_shared<State>()) {
  state_->patience = patience;
  state_->timer.expires_after(patience);
  state_->timer.async_wait([weak = std::weak_ptr(state_), socket](const auto& /*cancelled*/) {
    if (const auto state = weak.lock()) {
      state->has_fired = true;
      ::shutdown(socket, SHUT_RDWR);
    }
  });
}

Failure Watchdog::explain(const Error& error) const {
  if (state_->has_fired) {
    return fail(Errc::timeout, "Docker did not answer within {} s", state_->patience.count());
  }
  return fail(Errc::unavailable, "a call to Docker failed: {}", error.message);
}

Exchange::Exchange(UniqueFd socket, std::string prefix, Seconds patience)
    : socket_(socket.get()),
      watchdog_(socket_, patience),
      client_(std::move(socket)),
      prefix_(std::move(prefix)) {}

template <typename T>
Result<T> Exchange::explained(Result<T> result) const {
  if (!result) return watchdog_.explain(result.error());
  return result;
}

Async<Result<>> Exchange::send(std::string_view method, std::string_view path,
                               const json::Value& body) {
  const http::Request request{std::string(method),
                              format("{}{}", prefix_, path),
                              {{"Host", "docker"}, {"Content-Type", "application/json"}}};
  const std::string text = body.is_null() ? "" : json::serialize(body);
  co_return explained(co_await client_.send(request, text));
}

Async<Result<>> Exchange::begin(std::string_view method, std::string_view path) {
  const http::Request request{std::string(method),
                              format("{}{}", prefix_, path),
                              {{"Host", "docker"}, {"Content-Type", "application/x-tar"}}};
  co_return explained(co_await client_.begin(request, std::nullopt));
}

Async<Result<>> Exchange::write(std::string_view bytes) {
  co_return explained(co_await client_.write(bytes));
}

Async<Result<>> Exchange::finish() {
  co_return explained(co_await client_.finish());
}

void Exchange::abort() const {
  ::shutdown(socket_, SHUT_RDWR);
}

Async<Result<http::Response>> Exchange::receive() {
  auto response = CO_TRY(explained(co_await client_.receive()));
  if (response.status < 300 || response.status == 304) co_return response;  // 304: done already.
  const std::string body = CO_TRY(co_await read_body());
  const std::string message = text_at(json::parse(body).value_or(nullptr), {"message"});
  co_return refusal(code_of(response.status), message.empty() ? body : message);
}

Async<Result<std::string>> Exchange::read_some() {
  co_return explained(co_await client_.read_some());
}

Async<Result<std::string>> Exchange::read_body() {
  co_return explained(co_await client_.read_body(max_answer));
}

Async<Result<>> Exchange::conclude(const Result<>& written) {
  // An engine that refuses stops reading, and its reason is the better one.
  if (!written && !failed_with(written, Errc::unavailable)) co_return written;
  if (written) ignore(co_await client_.finish());
  CO_TRY(co_await receive());
  const std::string reports = CO_TRY(co_await read_body());
  for (const std::string_view line : split(reports, '\n')) {
    const auto message = text_at(json::parse(line).value_or(nullptr), {"errorDetail", "message"});
    if (!message.empty()) co_return refusal(Errc::internal, message);
  }
  co_return written;
}

Result<UniqueFd> Engine::connect() {
  auto socket = connect_unix(socket_path_);
  if (socket) return socket;
  version_.clear();  // The next engine on that socket may be another.
  if (socket.error().code == Errc::permission_denied) return socket;
  return fail(Errc::unavailable, "Docker is out of reach: {}", socket.error().message);
}

Async<Result<std::string>> Engine::greet() {
  if (is_known()) co_return version_;
  Exchange ping(CO_TRY(connect()), "", greeting_patience);
  CO_TRY(co_await ping.send("GET", "/_ping"));
  const auto response = CO_TRY(co_await ping.receive());
  const auto theirs = http::find_header(response.headers, "Api-Version").value_or("");
  const int minor = theirs.starts_with("1.") ? parse_number<int>(theirs.substr(2)).value_or(0) : 0;
  if (minor < oldest_api) {
    co_return fail(Errc::unsupported, "the engine's API is version {}, and berth needs 1.{}",
                   quote(theirs), oldest_api);
  }
  version_ = format("1.{}", std::min(minor, newest_api));
  co_return version_;
}

Async<Result<std::unique_ptr<Exchange>>> Engine::open(Seconds patience) {
  const std::string prefix = "/v" + CO_TRY(co_await greet());
  auto socket = CO_TRY(connect());
  co_return std::make_unique<Exchange>(std::move(socket), prefix, patience);
}

Async<Result<json::Value>> Engine::call(std::string method, std::string path, json::Value body,
                                        Seconds patience) {
  const auto exchange = CO_TRY(co_await open(patience));
  CO_TRY(co_await exchange->send(method, path, body));
  CO_TRY(co_await exchange->receive());
  const std::string answer = CO_TRY(co_await exchange->read_body());
  if (answer.empty()) co_return json::Value();
  auto parsed = json::parse(answer);
  if (parsed) co_return parsed;
  co_return fail(Errc::protocol_error, "Docker's answer to {} is not JSON", path);
}

Async<Result<>> Engine::remove(std::string path) {
  const auto removed = co_await call("DELETE", std::move(path));
  if (!failed_with(removed, Errc::not_found)) CO_TRY(removed);
  co_return Result<>{};
}

Async<Result<>> remove_container(Engine& engine, const std::string& name) {
  const std::string path = "/containers/" + name;
  const auto removed = co_await engine.remove(path + "?force=1&v=1");
  if (!failed_with(removed, Errc::conflict)) co_return removed;
  // A broker that was killed may have begun the removal.
  ignore(co_await engine.call("POST", path + "/wait?condition=removed", {}, Seconds(10)));
  if (failed_with(co_await engine.get(path + "/json"), Errc::not_found)) co_return Result<>{};
  co_return fail(Errc::busy, "{}", removed.error().message);
}

std::string filter(std::string_view key, std::string_view value) {
  return "filters=" + percent_encode(json::serialize(json::Object{{key, json::Array{value}}}));
}

}  // namespace berth::provider::docker
