#include "base/stepwise.hpp"

#include <linux/openat2.h>

#include <climits>

#include "base/files.hpp"
#include "support/temp_folder.hpp"

namespace berth::test {
namespace {

// The inode that was opened, or the errno, negated.
std::int64_t outcome_of(int fd) {
  if (fd < 0) return -errno;
  struct stat status{};
  EXPECT_EQ(::fstat(fd, &status), 0);
  return static_cast<std::int64_t>(status.st_ino);
}

TEST(Stepwise, AnswersAsTheKernelDoes) {
  TempFolder folder;
  must(make_directories(folder.fd(), "top/a/b"));
  folder.write("top/a/file", "");
  folder.write("outside", "");
  folder.symlink("top/deep", "a/b");
  folder.symlink("top/a/back", "../deep/");
  folder.symlink("top/a/out", "../..");
  folder.symlink("top/to-file", "a/file");
  folder.symlink("top/absolute", folder.path("top/a"));
  folder.symlink("top/dangling", "nothing");
  folder.symlink("top/loop", "loop");
  const auto top = must(open_directory(folder.fd(), "top"));

  std::vector<std::string> paths{"", "/", folder.path("top/a"), folder.path("top/deep"),
                                 std::string(PATH_MAX, '/')};
  for (const std::string first : {".", "..", "a", "a/back", "a/out", "a/file", "deep", "to-file",
                                  "absolute", "dangling", "loop", "nothing"}) {
    for (const char* rest : {"", "/", "//.", "/..", "/../..", "/../file", "/b", "/outside"})
      paths.push_back(first + rest);
  }
  for (const std::string& path : paths) {
    for (const int flags : {O_RDONLY, O_RDONLY | O_NOFOLLOW, O_PATH, O_PATH | O_DIRECTORY,
                            O_PATH | O_DIRECTORY | O_NOFOLLOW}) {
      for (const int resolve : {0, RESOLVE_BENEATH, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS,
                                RESOLVE_NO_SYMLINKS, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS}) {
        const auto kernels = open_resolved(top.get(), path, flags, resolve);
        const auto expected = outcome_of(kernels ? kernels->get() : -1);
        EXPECT_EQ(outcome_of(open_stepwise(top.get(), path, flags, resolve).get()), expected)
            << path << ", flags " << flags << ", resolve " << resolve;
      }
    }
  }
}

TEST(Stepwise, RefusesWhatItCannotPromise) {
  const TempFolder folder;
  const auto outcome = [&](int flags, int resolve) {
    return outcome_of(open_stepwise(folder.fd(), ".", flags, resolve).get());
  };
  EXPECT_GT(outcome(O_PATH, RESOLVE_BENEATH), 0);
  for (const int resolve :
       {RESOLVE_IN_ROOT, RESOLVE_NO_MAGICLINKS, RESOLVE_BENEATH | RESOLVE_NO_XDEV}) {
    EXPECT_EQ(outcome(O_PATH, resolve), -ENOSYS);
  }
  EXPECT_EQ(outcome(O_WRONLY | O_CREAT, RESOLVE_BENEATH), -ENOSYS);
}

}  // namespace
}  // namespace berth::test
