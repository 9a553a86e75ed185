#include "async/async.hpp"

#include <array>
#include <future>
#include <memory>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/log.hpp"

namespace berth::async {
namespace {

namespace asio = boost::asio;

// The pools, like the loop, are never destroyed: at exit a thread may be blocked in a read.
asio::thread_pool& pool_of(Lane lane) {
  static constexpr std::array<std::size_t, 7> threads{1, 8, 16, 16, 16, 1, 1};  // Ordered as Lane.
  static std::array<asio::thread_pool*, threads.size()> pools{};
  auto& pool = pools.at(std::to_underlying(lane));
  if (pool == nullptr) pool = new asio::thread_pool(threads.at(std::to_underlying(lane)));
  return *pool;
}

void report(const std::exception_ptr& exception) {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    log::error("unhandled_exception", {{"what", error.what()}});
  }
}

Async<> handle_signals(std::unique_ptr<asio::signal_set> signals, std::function<void()> handler) {
  for (;;) {
    co_await signals->async_wait(asio::use_awaitable);
    handler();
  }
}

}  // namespace

asio::io_context& loop() {
  static auto* const context = new asio::io_context(1);
  return *context;
}

void run(Async<> main) {
  asio::co_spawn(loop(), std::move(main), [](const std::exception_ptr& exception) {
    loop().stop();
    if (exception) std::rethrow_exception(exception);
  });
  loop().restart();
  loop().run();
}

void spawn(Async<> task) {
  asio::post(loop(), [task = std::move(task)]() mutable {
    asio::co_spawn(loop(), std::move(task), report);
  });
}

Async<> sleep(Milliseconds duration) {
  asio::steady_timer timer(loop(), duration);
  co_await timer.async_wait(asio::use_awaitable);
}

Async<> run_on(Lane lane, std::function<void()> job) {
  std::exception_ptr exception;
  const auto start = [&](auto resume) {
    asio::post(pool_of(lane), [&, resume = std::move(resume)]() mutable {
      try {
        job();
      } catch (...) {
        exception = std::current_exception();
      }
      asio::post(loop(), std::move(resume));
    });
  };
  co_await asio::async_initiate<const asio::use_awaitable_t<>&, void()>(start, asio::use_awaitable);
  if (exception) std::rethrow_exception(exception);
}

void run_on_loop(const std::function<Async<>()>& task) {
  const auto ended = std::make_shared<std::promise<void>>();
  auto future = ended->get_future();
  asio::post(loop(), [&task, ended] {
    asio::co_spawn(loop(), task(), [ended](const std::exception_ptr& exception) {
      exception ? ended->set_exception(exception) : ended->set_value();
    });
  });
  future.get();
}

void on_signal(int number, std::function<void()> handler) {
  spawn(handle_signals(std::make_unique<asio::signal_set>(loop(), number), std::move(handler)));
}

}  // namespace berth::async
