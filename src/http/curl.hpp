#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <string_view>

#include "http/message.hpp"

// What `fetch` and `SignedFetcher` share.
namespace berth::http::curl {

using List = std::unique_ptr<curl_slist, decltype(&::curl_slist_free_all)>;

// `proxy` is HOST:PORT, or empty for none. `authorities` is PEM.
void set_route(CURL* handle, const std::string& url, const std::string& proxy,
               std::string_view authorities);

// The second argument of each must outlive the transfer.
void set_body(CURL* handle, std::string_view body);
void collect_headers(CURL* handle, Headers& headers);

}  // namespace berth::http::curl
