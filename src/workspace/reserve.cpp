#include "workspace/reserve.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include "base/files.hpp"

namespace berth::workspace {
namespace {

constexpr std::size_t reserve_size = 16 * mib;
constexpr std::size_t room_to_start = mib;

std::uint64_t free_bytes(int file) {
  struct statvfs disk{};
  if (::fstatvfs(file, &disk) != 0) return 0;
  return disk.f_bavail * disk.f_frsize;
}

}  // namespace

Reserve Reserve::open(std::string path) {
  Reserve reserve;
  reserve.path_ = std::move(path);
  // Whether the disk is full is tried, since file systems count what is free in different ways.
  const auto trial =
      open_at(AT_FDCWD, split_path(reserve.path_).parent, O_WRONLY | O_TMPFILE, 0600);
  const bool is_full = trial
                           ? ::fallocate(trial->get(), 0, 0, room_to_start) != 0 && errno == ENOSPC
                           : trial.error().code == Errc::no_space;
  if (is_full) ignore(reserve.give_up());
  reserve.refill();
  return reserve;
}

// Synced, because a journalling file system hands out freed blocks only after its next commit.
bool Reserve::give_up() const {
  const auto file = open_at(AT_FDCWD, path_, O_WRONLY | O_TRUNC);
  return file && ::fsync(file->get()) == 0;
}

void Reserve::refill() const {
  const auto file = open_at(AT_FDCWD, path_, O_WRONLY | O_CREAT, 0600);
  if (!file || free_bytes(file->get()) < 2 * reserve_size) return;
  ::fallocate(file->get(), 0, 0, reserve_size);
}

}  // namespace berth::workspace
