#include "api/rest/call.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "broker/files.hpp"
#include "crypto/key.hpp"

namespace berth::api {
namespace {

constexpr std::size_t max_page_size = 1000;
constexpr std::size_t max_idempotency_key = 255;

// Base64 in its URL form, so that a cursor survives being pasted into a query.
std::string swap_url_digits(std::string text, std::string_view from, std::string_view to) {
  std::erase(text, '=');
  for (std::size_t index = 0; index < from.size(); ++index)
    std::ranges::replace(text, from[index], to[index]);
  return text;
}

}  // namespace

Result<> Call::require_operator() const {
  if (is_member) return fail(Errc::forbidden, "this is for the whole deployment; ask the operator");
  if (owner == broker::operator_owner) return {};
  return fail(Errc::invalid_request,
              "this is for the whole deployment; leave out Berth-Owner (--owner)");
}

const std::string& Call::path_value(std::string_view name) const {
  return std::ranges::find(path, name, &Parameters::value_type::first)->second;
}

std::optional<std::string> Call::query_value(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &Parameters::value_type::first);
  if (found == query.end()) return std::nullopt;
  return found->second;
}

Result<std::string> Call::required(std::string_view name) const {
  if (auto value = query_value(name)) return std::move(*value);
  return fail(Errc::invalid_request, "this route needs the query parameter '{}'", name);
}

Result<bool> Call::flag(std::string_view name) const {
  const std::string value = query_value(name).value_or("false");
  if (value.empty() || value == "1" || equal_ignoring_case(value, "true")) return true;
  if (value == "0" || equal_ignoring_case(value, "false")) return false;
  return fail(Errc::invalid_request, "'{}' must be true or false, not {}", name, quote(value));
}

Result<std::uint64_t> Call::number(std::string_view name, std::uint64_t otherwise,
                                   std::uint64_t least, std::uint64_t most) const {
  const auto text = query_value(name);
  if (!text) return otherwise;
  const auto value = parse_number<std::uint64_t>(*text);
  if (value && *value >= least && *value <= most) return *value;
  return fail(Errc::invalid_request, "'{}' must be a whole number from {} to {}, not {}", name,
              least, most, quote(*text));
}

Result<bool> Call::is_about_everyone() const {
  if (!TRY(flag("allOwners"))) return false;
  TRY(require_operator());
  return true;
}

Result<std::vector<broker::Sandboxes::Handle>> Call::sandboxes() const {
  return TRY(is_about_everyone()) ? broker.sandboxes.all() : broker.sandboxes.list(owner);
}

Result<broker::Sandboxes::Handle> Call::sandbox() const {
  return broker.sandboxes.find(owner, path_value("name"));
}

Async<Result<json::Value>> Call::json_body() {
  const std::string body = CO_TRY(co_await exchange.read_body(max_json_body));
  if (trim(body).empty()) co_return json::Object{};
  auto value = json::parse(body);
  if (!value) co_return fail(Errc::invalid_request, "the body is {}", value.error().message);
  co_return value;
}

Result<broker::Idempotency> Call::idempotency(const json::Value& body) const {
  const auto key = header_of(exchange.request(), "Idempotency-Key");
  if (key.empty()) return broker::Idempotency{};
  if (key.size() > max_idempotency_key) {
    return fail(Errc::invalid_request, "an Idempotency-Key may be {} bytes at most",
                max_idempotency_key);
  }
  return broker::Idempotency{crypto::sha256_hex(key), crypto::sha256_hex(json::serialize(body))};
}

broker::ByteSource Call::body_source() {
  return [this] { return exchange.read_some(); };
}

Async<Result<>> Call::reply(int status, const json::Value& body) {
  const http::Response response{status, {{"Content-Type", "application/json"}}};
  co_return co_await exchange.respond(response, json::serialize(body) + "\n");
}

Async<Result<>> Call::reply_empty() {
  co_return co_await exchange.respond({.status = 204});
}

Async<Result<>> Call::reply_with_output(broker::Task& job, const http::Response& response,
                                        http::BodyLength length) {
  CO_TRY(co_await exchange.begin(response, length));
  for (std::uint64_t sent = 0;;) {
    const broker::Output output = CO_TRY(co_await job.next());
    sent += output.bytes.size();
    if (output.outcome) CO_TRY(broker::check_file_outcome(*output.outcome));
    if (length && (sent > *length || (output.outcome && sent < *length))) {
      co_return fail(Errc::protocol_error, "the sandbox's guest sent a file of the wrong length");
    }
    CO_TRY(co_await exchange.write(output.bytes));
    if (output.outcome) co_return co_await exchange.finish();
  }
}

Result<Page> Page::of(const Call& call) {
  auto after = from_base64(swap_url_digits(call.query_value("cursor").value_or(""), "-_", "+/"));
  if (!after)
    return fail(Errc::invalid_request, "'cursor' must be the nextCursor of the page before");
  Page page;
  page.after_ = std::move(*after);
  page.limit_ = TRY(call.number("limit", max_page_size, 1, max_page_size));
  return page;
}

json::Object Page::finish(bool more_exist) {
  json::Object page;
  page["items"] = std::move(items_);
  if (more_ || more_exist) page["nextCursor"] = swap_url_digits(to_base64(last_), "+/", "-_");
  return page;
}

}  // namespace berth::api
