#include "async/crew.hpp"

#include <algorithm>

#include "async/event.hpp"
#include "base/defer.hpp"

namespace berth::async {

Async<> for_each_index(std::size_t count, std::size_t at_once,
                       std::function<Async<>(std::size_t)> job) {
  std::size_t next = 0;
  const std::size_t workers = std::min(count, at_once);
  std::size_t working = workers;
  Event one_ended;
  const auto work = [&]() -> Async<> {
    const Defer end([&] {
      --working;
      one_ended.notify();
    });
    while (next < count) co_await job(next++);
  };
  for (std::size_t worker = 0; worker < workers; ++worker) spawn(work());
  co_await one_ended.until([&] { return working == 0; });
}

}  // namespace berth::async
