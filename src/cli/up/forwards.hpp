#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/ports.hpp"

namespace berth::cli::up {

// A development machine's forwarded ports. Each has a `berth port` of its own, which outlives this
// process and ends when the machine stops.
class Forwards {
 public:
  // `folder` is the machine's, on this computer.
  explicit Forwards(std::string folder) : folder_(std::move(folder)) {}

  // From an earlier run.
  [[nodiscard]] bool are_running() const;

  // Ends those, and takes the local ports.
  Result<> claim(std::span<const PortPair> ports);

  Result<> start(const std::string& sandbox);

  // HOST:PORT, in the order given.
  [[nodiscard]] const std::string& address(std::size_t index) const {
    return claims_[index].listener.address;
  }

 private:
  struct Claim {
    std::uint16_t inside;
    http::TcpListener listener;
  };

  std::string folder_;
  std::vector<Claim> claims_;
};

}  // namespace berth::cli::up
