#pragma once

#include <ostream>
#include <stdexcept>
#include <string_view>

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace berth {

inline void PrintTo(Errc code, std::ostream* stream) {  // NOLINT(readability-identifier-naming)
  *stream << name_of(code);
}

}  // namespace berth

namespace berth::test {

// The value of a step that a test only depends on. An error ends the test.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return detail::take_value(result);
}

template <typename T>
testing::AssertionResult succeeds(const Result<T>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result.error().message;
}

// Whether it failed with this code, and with `words` in the message.
template <typename T>
testing::AssertionResult fails(const Result<T>& result, Errc code, std::string_view words = "") {
  if (result) return testing::AssertionFailure() << "it succeeded";
  const Error& error = result.error();
  if (error.code == code && error.message.contains(words)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << name_of(error.code) << ": " << error.message;
}

}  // namespace berth::test
