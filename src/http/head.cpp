#include "http/head.hpp"

#include <array>
#include <ctime>

#include <boost/beast/http/status.hpp>

#include "base/format.hpp"
#include "base/text.hpp"

namespace berth::http {

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name) {
  for (const auto& [key, value] : headers) {
    if (equal_ignoring_case(key, name)) return value;
  }
  return std::nullopt;
}

void remove_header(Headers& headers, std::string_view name) {
  std::erase_if(headers,
                [&](const auto& header) { return equal_ignoring_case(header.first, name); });
}

void set_header(Headers& headers, std::string_view name, std::string value) {
  remove_header(headers, name);
  headers.emplace_back(name, std::move(value));
}

std::string_view reason_phrase(int status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

std::string start_line(const Request& request) {
  return format("{} {} HTTP/1.1\r\n", request.method, request.target);
}

std::string start_line(const Response& response) {
  return format("HTTP/1.1 {} {}\r\n", response.status, reason_phrase(response.status));
}

std::string date_line() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 64> line{};
  return {line.data(), std::strftime(line.data(), line.size(), "Date: %a, %d %b %Y %T GMT\r\n",
                                     ::gmtime_r(&now, &parts))};
}

std::string header_lines(const Headers& headers) {
  std::string lines;
  for (const auto& [name, value] : headers) {
    lines += name + ": ";
    for (const char letter : value) lines += letter == '\r' || letter == '\n' ? ' ' : letter;
    lines += "\r\n";
  }
  return lines;
}

std::string end_of_head(BodyLength length) {
  if (!length) return "Transfer-Encoding: chunked\r\n\r\n";
  return format("Content-Length: {}\r\n\r\n", *length);
}

}  // namespace berth::http
