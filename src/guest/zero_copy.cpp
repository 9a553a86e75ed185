#include "guest/zero_copy.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace berth::guest {

WaitingBytes::~WaitingBytes() {
  std::string unwanted;
  append_to(unwanted);
}

void WaitingBytes::splice_into(int pipe) {
  while (size_ > 0) {
    const ssize_t count = ::splice(socket_, nullptr, pipe, nullptr, size_, SPLICE_F_NONBLOCK);
    if (count <= 0) return;
    size_ -= count;
  }
}

std::string WaitingBytes::splice_onto(int socket, const Pipe& conduit) {
  std::size_t held = 0;
  while (size_ > 0 && held == 0) {
    const std::size_t before = size_;
    splice_into(conduit.write.get());
    held = before - size_;
    if (held == 0) break;
    held -= std::max<ssize_t>(
        ::splice(conduit.read.get(), nullptr, socket, nullptr, held, SPLICE_F_NONBLOCK), 0);
  }
  std::string rest;
  WaitingBytes(conduit.read.get(), held).append_to(rest);
  append_to(rest);
  return rest;
}

void WaitingBytes::append_to(std::string& bytes) {
  resize_unfilled(bytes, bytes.size() + size_);
  while (size_ > 0) {
    const ssize_t count = ::read(socket_, &bytes[bytes.size() - size_], size_);
    if (count <= 0) break;
    size_ -= count;
  }
  bytes.resize(bytes.size() - std::exchange(size_, 0));
}

std::size_t PageLender::lend(int socket, std::string_view bytes) {
  if (!conduit_.write) {
    conduit_ = make_pipe().value_or(Pipe{});
    widen_pipe(conduit_.write.get());
  }
  std::size_t total = 0;
  while (total < bytes.size()) {
    const iovec pages{const_cast<char*>(&bytes[total]), bytes.size() - total};
    const ssize_t held = ::vmsplice(conduit_.write.get(), &pages, 1, SPLICE_F_NONBLOCK);
    if (held <= 0) break;
    const ssize_t sent =
        ::splice(conduit_.read.get(), nullptr, socket, nullptr, held, SPLICE_F_NONBLOCK);
    if (sent > 0) total += sent;
    if (sent == held) continue;
    conduit_ = {};
    break;
  }
  return total;
}

}  // namespace berth::guest
