#pragma once

#include <cstddef>
#include <functional>

#include "async/async.hpp"

namespace berth::async {

// Does `job` for each index below `count`, no more than `at_once` at a time, and waits for all.
Async<> for_each_index(std::size_t count, std::size_t at_once,
                       std::function<Async<>(std::size_t)> job);

}  // namespace berth::async
