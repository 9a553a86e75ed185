#include "guest/input_queue.hpp"

#include <termios.h>
#include <unistd.h>

#include <algorithm>

namespace berth::guest {
namespace {

constexpr std::size_t max_queued_bytes = 32 * mib;

Error input_closed() {
  return {Errc::input_closed,
          "the command's input is closed: it has ended or closed it, or was started without "
          "`openStdin`"};
}

// A terminal has no end to close. Its end-of-file character, twice in case a line is unfinished,
// does the same for a program that is reading it.
std::string end_of_file_keys(int terminal) {
  termios modes{};
  ::tcgetattr(terminal, &modes);
  return std::string(2, static_cast<char>(modes.c_cc[VEOF]));
}

}  // namespace

InputQueue::InputQueue(Link& link, UniqueFd destination, bool terminal,
                       std::function<void()> before_close)
    : link_(link),
      destination_(std::move(destination)),
      terminal_(terminal),
      before_close_(std::move(before_close)) {}

void InputQueue::push(wire::RequestId request, std::string bytes, WaitingBytes& more, bool close) {
  if (queued_bytes_ + bytes.size() + more.size() > max_queued_bytes) {
    link_.refuse(
        request,
        {Errc::busy,
         format("the command is not reading its input, of which {} MiB may wait; try again later",
                max_queued_bytes / mib)});
    return;
  }
  accepted_ += bytes.size() + more.size();
  if (more.size() > 0 && pieces_.empty() && !terminal_) {
    if (!std::exchange(widened_, true)) widen_pipe(destination_.get());
    bytes.erase(0, std::max<ssize_t>(0, ::write(destination_.get(), bytes.data(), bytes.size())));
    if (bytes.empty()) more.splice_into(destination_.get());
  }
  more.append_to(bytes);
  if (close && terminal_) bytes += end_of_file_keys(destination_.get());
  queued_bytes_ += bytes.size();
  pieces_.push_back({request, std::move(bytes), close && !terminal_});
  if (pieces_.size() == 1) pump();
}

void InputQueue::repeat(wire::RequestId request) {
  if (request <= last_delivered_) {
    link_.reply(request, wire::Done{});
  } else if (std::ranges::count(pieces_, request, &Piece::request) == 0) {
    link_.refuse(request, input_closed());
  }
}

void InputQueue::watch(PollSet& set) {
  if (!pieces_.empty()) set.watch(destination_.get(), POLLOUT, [this] { pump(); });
}

void InputQueue::pump() {
  while (!pieces_.empty()) {
    const Piece& piece = pieces_.front();
    while (written_ < piece.bytes.size()) {
      const ssize_t count =
          ::write(destination_.get(), &piece.bytes[written_], piece.bytes.size() - written_);
      if (count >= 0) {
        written_ += count;
      } else if (errno != EAGAIN) {
        abandon();
        return;
      } else if (std::exchange(widened_, true)) {
        return;
      } else {
        widen_pipe(destination_.get());
      }
    }
    if (piece.close && destination_) {
      before_close_();
      destination_.reset();
    }
    last_delivered_ = piece.request;
    link_.reply(piece.request, wire::Done{});
    queued_bytes_ -= std::exchange(written_, 0);
    pieces_.pop_front();
  }
}

void InputQueue::abandon() {
  destination_.reset();
  for (const Piece& piece : std::exchange(pieces_, {})) link_.refuse(piece.request, input_closed());
  written_ = queued_bytes_ = 0;
}

void InputQueue::forget_requests() {
  for (Piece& piece : pieces_) piece.request = 0;
  last_delivered_ = 0;
}

}  // namespace berth::guest
