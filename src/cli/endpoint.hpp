#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace berth::cli {

// Where a broker listens, and the token that it wants.
struct Endpoint {
  std::string url;
  std::string socket_path;  // Empty for TCP.
  std::string host = "localhost";
  std::string port = "80";
  std::string prefix;  // Goes before every path.
  std::string token;
  bool is_secure = false;

  // Blocks.
  [[nodiscard]] Result<UniqueFd> connect() const;
};

// http[s]://HOST[:PORT][/PREFIX] or unix:///PATH
Result<Endpoint> parse_endpoint(std::string_view url);

// "NAME=value" for those of berth's own variables that are set.
std::vector<std::string> passed_on(std::initializer_list<const char*> names);

// The same for every variable.
std::vector<std::string> own_environment();

// From SANDBOX_BROKER_URL and SANDBOX_BROKER_TOKEN. Nothing if neither is set.
Result<std::optional<Endpoint>> configured_endpoint();

}  // namespace berth::cli
