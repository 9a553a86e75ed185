#include "provider/hosted/modal_client.hpp"

#include "base/encoding.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "crypto/key.hpp"
#include "provider/hosted/envelopes.hpp"

namespace berth::provider::hosted {
namespace {

constexpr std::string_view control_service = "/modal.client.ModalClient/";
constexpr std::string_view router_service = "/modal.task_command_router.TaskCommandRouter/";

// gRPC's statuses, by number.
Errc code_for_grpc(int status) {
  switch (status) {
    case 3:
    case 11:
    case 12: return Errc::invalid_request;
    case 5: return Errc::not_found;
    case 6: return Errc::conflict;
    case 7:
    case 16: return Errc::forbidden;
    case 8: return Errc::busy;
    case 9: return Errc::damaged;  // A precondition, such as an image that has expired.
    default: return Errc::unavailable;
  }
}

// In either alphabet, padded or not.
std::string from_loose_base64(std::string_view given) {
  std::string text(given);
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  while (text.size() % 4 != 0) text += '=';
  return from_base64(text).value_or("");
}

std::optional<Milliseconds> throttle_in(const http::Headers& headers) {
  modal::Trailer trailer;
  const auto encoded = http::find_header(headers, "grpc-status-details-bin");
  if (!encoded || !trailer.ParseFromString(from_loose_base64(*encoded))) return std::nullopt;
  for (const auto& detail : trailer.details()) {
    modal::RetryPolicy policy;
    if (detail.type_url().ends_with("RPCRetryPolicy") && policy.ParseFromString(detail.value()) &&
        policy.retry_after_secs() >= 0)
      return Milliseconds(
          static_cast<std::int64_t>(std::min(policy.retry_after_secs(), 1e6F) * 1000));
  }
  return std::nullopt;
}

std::optional<Refusal> judge_grpc(const http::Fetched& reply) {
  if (auto refusal = judge_by_status(reply)) return refusal;
  const auto status =
      parse_number<int>(http::find_header(reply.headers, "grpc-status").value_or(""));
  if (!status) return Refusal{.reason = "gave a reply that was cut short"};
  if (status == 0) return std::nullopt;
  const std::string_view message = http::find_header(reply.headers, "grpc-message").value_or("");
  const auto throttle = throttle_in(reply.headers);
  return Refusal{throttle ? Errc::busy : code_for_grpc(*status),
                 format("answered with the gRPC status {}: {}", *status,
                        percent_decode(message).value_or(std::string(message))),
                 throttle};
}

// Half way to its expiry.
std::int64_t time_to_renew(std::string_view jwt) {
  const auto parts = split(jwt, '.');
  const auto claims = json::parse(from_loose_base64(parts.size() > 1 ? parts[1] : ""));
  const std::int64_t now = unix_time_ms() / 1000;
  const std::int64_t expiry = number_at(claims.value_or(nullptr), {"exp"});
  return 1000 * (now + ((std::clamp(expiry, now + 60, now + 86'400) - now) / 2));
}

}  // namespace

std::string uuid_from(std::string_view seed) {
  const std::string hex = crypto::sha256_hex(seed);
  return format("{}-{}-4{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4), hex.substr(13, 3),
                hex.substr(17, 3), hex.substr(20, 12));
}

// Modal has no type for other people's clients, so these are its JavaScript SDK's.
ModalClient::ModalClient(Remote& remote, Choices& choices) : remote_(remote) {
  remote_.credentials = {{"x-modal-token-id", choices.required("token_id")},
                         {"x-modal-token-secret", choices.secret("token_secret")},
                         {"x-modal-client-type", "8"},
                         {"x-modal-client-version", "1.0.0"},
                         {"x-modal-libmodal-version", "modal-js/0.11.2"},
                         {"x-modal-host", Url::parse(remote.url()).value_or(Url{}).server.host}};
}

auto ModalClient::call(std::string target, const Message& request, http::Headers headers,
                       bool is_slow) -> Async<Result<Messages>> {
  headers.insert(headers.end(), {{"content-type", "application/grpc"}, {"te", "trailers"}});
  const Reply reply = CO_TRY(co_await remote_.send({.method = "POST",
                                                    .target = std::move(target),
                                                    .headers = std::move(headers),
                                                    .bytes = envelope(request.SerializeAsString()),
                                                    .is_slow = is_slow,
                                                    .needs_http2 = true,
                                                    .judge = judge_grpc}));
  const auto messages = open_envelopes(reply.body);
  co_return Messages(messages.begin(), messages.end());
}

Async<Result<std::string>> ModalClient::token() {
  if (unix_time_ms() < token_stale_ms_) co_return token_;
  const http::Headers headers{{"x-idempotency-key", uuid_from(random_hex(16))},
                              {"x-retry-attempt", "0"}};
  const auto reply =
      CO_TRY(co_await call(format("{}AuthTokenGet", control_service), modal::Nothing(), headers));
  const std::string token = CO_TRY(read<modal::Id>(reply)).id();
  if (token.empty()) co_return remote_.puzzled("a token");
  token_stale_ms_ = time_to_renew(token);
  co_return token_ = token;
}

auto ModalClient::call_control(const std::string& method, const Message& request, std::string key)
    -> Async<Result<Messages>> {
  const std::string uuid = uuid_from(key.empty() ? random_hex(16) : key);
  for (int attempt = 0;; ++attempt) {
    const http::Headers headers{{"x-modal-auth-token", CO_TRY(co_await token())},
                                {"x-idempotency-key", uuid},
                                {"x-retry-attempt", std::to_string(attempt)}};
    auto reply = co_await call(format("{}{}", control_service, method), request, headers);
    if (attempt > 0 || !failed_with(reply, Errc::forbidden)) co_return reply;
    token_stale_ms_ = 0;
  }
}

auto ModalClient::stream(Machine& machine, std::string method, const Message& request)
    -> Async<Result<Messages>> {
  for (bool is_first_try = true;; is_first_try = false) {
    if (machine.access["jwt"].empty()) {
      modal::Id sandbox;
      sandbox.set_id(machine.id);
      const auto router =
          CO_TRY(co_await control<modal::RouterAccess>("SandboxGetCommandRouterAccess", sandbox));
      machine.access["jwt"] = router.jwt();
      machine.access["router"] = router.url();
    }
    std::string url = machine.access["router"];
    if (url.ends_with('/')) url.pop_back();
    if (!url.starts_with("https://")) co_return remote_.puzzled("a safe address");
    const http::Headers headers{{"authorization", "Bearer " + machine.access["jwt"]}};
    auto reply = co_await call(format("{}{}{}", url, router_service, method), request, headers,
                               method == "TaskSnapshotFilesystem");
    if (!is_first_try || !failed_with(reply, Errc::forbidden)) co_return reply;
    machine.access.erase("jwt");
  }
}

}  // namespace berth::provider::hosted
