#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "cli/endpoint.hpp"

namespace berth::cli {

// The broker that berth starts for itself, on a socket in BERTH_HOME. These calls block.
class PrivateBroker {
 public:
  static Result<PrivateBroker> locate();

  [[nodiscard]] std::string socket_path() const;
  [[nodiscard]] std::string log_path() const;

  // Nothing if it is not running.
  [[nodiscard]] Result<std::optional<UniqueFd>> connect() const;
  [[nodiscard]] Result<UniqueFd> connect_or_start() const;

  // Call this once connected, since the broker makes its token as it starts.
  [[nodiscard]] Result<Endpoint> endpoint() const;

  // Ends the broker at the other end of `socket`, and waits for it.
  [[nodiscard]] Result<> stop(int socket) const;

 private:
  explicit PrivateBroker(std::string home) : home_(std::move(home)) {}

  [[nodiscard]] Result<UniqueFd> lock() const;
  [[nodiscard]] Result<UniqueFd> spawn_broker() const;
  [[nodiscard]] Result<> await_announcement(int pipe) const;

  std::string home_;
};

// That of the broker which the environment names, or else the private one's if that is running.
Result<std::optional<Endpoint>> endpoint_if_running();

}  // namespace berth::cli
