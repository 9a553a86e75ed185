#pragma once

namespace berth::cli {

struct TerminalSize {
  int rows = 24;
  int cols = 80;

  bool operator==(const TerminalSize&) const = default;
};

// Of the first standard stream that has one.
TerminalSize terminal_size();

// While this lives, a terminal on standard input passes every key on as it is. The old mode comes
// back even if berth crashes.
class RawMode {
 public:
  RawMode();
  RawMode(const RawMode&) = delete;
  RawMode& operator=(const RawMode&) = delete;
  ~RawMode();

 private:
  bool entered_ = false;
};

}  // namespace berth::cli
