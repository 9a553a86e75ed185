#pragma once

#include <string>

#include <fmt/core.h>

namespace berth {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, compiled once: distributions ship no static libfmt, and the guest is static.
template <typename... Arguments>
std::string format(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace berth
