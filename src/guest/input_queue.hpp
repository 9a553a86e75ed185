#pragma once

#include <deque>
#include <functional>
#include <string>

#include "base/fd.hpp"
#include "guest/link.hpp"

namespace berth::guest {

// Input on its way to a task. Each piece is acknowledged when the task has been handed all of it,
// which is what slows the broker to the task's pace.
class InputQueue {
 public:
  // `before_close` runs when the broker has ended the input and all of it has been handed over.
  InputQueue(Link& link, UniqueFd destination, bool terminal, std::function<void()> before_close);

  void push(wire::RequestId request, std::string bytes, WaitingBytes& more, bool close);

  // Answers a Write that was received before, without writing it again.
  void repeat(wire::RequestId request);

  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }

  void watch(PollSet& set);

  // Fails what is queued, and all that comes later.
  void abandon();

  // The broker that sent the queued pieces is gone, and another may reuse its request ids.
  void forget_requests();

 private:
  struct Piece {
    wire::RequestId request = 0;
    std::string bytes;
    bool close = false;
  };

  void pump();

  Link& link_;
  UniqueFd destination_;
  bool terminal_;
  std::function<void()> before_close_;
  std::deque<Piece> pieces_;
  std::size_t written_ = 0;  // Of the first piece.
  std::size_t queued_bytes_ = 0;
  std::uint64_t accepted_ = 0;
  wire::RequestId last_delivered_ = 0;
  bool widened_ = false;
};

}  // namespace berth::guest
