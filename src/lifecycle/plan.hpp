#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "base/error.hpp"

namespace berth::lifecycle {

// A coroutine with no executor, clock or I/O. It lets a state machine be written as the sequence
// that it is: it suspends to ask for a step, and whoever took that step resumes it.
class [[nodiscard]] Plan {
 public:
  struct Promise;
  using promise_type = Promise;
  using Handle = std::coroutine_handle<Promise>;

  struct ReturnToCaller : std::suspend_always {
    static std::coroutine_handle<> await_suspend(Handle ended) noexcept {
      return ended.promise().caller;
    }
  };

  struct Promise {
    Plan get_return_object() { return Plan(Handle::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static ReturnToCaller final_suspend() noexcept { return {}; }
    void return_value(Result<> value) { result = std::move(value); }
    static void unhandled_exception() { std::terminate(); }

    Result<> result;
    std::coroutine_handle<> caller = std::noop_coroutine();
  };

  Plan(Plan&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Plan& operator=(Plan&&) = delete;
  ~Plan() {
    if (handle_) handle_.destroy();
  }

  // For the outermost plan.
  [[nodiscard]] std::coroutine_handle<> beginning() const { return handle_; }
  [[nodiscard]] bool has_ended() const { return handle_.done(); }

  // For one plan to await another.
  static bool await_ready() { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  Result<> await_resume() { return std::move(handle_.promise().result); }

 private:
  explicit Plan(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace berth::lifecycle
