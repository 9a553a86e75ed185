#pragma once

#include <string>

#include "http/message.hpp"

// The part of a message before its body, as sent.
namespace berth::http {

std::string start_line(const Request& request);
std::string start_line(const Response& response);

std::string date_line();

// Line breaks in a value become spaces, so that no value can add a header.
std::string header_lines(const Headers& headers);

// Content-Length or Transfer-Encoding, and the empty line.
std::string end_of_head(BodyLength length);

}  // namespace berth::http
