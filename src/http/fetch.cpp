#include "http/fetch.hpp"

#include <curl/curl.h>
#include <sys/epoll.h>

#include <array>

#include "async/alarm.hpp"
#include "async/descriptor.hpp"
#include "async/event.hpp"
#include "http/curl.hpp"

namespace berth::http {
namespace {

struct Transfer {
  Fetched fetched;
  std::optional<CURLcode> outcome;
  async::Event ended;
};

// Drives all transfers. libcurl's sockets are in an epoll set, which is all that the loop watches.
class Engine {
 public:
  // Like the loop, it is never destroyed.
  static Engine& get() {
    static auto* const engine = new Engine();
    return *engine;
  }

  Async<> perform(CURL* handle, Transfer& transfer) {
    ::curl_easy_setopt(handle, CURLOPT_PRIVATE, &transfer);
    if (::curl_multi_add_handle(multi_, handle) != CURLM_OK) co_return;
    co_await transfer.ended.until([&] { return transfer.outcome.has_value(); });
  }

 private:
  Engine() : sockets_(UniqueFd(::epoll_create1(EPOLL_CLOEXEC))), multi_(::curl_multi_init()) {
    ::curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &Engine::watch_socket);
    ::curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &Engine::set_timer);
    await_sockets();
  }

  static int watch_socket(CURL* /*handle*/, curl_socket_t socket, int wanted, void* /*unused*/,
                          void* /*unused*/) {
    const int set = get().sockets_.get();
    ::epoll_ctl(set, EPOLL_CTL_DEL, socket, nullptr);
    if (wanted == CURL_POLL_REMOVE) return 0;
    epoll_event event{.data{.fd = socket}};
    if ((wanted & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
    if ((wanted & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
    ::epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, long delay_ms, void* /*unused*/) {
    get().timer_.reset();
    if (delay_ms >= 0)
      get().timer_.emplace(Milliseconds(delay_ms), [] { get().act(CURL_SOCKET_TIMEOUT); });
    return 0;
  }

  void await_sockets() {
    sockets_.when_readable([this](bool /*is_ready*/) {
      std::array<epoll_event, 64> events{};
      const int count = ::epoll_wait(sockets_.get(), events.data(), events.size(), 0);
      for (int index = 0; index < count; ++index) act(events.at(index).data.fd);
      await_sockets();
    });
  }

  void act(curl_socket_t socket) {
    int count = 0;
    ::curl_multi_socket_action(multi_, socket, 0, &count);
    while (const CURLMsg* message = ::curl_multi_info_read(multi_, &count)) {
      Transfer* transfer = nullptr;
      ::curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
      transfer->outcome = message->data.result;
      transfer->ended.notify();
      ::curl_multi_remove_handle(multi_, message->easy_handle);
    }
  }

  async::Descriptor sockets_;
  CURLM* multi_;
  std::optional<async::Alarm> timer_;
};

std::size_t take_body(const char* bytes, std::size_t /*one*/, std::size_t size, void* fetched) {
  std::string& body = static_cast<Fetched*>(fetched)->body;
  return body.append(bytes, size).size() > max_fetched_bytes ? 0 : size;
}

using curl::List;

// A header with no value keeps libcurl from sending its own.
Result<List> list_of(const Headers& headers) {
  List list(nullptr, &::curl_slist_free_all);
  for (const auto& [name, value] : headers) {
    if (value.find_first_of("\r\n") != std::string::npos)
      return fail(Errc::invalid_request, "the header {} has a line break", name);
    list.reset(::curl_slist_append(list.release(), format("{}: {}", name, value).c_str()));
  }
  return list;
}

void describe(CURL* handle, const Fetch& request) {
  curl::set_route(handle, request.url, request.proxy, request.authorities);
  ::curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method != "GET" && request.method != "DELETE") curl::set_body(handle, request.body);
  ::curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, long{request.timeout.count()});
  // If a kept connection dies unanswered, libcurl sends the request again by itself.
  ::curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, request.is_repeatable ? 0L : 1L);

  const bool is_plain_http2 = request.needs_http2 && request.url.starts_with("http:");
  long version = request.needs_http2 ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1;
  if (is_plain_http2) version = CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
  ::curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, version);
  // libcurl 7.88 cannot use such a connection twice.
  if (is_plain_http2) {
    ::curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
    ::curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
  }
}

}  // namespace

Async<Result<Fetched>> fetch(const Fetch& request) {
  Headers headers = request.headers;
  headers.emplace_back("Expect", "");
  if (!find_header(headers, "Content-Type")) headers.emplace_back("Content-Type", "");
  const List for_server = CO_TRY(list_of(headers));
  const List for_proxy = CO_TRY(list_of({{"Proxy-Authorization", request.proxy_authorization}}));

  Transfer transfer;
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, decltype(&::curl_easy_cleanup)> handle(::curl_easy_init(),
                                                                     &::curl_easy_cleanup);
  describe(handle.get(), request);
  ::curl_easy_setopt(handle.get(), CURLOPT_HTTPHEADER, for_server.get());
  ::curl_easy_setopt(handle.get(), CURLOPT_PROXYHEADER, for_proxy.get());
  ::curl_easy_setopt(handle.get(), CURLOPT_ERRORBUFFER, reason.data());
  ::curl_easy_setopt(handle.get(), CURLOPT_WRITEFUNCTION, &take_body);
  ::curl_easy_setopt(handle.get(), CURLOPT_WRITEDATA, &transfer.fetched);
  curl::collect_headers(handle.get(), transfer.fetched.headers);
  co_await Engine::get().perform(handle.get(), transfer);

  if (transfer.fetched.body.size() > max_fetched_bytes)
    co_return fail(Errc::unavailable, "its reply is over {} MiB", max_fetched_bytes / mib);
  if (const CURLcode outcome = transfer.outcome.value_or(CURLE_FAILED_INIT); outcome != CURLE_OK) {
    co_return fail(Errc::unavailable, "{}",
                   reason[0] != '\0' ? reason.data() : ::curl_easy_strerror(outcome));
  }
  long status = 0;
  ::curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  transfer.fetched.status = static_cast<int>(status);
  co_return std::move(transfer.fetched);
}

}  // namespace berth::http
