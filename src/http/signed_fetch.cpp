#include "http/signed_fetch.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/defer.hpp"
#include "base/install.hpp"
#include "http/curl.hpp"

namespace berth::http {
namespace {

constexpr std::size_t max_idle_handles = 16;
constexpr long buffer_size = 256 * kib;

struct Receipt {
  SignedReply reply;
  std::size_t limit;
};

std::size_t take_reply(const char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& [reply, limit] = *static_cast<Receipt*>(context);
  return reply.body.append(bytes, size).size() > limit ? 0 : size;
}

using curl::List;

List signable_list_of(const Headers& headers) {
  List list(nullptr, &::curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (value.empty()) continue;
    list.reset(::curl_slist_append(list.release(), format("{}: {}", name, value).c_str()));
  }
  return list;
}

void describe_signed(CURL* handle, const SignedFetch& request) {
  curl::set_route(handle, request.url, request.proxy, request.authorities);
  ::curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  ::curl_easy_setopt(handle, CURLOPT_USERAGENT, format("berth/{}", version()).c_str());
  ::curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "PUT") curl::set_body(handle, request.body);
  if (!request.range.empty()) ::curl_easy_setopt(handle, CURLOPT_RANGE, request.range.c_str());

  ::curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + request.scope).c_str());
  ::curl_easy_setopt(handle, CURLOPT_USERNAME, request.access_key.c_str());
  ::curl_easy_setopt(handle, CURLOPT_PASSWORD, request.secret_key.c_str());

  const long stall_seconds =
      std::max(1L, std::chrono::ceil<Seconds>(request.stall_timeout).count());
  ::curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, stall_seconds);
  ::curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, stall_seconds);
  ::curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  ::curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, long{request.timeout.count()});
  ::curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, buffer_size);
}

}  // namespace

SignedFetcher::SignedFetcher() {
  ::curl_global_init(CURL_GLOBAL_DEFAULT);
}

SignedFetcher::~SignedFetcher() {
  for (void* handle : idle_) ::curl_easy_cleanup(handle);
  ::curl_global_cleanup();
}

void* SignedFetcher::take_handle() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return ::curl_easy_init();
  void* handle = idle_.back();
  idle_.pop_back();
  return handle;
}

void SignedFetcher::give_back(void* handle) {
  ::curl_easy_reset(handle);
  std::unique_lock lock(mutex_);
  if (idle_.size() < max_idle_handles) {
    idle_.push_back(handle);
    return;
  }
  lock.unlock();
  ::curl_easy_cleanup(handle);
}

Result<SignedReply> SignedFetcher::fetch(const SignedFetch& request) {
  const List for_server = signable_list_of(request.headers);
  const List for_proxy = signable_list_of({{"Proxy-Authorization", request.proxy_authorization}});
  Receipt receipt{.limit = request.max_reply_bytes};
  std::array<char, CURL_ERROR_SIZE> reason{};

  CURL* handle = take_handle();
  if (handle == nullptr) return fail(Errc::unavailable, "libcurl has no memory for a request");
  const Defer finish([&] { give_back(handle); });
  describe_signed(handle, request);
  ::curl_easy_setopt(handle, CURLOPT_HTTPHEADER, for_server.get());
  ::curl_easy_setopt(handle, CURLOPT_PROXYHEADER, for_proxy.get());
  ::curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, reason.data());
  ::curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &take_reply);
  ::curl_easy_setopt(handle, CURLOPT_WRITEDATA, &receipt);
  curl::collect_headers(handle, receipt.reply.headers);

  if (const CURLcode outcome = ::curl_easy_perform(handle); outcome != CURLE_OK) {
    return fail(outcome == CURLE_PEER_FAILED_VERIFICATION ? Errc::forbidden : Errc::unavailable,
                "{}", reason[0] != '\0' ? reason.data() : ::curl_easy_strerror(outcome));
  }
  long status = 0;
  ::curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  receipt.reply.status = static_cast<int>(status);
  return std::move(receipt.reply);
}

}  // namespace berth::http
