#include "storage/bucket.hpp"

#include <algorithm>
#include <random>
#include <set>
#include <thread>

#include "base/log.hpp"
#include "egress/dialer.hpp"
#include "storage/s3_replies.hpp"
#include "tree/digest.hpp"

namespace berth::storage {
namespace {

constexpr Milliseconds first_pause{50};
constexpr Milliseconds longest_pause = Seconds(2);
constexpr Milliseconds longest_stall = Seconds(10);
// For one request that keeps moving, however slowly.
constexpr Milliseconds longest_attempt = std::chrono::minutes(5);
constexpr std::size_t max_reply_bytes = 64 * mib;
// Once S3 is known to be down, callers do not each wait the whole time, and hold a thread.
constexpr int attempts_while_down = 2;

Milliseconds jittered(Milliseconds pause) {
  thread_local std::minstd_rand generator(std::random_device{}());
  return Milliseconds(std::uniform_int_distribution(pause.count() / 2, pause.count())(generator));
}

}  // namespace

Bucket::Bucket(S3Settings settings, const std::string& folder, const egress::Options& way_out)
    : settings_(std::move(settings)),
      root_(format("{}{}/", settings_.prefix, folder)),
      authorities_(way_out.authorities) {
  const Endpoint endpoint = settings_.bucket_endpoint();
  if (way_out.proxy && !endpoint.is_loopback() &&
      way_out.proxy->serves(endpoint.server, egress::Address::parse(endpoint.server.host))) {
    proxy_ = way_out.proxy->server.text();
    proxy_authorization_ = way_out.proxy->authorization;
  }
}

std::string Bucket::describe(const std::string& name) const {
  std::string text = format("s3://{}/{}{}", settings_.bucket, root_, name);
  if (text.ends_with('/')) text.pop_back();
  return text;
}

std::optional<Bucket::Setback> Bucket::attempt(const Call& call, const std::string& payload_hash) {
  const auto credentials = Credentials::read(settings_);
  if (!credentials) return Setback{credentials.error()};
  auto reply = fetcher_.fetch(
      {.method = call.method,
       .url = call.url,
       .headers = {{"Content-Type", call.method == "PUT" ? "application/octet-stream" : ""},
                   {"x-amz-content-sha256", payload_hash},
                   {"x-amz-security-token", credentials->session_token}},
       .body = call.body,
       .range = call.range,
       .scope = settings_.region + ":s3",
       .access_key = credentials->access_key,
       .secret_key = credentials->secret_key,
       .stall_timeout = std::min(longest_stall, settings_.retry_for),
       .timeout = longest_attempt,
       .max_reply_bytes = max_reply_bytes,
       .proxy = proxy_,
       .proxy_authorization = proxy_authorization_,
       .authorities = authorities_});

  const auto setback = [](bool is_transient, std::string message) {
    return Setback{{Errc::unavailable, std::move(message)}, is_transient};
  };
  if (!reply && reply.error().code == Errc::forbidden) {
    return setback(false, format("its certificate is not trusted ({}); check store.s3.endpoint, or "
                                 "put its authority in egress.ca_file",
                                 reply.error().message));
  }
  if (!reply) {
    return setback(
        true, format("it is unreachable{} ({}); check that it is up, and "
                     "store.s3.endpoint",
                     proxy_.empty() ? "" : " through the proxy " + proxy_, reply.error().message));
  }
  if (reply->status / 100 == 2) {
    const auto accepted = call.accept(*reply);
    if (accepted) return std::nullopt;
    return setback(true, accepted.error().message + "; check store.s3.endpoint and any proxy");
  }

  const Refusal refusal = parse_refusal(*reply, settings_);
  if (refusal.code == "InvalidRange" && !call.range.empty()) return std::nullopt;
  if (refusal.code == "NoSuchKey" && !call.range.empty()) {
    return Setback{{Errc::file_not_found, "there is no such object"}};
  }
  if (refusal.code == "NoSuchKey" && call.method == "DELETE") return std::nullopt;
  const bool was_rotated = Credentials::read(settings_).value_or(*credentials) != *credentials;
  return setback(refusal.is_transient || was_rotated, credentials->hidden_in(refusal.explanation));
}

Result<> Bucket::perform(const Call& call) {
  const std::string payload_hash = tree::digest_of(call.body).hex();
  Clock::time_point deadline;
  const bool was_down = is_down_;
  Milliseconds pause = first_pause;
  for (int attempts = 1;; ++attempts) {
    const auto setback = attempt(call, payload_hash);
    // Counted from here, since a large upload may take longer than that and still be well.
    if (attempts == 1) deadline = Clock::now() + settings_.retry_for;
    const bool may_pass = setback && setback->is_transient;
    const Milliseconds wait = jittered(pause);
    if (may_pass && Clock::now() + wait < deadline &&
        (!was_down || attempts < attempts_while_down)) {
      std::this_thread::sleep_for(wait);
      pause = std::min(2 * pause, longest_pause);
      continue;
    }
    if (is_down_.exchange(may_pass) != may_pass) {
      if (may_pass) log::error("store_down", {{"detail", setback->error.message}});
      if (!may_pass) log::info("store_answers");
    }
    if (!setback) return {};
    return fail(setback->error.code, "cannot {} {} at {}: {}", call.action, describe(call.name),
                settings_.endpoint.url(), setback->error.message);
  }
}

Result<> Bucket::put(const std::string& name, std::string_view bytes) {
  const auto accept = [](const http::SignedReply& reply) -> Result<> {
    if (http::find_header(reply.headers, "ETag")) return {};
    return fail(Errc::unavailable, "the answer does not say that it was stored");
  };
  return perform({"store", name, "PUT", settings_.url_of(root_ + name), bytes, "", accept});
}

Result<std::string> Bucket::get(const std::string& name, std::uint64_t offset, std::size_t size) {
  std::string bytes;
  if (size == 0) return bytes;
  const auto accept = [&](http::SignedReply& reply) -> Result<> {
    bytes = TRY(bytes_in_range(std::move(reply), offset, size));
    return {};
  };
  TRY(perform({"read", name, "GET", settings_.url_of(root_ + name), "",
               format("{}-{}", offset, offset + size - 1), accept}));
  return bytes;
}

Result<std::vector<workspace::BlobInfo>> Bucket::list(const std::string& beginning) {
  const std::string prefix = root_ + beginning;
  std::vector<workspace::BlobInfo> objects;
  std::string token;
  std::set<std::string> tokens;
  const auto accept = [&](const http::SignedReply& reply) -> Result<> {
    ListingPage page = TRY(parse_listing(reply.body, prefix));
    if (!tokens.insert(page.next_token).second) {
      return fail(Errc::unavailable, "its listing goes round in a circle");
    }
    std::ranges::move(page.objects, std::back_inserter(objects));
    token = std::move(page.next_token);
    return {};
  };
  do {
    const std::string url = format("{}?{}", settings_.url_of(""), listing_query(prefix, token));
    TRY(perform({"list", beginning, "GET", url, "", "", accept}));
  } while (!token.empty());
  std::ranges::sort(objects, {}, &workspace::BlobInfo::name);
  return objects;
}

Result<> Bucket::remove(const std::string& name) {
  return perform({"remove", name, "DELETE", settings_.url_of(root_ + name), "", "",
                  [](const http::SignedReply& /*reply*/) { return Result<>{}; }});
}

}  // namespace berth::storage
