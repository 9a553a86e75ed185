#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "http/tcp.hpp"

namespace berth::cli {

Result<std::uint16_t> port_in(std::string_view word, std::uint16_t least = 1);

// [LOCAL:]PORT
struct PortPair {
  std::optional<std::uint16_t> local;
  std::uint16_t inside = 0;

  static Result<PortPair> parse(std::string_view word);

  // Without `local`, on the same port, or a free one if that is in use.
  [[nodiscard]] Result<http::TcpListener> listen(const std::string& host) const;
};

}  // namespace berth::cli
