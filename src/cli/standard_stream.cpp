#include "cli/standard_stream.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/files.hpp"

namespace berth::cli {
namespace {

constexpr std::size_t default_pipe_size = 64 * kib;

}  // namespace

Async<Result<std::size_t>> StandardStream::read_some(std::span<char> buffer) {
  const auto read = [&] { return berth::read_some(fd_, buffer); };
  if (way() == Way::direct) co_return read();
  if (way() == Way::thread) co_return co_await async::offload(async::Lane::input, read);
  const std::size_t count = (co_await pipe_->read_some(buffer)).value_or(0);
  note_traffic(count);
  co_return count;
}

Async<Result<>> StandardStream::write(std::string_view bytes) {
  const auto write = [&] { return write_all(fd_, bytes); };
  if (way() == Way::direct) co_return write();
  if (way() == Way::thread) co_return co_await async::offload(async::Lane::output, write);
  note_traffic(bytes.size());
  co_return co_await pipe_->write(bytes);
}

StandardStream::Way StandardStream::way() {
  if (way_ == Way::unknown) way_ = choose_way();
  return way_;
}

StandardStream::Way StandardStream::choose_way() {
  struct stat status{};
  if (::fstat(fd_, &status) != 0 || S_ISREG(status.st_mode)) return Way::direct;
  if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)) return Way::direct;  // /dev/null
  if (!S_ISFIFO(status.st_mode)) return Way::thread;

  // This is refused for another user's pipe, as under sudo.
  const int access = ::fcntl(fd_, F_GETFL) & O_ACCMODE;
  auto reopened = open_at(AT_FDCWD, path_of(fd_), access | O_NONBLOCK);
  if (!reopened) return Way::thread;
  pipe_.emplace(std::move(*reopened));
  return Way::own_pipe;
}

// A pipe that carries bulk data gets a larger buffer, so that its two ends wake each other less.
void StandardStream::note_traffic(std::size_t bytes) {
  if (bytes < default_pipe_size || std::exchange(widened_, true)) return;
  widen_pipe(fd_);
}

}  // namespace berth::cli
