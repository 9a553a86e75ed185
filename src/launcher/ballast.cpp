#include "launcher/ballast.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"

namespace berth::launcher {
namespace {

constexpr const char* blocks_file = "ballast";
constexpr Fill room_to_start{.bytes = 256 * kib, .inodes = 16};
constexpr std::uint64_t spare_inodes = 64;

std::uint64_t excess(std::uint64_t value, std::uint64_t over) {
  return value - std::min(value, over);
}

Result<struct statvfs> status_of(int root) {
  struct statvfs status{};
  TRY(check(::fstatvfs(root, &status), "inspect the sandbox's disk"));
  return status;
}

Result<> hold_inodes(int root) {
  const auto name = [](std::uint64_t number) { return format("ballast.{}", number); };
  std::uint64_t held = 0;
  while (exists(root, name(held))) ++held;
  const std::uint64_t wanted =
      std::min(spare_inodes, excess(held + TRY(status_of(root)).f_ffree, room_to_start.inodes));
  for (; held > wanted; --held) TRY(remove_tree(root, name(held - 1)));
  for (; held < wanted; ++held) TRY(write_file(root, name(held), "", 0));
  return {};
}

Result<> hold_blocks(int root, std::uint64_t limit) {
  const auto ballast = TRY(open_at(root, blocks_file, O_WRONLY | O_CREAT, 0));
  const off_t held = TRY(check(::lseek(ballast.get(), 0, SEEK_END), "inspect the ballast"));
  const struct statvfs status = TRY(status_of(root));
  const std::uint64_t room = std::max(excess(limit, TRY(fill_of(root)).bytes), room_to_start.bytes);
  const auto wanted = static_cast<off_t>(excess(held + (status.f_bavail * status.f_frsize), room));
  TRY(check(
      wanted > held ? ::fallocate(ballast.get(), 0, 0, wanted) : ::ftruncate(ballast.get(), wanted),
      "set the disk limit"));
  return {};
}

}  // namespace

Result<Fill> fill_of(int root) {
  const struct statvfs status = TRY(status_of(root));
  struct stat ballast{};
  ::fstatat(root, blocks_file, &ballast, 0);
  return Fill{excess((status.f_blocks - status.f_bfree) * status.f_frsize, ballast.st_blocks * 512),
              status.f_files - status.f_ffree};
}

Result<> set_limit(int root, std::uint64_t bytes) {
  TRY(hold_blocks(root, bytes));
  return hold_inodes(root);
}

}  // namespace berth::launcher
