#include "api/e2b/connect.hpp"

#include "api/e2b/connect_frames.hpp"
#include "api/rest/call.hpp"
#include "api/rest/problem.hpp"

namespace berth::api::e2b {
namespace {

struct Code {
  std::string_view name;
  int status;
};

Code code_of(Errc code) {
  switch (code) {
    case Errc::too_large:
    case Errc::is_a_directory:
    case Errc::not_a_directory: return {"invalid_argument", 400};
    case Errc::already_exists: return {"already_exists", 409};
    case Errc::unsupported: return {"unimplemented", 501};
    case Errc::timeout: return {"deadline_exceeded", 504};
    default: break;
  }
  switch (const int status = status_of(code)) {
    case 400: return {"invalid_argument", status};
    case 401: return {"unauthenticated", status};
    case 403: return {"permission_denied", status};
    case 404: return {"not_found", status};
    case 409: return {"failed_precondition", 400};
    case 429: return {"resource_exhausted", status};
    case 503: return {"unavailable", status};
    default: return {"internal", 500};
  }
}

json::Object view_of(const Error& error) {
  return {{"code", code_of(error.code).name}, {"message", to_utf8(error.message)}};
}

}  // namespace

Error as_envd_would(const Error& error, std::string_view user) {
  if (error.code != Errc::invalid_request || !error.message.starts_with("there is no user "))
    return error;
  return {Errc::unauthorized, format("invalid username: {}: {}", quote(user), error.message)};
}

Async<> refuse_unary(http::Exchange& exchange, const Error& error) {
  const http::Response response{code_of(error.code).status, {{"Content-Type", "application/json"}}};
  ignore(co_await exchange.respond(response, json::serialize(view_of(error))));
}

Async<Result<std::optional<json::Value>>> Stream::receive() {
  if (header_of(exchange_.request(), "Content-Type").contains("proto"))
    co_return fail(Errc::unsupported, "binary protobuf is not supported; use the JSON codec");
  for (;;) {
    if (auto message = CO_TRY(take_message(received_, max_json_body))) co_return message;
    const std::string piece = CO_TRY(co_await exchange_.read_some());
    if (piece.empty() && received_.empty()) co_return std::nullopt;
    if (piece.empty()) co_return fail(Errc::invalid_request, "the request ends within a message");
    received_ += piece;
  }
}

Async<Result<json::Value>> Stream::receive_only() {
  auto message = CO_TRY(co_await receive());
  if (message && !CO_TRY(co_await receive())) co_return std::move(*message);
  co_return fail(Errc::invalid_request, "this call takes exactly one message");
}

void Stream::add(std::string_view json) {
  append_frame(unsent_, FrameFlags::none, json);
}

Async<Result<>> Stream::flush() {
  const http::Response response{
      200, {{"Content-Type", "application/connect+json"}, {"X-Accel-Buffering", "no"}}};
  if (exchange_.status() == 0) CO_TRY(co_await exchange_.begin(response, std::nullopt));
  const std::string bytes = std::exchange(unsent_, {});
  co_return co_await exchange_.write(bytes);
}

Async<Result<>> Stream::end(const std::optional<Error>& error) {
  append_frame(unsent_, FrameFlags::last,
               error ? json::serialize(json::Object{{"error", view_of(*error)}}) : "{}");
  CO_TRY(co_await flush());
  co_return co_await exchange_.finish();
}

}  // namespace berth::api::e2b
