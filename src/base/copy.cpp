#include "base/copy.hpp"

#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>

namespace berth {
namespace {

Result<> copy_between_file_systems(int source, int copy, off_t from, off_t end) {
  TRY(check(::lseek(copy, from, SEEK_SET), "copy a file"));
  while (from < end) {
    if (TRY(check(::sendfile(copy, source, &from, end - from), "copy a file")) == 0) break;
  }
  return {};
}

Result<> copy_range(int source, int copy, off_t from, off_t end) {
  for (off_t to = from; from < end;) {
    const ssize_t copied = ::copy_file_range(source, &from, copy, &to, end - from, 0);
    if (copied < 0 && errno == EXDEV) return copy_between_file_systems(source, copy, from, end);
    if (TRY(check(copied, "copy a file")) == 0) break;  // It has shrunk.
  }
  return {};
}

}  // namespace

Result<> copy_data(int source, const struct stat& status, int copy) {
  if (status.st_blocks * 512 >= status.st_size) return copy_range(source, copy, 0, status.st_size);
  for (off_t at = 0; (at = ::lseek(source, at, SEEK_DATA)) >= 0 && at < status.st_size;) {
    const off_t hole = TRY(check(::lseek(source, at, SEEK_HOLE), "find a file's holes"));
    TRY(copy_range(source, copy, std::exchange(at, hole), std::min(hole, status.st_size)));
  }
  TRY(check(::ftruncate(copy, status.st_size), "size a copy"));
  return {};
}

}  // namespace berth
