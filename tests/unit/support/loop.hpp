#pragma once

#include <sys/socket.h>

#include <array>
#include <optional>
#include <utility>

#include "async/async.hpp"
#include "base/fd.hpp"
#include "support/results.hpp"

namespace berth::test {

// Runs the event loop until the coroutine has its value.
template <typename T>
T wait_for(Async<T> task) {
  std::optional<T> value;
  async::run([](Async<T> awaited, std::optional<T>& into) -> Async<> {
    into.emplace(co_await std::move(awaited));
  }(std::move(task), value));
  return std::move(value).value();
}

inline std::pair<UniqueFd, UniqueFd> stream_pair() {
  std::array<int, 2> ends{};
  must(check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make sockets"));
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

}  // namespace berth::test
