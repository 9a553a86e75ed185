#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace berth::launcher {

// A program's descriptors, and the command line that names them.
class Invocation {
 public:
  Invocation(std::vector<std::string> argv, std::vector<int> fds)
      : argv_(std::move(argv)), fds_(std::move(fds)) {}

  void add(const char* flag, std::string value);

  // Returns the number that the program will know it by.
  int keep(int fd);

  void pass(const char* flag, int fd) { add(flag, std::to_string(keep(fd))); }

  // A failure is sent to `reply`, which a success closes.
  [[noreturn]] void exec(int program, int reply);

 private:
  std::vector<std::string> argv_;
  std::vector<int> fds_;
};

// Sends a Reply with the error, and exits.
[[noreturn]] void give_up(int reply, const Error& error);

}  // namespace berth::launcher
