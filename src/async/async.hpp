#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <boost/asio/awaitable.hpp>

#include "base/error.hpp"
#include "base/units.hpp"

namespace boost::asio {
class io_context;
}

namespace berth {

template <typename T = void>
using Async = boost::asio::awaitable<T>;

// A process has one event loop, on one thread, so coroutines share state without locks. They may
// take references as arguments if awaited at once; one given to `spawn` must own what it uses.
namespace async {

boost::asio::io_context& loop();

// Runs the loop until `main` returns.
void run(Async<> main);

// Starts a coroutine that nobody awaits, on the loop's next turn.
void spawn(Async<> task);

Async<> sleep(Milliseconds duration);

// Threads for work that blocks. Separate lanes keep one kind from waiting behind another.
enum class Lane : std::uint8_t {
  database,  // One thread, so jobs run in the order given.
  blocking,
  sync,      // Trees on their way to and from guests.
  transfer,  // And to and from clients, which may be slow.
  lookup,    // Of names.
  input,     // The command line's standard streams.
  output,
};

Async<> run_on(Lane lane, std::function<void()> job);

// Runs `job` off the loop and resumes with its value.
template <typename Job>
Async<std::invoke_result_t<Job>> offload(Lane lane, Job job) {
  std::optional<std::invoke_result_t<Job>> value;
  co_await run_on(lane, [&] { value.emplace(job()); });
  co_return std::move(*value);
}

// The reverse of `run_on`, for an offloaded job: runs a coroutine on the loop, and blocks until it
// has ended.
void run_on_loop(const std::function<Async<>()>& task);

template <typename Task>
auto wait_for(Task task) {
  std::optional<typename std::invoke_result_t<Task>::value_type> value;
  run_on_loop([&]() -> Async<> { value.emplace(co_await task()); });
  return std::move(*value);
}

// Calls `handler` on the loop each time the signal arrives.
void on_signal(int number, std::function<void()> handler);

}  // namespace async
}  // namespace berth
