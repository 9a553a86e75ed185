#include "http/curl.hpp"

#include "base/text.hpp"

namespace berth::http::curl {
namespace {

constexpr std::size_t max_headers = 1000;

std::size_t take_header(const char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  Headers& headers = *static_cast<Headers*>(context);
  const std::string_view line(bytes, size);
  if (const auto colon = line.find(':'); colon != std::string_view::npos) {
    headers.emplace_back(line.substr(0, colon), trim(line.substr(colon + 1)));
  }
  return headers.size() > max_headers ? 0 : size;
}

}  // namespace

void set_route(CURL* handle, const std::string& url, const std::string& proxy,
               std::string_view authorities) {
  ::curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  ::curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  ::curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  ::curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  ::curl_easy_setopt(handle, CURLOPT_PROXY, proxy.c_str());
  ::curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
  ::curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  if (authorities.empty()) return;
  // This takes the place of the system's file of authorities, and not of its folder.
  std::string pem(authorities);
  curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
  ::curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
}

void set_body(CURL* handle, std::string_view body) {
  ::curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  ::curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(body)});
}

void collect_headers(CURL* handle, Headers& headers) {
  ::curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, &take_header);
  ::curl_easy_setopt(handle, CURLOPT_HEADERDATA, &headers);
}

}  // namespace berth::http::curl
