#pragma once

#include <optional>
#include <string>

#include "async/descriptor.hpp"

namespace berth::async {

// Bytes that wait in a pipe, and so pass from one socket to another without being copied.
class Parcel {
 public:
  // The kernel counts pipes against their user, so a process holds no more than these.
  static constexpr std::size_t most_at_once = 16;
  // Fewer bytes are quicker to copy.
  static constexpr std::size_t least_size = 64 * kib;

  // Never waits. With none, the socket is as it was, and can be read instead.
  static std::optional<Parcel> take_from(int socket, std::size_t most);

  Parcel(Parcel&&) noexcept = default;
  Parcel& operator=(Parcel&&) = delete;
  ~Parcel();

  [[nodiscard]] std::size_t size() const { return size_; }

  // Each of these empties it.
  Async<Result<>> deliver(Descriptor& socket);
  Result<std::string> unpack();

 private:
  Parcel(UniqueFd pipe, std::size_t size);

  UniqueFd pipe_;
  std::size_t size_;
};

}  // namespace berth::async
