#include "tree/settling.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <ctime>

#include "tree/access.hpp"

namespace berth::tree {
namespace {

// Where the kernel will not say whether there is a writer.
constexpr std::int64_t longest_write_ns = 2'000'000'000;

constexpr std::uint64_t second = 1'000'000'000;

}  // namespace

std::uint64_t nanoseconds(const timespec& time) {
  return (static_cast<std::uint64_t>(time.tv_sec) * second) + time.tv_nsec;
}

std::int64_t file_clock() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return static_cast<std::int64_t>(nanoseconds(now));
}

std::int64_t settles_at(const struct stat& status) {
  // A time with no fraction is from a file system that counts whole seconds, or pairs of them.
  const std::uint64_t tick = status.st_ctim.tv_nsec == 0 ? 2 * second : 1;
  return static_cast<std::int64_t>(nanoseconds(status.st_ctim) + tick);
}

Settling::Settling(int root, std::function<std::int64_t()> clock) : clock_(std::move(clock)) {
  struct statfs file_system{};
  ::fstatfs(root, &file_system);
  is_in_memory_ = file_system.f_type == TMPFS_MAGIC;
  is_overlay_ = file_system.f_type == OVERLAYFS_SUPER_MAGIC;
}

std::optional<std::int64_t> Settling::horizon_for(int file) {
  if (!is_possible()) return std::nullopt;

  // A writer that comes after the question leaves a time no earlier than this.
  const std::int64_t now = clock_();
  // An overlay does not count a mapping as a writer. Once its pages are clean, the next store
  // shows.
  if (is_overlay_ && !synced_at_) synced_at_ = ::syncfs(file) == 0 ? now : 0;
  const auto is_being_written = has_writer(file);
  if (is_being_written == true) return std::nullopt;
  return synced_at_.value_or(now) - (is_being_written ? 0 : longest_write_ns);
}

}  // namespace berth::tree
