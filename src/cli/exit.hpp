#pragma once

namespace berth::cli {

// How berth ends: with a code, or else by a signal.
struct Exit {
  int code = 0;
  int signal = 0;
};

inline constexpr Exit success{0};
inline constexpr Exit answer_is_no{1};
inline constexpr Exit usage_error{2};
inline constexpr Exit own_failure{125};

// A shell stops a loop when a command dies of SIGINT, but not when it exits with 130.
[[noreturn]] void die_of(int signal);

}  // namespace berth::cli
