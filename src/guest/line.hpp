#pragma once

#include <functional>
#include <string>

#include "base/fd.hpp"
#include "guest/poll_set.hpp"
#include "wire/line.hpp"

namespace berth::guest {

// Stands in for a listening socket where the guest has only a line: each connection that is opened
// on it is relayed to a socket of its own.
class Line {
 public:
  // A port is hung up while the broker is away, and then comes back.
  Line(int input, int output, bool is_port, std::function<void(UniqueFd)> on_open);

  void watch(PollSet& set);

 private:
  void read_line();
  void write_line();
  void read_socket();
  void write_socket();
  void open(std::string_view id);
  void close();
  void check_port();

  int input_;  // Negative once it has ended.
  int output_;
  UniqueFd port_changes_;  // Edge-triggered, since a port that is hung up is always ready.
  bool is_hung_up_ = false;
  std::function<void(UniqueFd)> on_open_;
  wire::LineReader reader_;
  std::string id_;
  UniqueFd socket_;

  // Neither side is read while the other has bytes to take, which keeps these small.
  std::string for_line_;
  std::string for_socket_;
  std::string scratch_;
};

}  // namespace berth::guest
