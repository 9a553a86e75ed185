#pragma once

#include <functional>
#include <memory>
#include <string>

#include "async/async.hpp"
#include "async/parcel.hpp"
#include "base/fd.hpp"

namespace berth::async {

inline constexpr std::size_t small_piece = 16 * kib;
inline constexpr std::size_t large_piece = 512 * kib;

// Bytes in two directions that end separately, as on a TCP connection. One read, and one write or
// finish, may be under way at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // About `most` bytes at most, and none at the end.
  virtual Async<Result<std::string>> read(std::size_t most) = 0;
  virtual Async<Result<>> write(std::string bytes) = 0;
  virtual Async<Result<>> finish() = 0;

  // A read and a write for bulk, which spare a copy where the stream can. The read never waits.
  virtual std::optional<Parcel> take_parcel(std::size_t /*most*/) { return std::nullopt; }
  virtual Async<Result<>> forward(Parcel parcel);

  // Fails whatever is under way, in a way that the peer cannot take for the end.
  virtual void abort() = 0;

  // The largest piece that it wants written now.
  [[nodiscard]] virtual std::size_t appetite() const { return large_piece; }
};

using SharedStream = std::shared_ptr<Stream>;

SharedStream stream_of(UniqueFd socket);

// Reads `bytes` first.
SharedStream with_prefix(std::string bytes, SharedStream stream);

// Carries bytes both ways until both have ended. A failure on one side aborts the other.
Async<> join(SharedStream left, SharedStream right, std::function<void()> on_traffic = {});

// A socket that is joined to the stream, for code that needs a descriptor.
Result<UniqueFd> socket_for(SharedStream stream, std::function<void()> on_traffic = {});

}  // namespace berth::async
