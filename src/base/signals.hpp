#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth {

// "SIGTERM"; "SIG40" for a signal that has no name.
std::string signal_name(int number);

// Accepts "SIGTERM", "term" and "15".
std::optional<int> parse_signal(std::string_view text);

// Gives every signal its default action and unblocks it, as a new program expects.
void reset_signals() noexcept;

}  // namespace berth
