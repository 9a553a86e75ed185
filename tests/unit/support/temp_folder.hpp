#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "base/random.hpp"
#include "support/results.hpp"

namespace berth::test {

// A new folder that is removed with all it holds. Names are relative to it; errors end the test.
class TempFolder {
 public:
  TempFolder() : path_(testing::TempDir() + "berth-test-" + random_hex(8)) {
    must(make_directory(AT_FDCWD, path_, 0700));
    fd_ = must(open_directory(AT_FDCWD, path_));
  }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { EXPECT_TRUE(succeeds(remove_tree(AT_FDCWD, path_))); }

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path(const std::string& name) const { return path_ + '/' + name; }

  // Makes missing parents, and ignores the umask.
  void write(const std::string& name, std::string_view content, mode_t mode = 0644) const {
    must(make_directories(fd(), split_path(name).parent));
    must(write_file(fd(), name, content));
    set_mode(name, mode);
  }

  void set_mode(const std::string& name, mode_t mode) const {
    must(check(::fchmodat(fd(), name.c_str(), mode, 0), "set the mode of {}", name));
  }

  void symlink(const std::string& name, const std::string& target) const {
    must(check(::symlinkat(target.c_str(), fd(), name.c_str()), "make the link {}", name));
  }

  [[nodiscard]] bool has(const std::string& name) const { return exists(fd(), name); }

  [[nodiscard]] std::string read(const std::string& name) const {
    return must(read_file(fd(), name, gib));
  }

  [[nodiscard]] std::vector<std::string> names(const std::string& folder = ".") const {
    return must(sorted_names(must(open_directory(fd(), folder)).get()));
  }

  // Of a symbolic link itself.
  [[nodiscard]] struct stat status(const std::string& name) const {
    struct stat found{};
    must(check(::fstatat(fd(), name.c_str(), &found, AT_SYMLINK_NOFOLLOW), "inspect {}", name));
    return found;
  }

  [[nodiscard]] mode_t mode(const std::string& name) const {
    return status(name).st_mode & ALLPERMS;
  }

 private:
  std::string path_;
  UniqueFd fd_;
};

}  // namespace berth::test
