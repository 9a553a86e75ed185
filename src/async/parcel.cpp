#include "async/parcel.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/text.hpp"

namespace berth::async {
namespace {

std::size_t parcels_held = 0;

}  // namespace

Parcel::Parcel(UniqueFd pipe, std::size_t size) : pipe_(std::move(pipe)), size_(size) {
  ++parcels_held;
}

Parcel::~Parcel() {
  if (pipe_) --parcels_held;
}

std::optional<Parcel> Parcel::take_from(int socket, std::size_t most) {
  if (most < least_size || parcels_held == most_at_once) return std::nullopt;
  const std::size_t wanted = std::min(most, bytes_waiting(socket));
  if (wanted < least_size) return std::nullopt;
  auto pipe = make_pipe();
  if (!pipe || !widen_pipe(pipe->write.get())) return std::nullopt;
  const ssize_t count =
      ::splice(socket, nullptr, pipe->write.get(), nullptr, wanted, SPLICE_F_NONBLOCK);
  if (count <= 0) return std::nullopt;
  return Parcel(std::move(pipe->read), count);
}

Async<Result<>> Parcel::deliver(Descriptor& socket) {
  while (size_ > 0) {
    const ssize_t count =
        ::splice(pipe_.get(), nullptr, socket.get(), nullptr, size_, SPLICE_F_NONBLOCK);
    if (count > 0) {
      size_ -= count;
    } else if (count < 0 && errno == EAGAIN) {
      CO_TRY(co_await socket.wait_writable());
    } else {
      co_return fail(Errc::disconnected, "the connection was lost");
    }
  }
  co_return Result<>{};
}

Result<std::string> Parcel::unpack() {
  std::string bytes;
  resize_unfilled(bytes, size_);
  // A pipe gives all that it holds to one read.
  size_ -= TRY(read_some(pipe_.get(), bytes));
  return bytes;
}

}  // namespace berth::async
