#pragma once

#include <cerrno>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

#include "base/format.hpp"

namespace berth {

// What callers branch on. The numbers travel between broker and guest, and the names are the
// API's error codes, so this list only grows, at the end.
enum class Errc : std::uint8_t {
  internal,
  invalid_request,
  unauthorized,
  forbidden,
  not_found,
  method_not_allowed,
  conflict,
  too_large,
  unsupported,
  busy,
  timeout,
  unavailable,
  disconnected,
  protocol_error,
  machine_lost,
  sandbox_not_found,
  process_not_found,
  image_not_found,
  file_not_found,
  permission_denied,
  already_exists,
  is_a_directory,
  not_a_directory,
  directory_not_empty,
  no_space,
  range_not_satisfiable,
  input_closed,
  workspace_not_found,
  workspace_in_use,
  quota_exceeded,
  damaged,
  hook_failed,
  build_failed,
  not_built,
  prebuilds_paused,
};

std::string_view name_of(Errc code);

struct Error {
  Errc code = Errc::internal;
  std::string message;  // For people: what failed, why, and what to do about it.
};

template <typename T = void>
using Result = std::expected<T, Error>;
using Failure = std::unexpected<Error>;

template <typename... Arguments>
Failure fail(Errc code, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return Failure(Error{code, format_erased(pattern, fmt::make_format_args(arguments...))});
}

// "cannot <action>: <the system's reason>", in the category that suits `error_number`.
Failure fail_system(int error_number, std::string_view action);

// The same for the call that just set errno.
template <typename... Arguments>
Failure fail_errno(fmt::format_string<Arguments...> action, Arguments&&... arguments) {
  const int error_number = errno;
  return fail_system(error_number, format_erased(action, fmt::make_format_args(arguments...)));
}

// Passes on a system call's value, or fails if it is negative.
template <typename Value, typename... Arguments>
Result<Value> check(Value value, fmt::format_string<Arguments...> action,
                    Arguments&&... arguments) {
  if (value < 0) return fail_errno(action, std::forward<Arguments>(arguments)...);
  return value;
}

// Marks a result that is dropped on purpose.
template <typename T>
void ignore(const T& /*result*/) {}

namespace detail {
template <typename T>
T take_value(Result<T>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}
}  // namespace detail

}  // namespace berth

#define BERTH_TRY_AS(outcome, leave, ...)                             \
  ({                                                                  \
    auto outcome = (__VA_ARGS__);                                     \
    if (!outcome) leave ::berth::Failure(std::move(outcome).error()); \
    ::berth::detail::take_value(outcome);                             \
  })
#define BERTH_JOIN_TOKENS(left, right) left##right
#define BERTH_JOIN(left, right) BERTH_JOIN_TOKENS(left, right)

// The value of a Result, or an early return of its error. CO_TRY is for coroutines.
#define TRY(...) BERTH_TRY_AS(BERTH_JOIN(outcome_, __COUNTER__), return, __VA_ARGS__)
#define CO_TRY(...) BERTH_TRY_AS(BERTH_JOIN(outcome_, __COUNTER__), co_return, __VA_ARGS__)
