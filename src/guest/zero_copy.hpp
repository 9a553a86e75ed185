#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/fd.hpp"

// Bulk data passes between the broker's socket and a task's pipes by reference where it can, which
// saves the guest most of its work. Whatever cannot go that way is copied.
namespace berth::guest {

// The end of a frame's data, all of which is waiting in the socket. What is not taken is discarded.
class WaitingBytes {
 public:
  WaitingBytes() = default;
  WaitingBytes(int socket, std::size_t size) : socket_(socket), size_(size) {}
  WaitingBytes(const WaitingBytes&) = delete;
  WaitingBytes& operator=(const WaitingBytes&) = delete;
  ~WaitingBytes();

  [[nodiscard]] std::size_t size() const { return size_; }

  // Moves as much as the pipe has room for.
  void splice_into(int pipe);
  // Moves as much as the socket takes, by way of an empty pipe, and returns the rest.
  std::string splice_onto(int socket, const Pipe& conduit);
  void append_to(std::string& bytes);

 private:
  int socket_ = -1;
  std::size_t size_ = 0;
};

// Sends memory that must then stay as it is until the peer has read it.
class PageLender {
 public:
  // Returns how much the socket took.
  std::size_t lend(int socket, std::string_view bytes);

 private:
  Pipe conduit_;  // Empty between calls.
};

}  // namespace berth::guest
