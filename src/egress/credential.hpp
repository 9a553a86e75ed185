#pragma once

#include <span>
#include <vector>

#include "http/message.hpp"

namespace berth::egress {

// A secret that is bound to the host of a request.
struct Credential {
  std::string name;
  std::string value;
  std::string placeholder;
  std::string header;    // Empty for the usual ones.
  std::string username;  // If given, a request needs no placeholder.
};

// Puts the values in place of their placeholders, and returns the names of those that it used. Only
// in the headers that are meant for them: servers echo many others.
std::vector<std::string> add_credentials(http::Headers& headers,
                                         std::span<const Credential> credentials);

// Drops each header of a response that holds a value.
void hide_credentials(http::Headers& headers, std::span<const Credential> credentials);

}  // namespace berth::egress
