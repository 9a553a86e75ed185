#include "broker/builds/build.hpp"

#include <unistd.h>

#include "base/files.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t kept_tail_bytes = 64 * kib;
constexpr std::size_t read_size = 256 * kib;

Result<> append_to_log(const std::string& folder, std::string_view text) {
  TRY(make_directories(AT_FDCWD, folder, 0700));
  return write_all(
      TRY(open_at(AT_FDCWD, folder + "/log", O_WRONLY | O_CREAT | O_APPEND, 0600)).get(), text);
}

}  // namespace

void Build::note_change() {
  ++revision;
  changed.notify();
}

// A log that cannot be written is no reason to fail the build.
Async<> Build::append(std::string_view text) {
  ignore(
      co_await async::offload(async::Lane::blocking, [&] { return append_to_log(folder_, text); }));
  note_change();
}

Async<> Build::log(std::string_view text) {
  if (text.empty()) co_return;
  is_mid_line_ = !text.ends_with('\n');
  const bool was_full = logged_ >= max_log_bytes;
  logged_ += text.size();
  if (!was_full) co_await append(text);
  if (!was_full && logged_ >= max_log_bytes) {
    co_await append("\nberth: the log is full; its last lines follow when the build ends\n");
  }
  if (was_full) tail_ += text;
  if (tail_.size() > 2 * kept_tail_bytes) tail_.erase(0, tail_.size() - kept_tail_bytes);
}

Async<> Build::say(std::string_view sentence) {
  co_await log(format("{}berth: {}\n", is_mid_line_ ? "\n" : "", sentence));
}

Async<> Build::close_log() {
  if (!tail_.empty()) co_await append(std::exchange(tail_, {}));
}

Async<Result<std::string>> Build::read_log(std::uint64_t offset) const {
  co_return co_await async::offload(async::Lane::blocking, [&]() -> Result<std::string> {
    if (!exists(AT_FDCWD, folder_ + "/log")) return "";
    const auto file = TRY(open_at(AT_FDCWD, folder_ + "/log", O_RDONLY));
    std::string bytes(read_size, '\0');
    bytes.resize(
        TRY(check(::pread(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)),
                  "read the build's log")));
    return bytes;
  });
}

Async<Result<>> Build::enter(std::string phase, std::string_view sentence) {
  if (why_aborted_) co_return Failure(*why_aborted_);
  record.phase = std::move(phase);
  co_await say(sentence);
  co_return Result<>{};
}

void Build::abort(Error reason) {
  if (why_aborted_ || is_over()) return;
  why_aborted_ = std::move(reason);
  for (const auto& interrupt : to_interrupt_) interrupt();
  note_change();
}

std::shared_ptr<void> Build::on_abort(std::function<void()> interrupt) {
  if (why_aborted_) interrupt();
  const auto place = to_interrupt_.insert(to_interrupt_.end(), std::move(interrupt));
  return {nullptr, [this, place](void* /*nothing*/) { to_interrupt_.erase(place); }};
}

}  // namespace berth::broker
