#include "base/files.hpp"

#include <dirent.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <set>

#include "base/text.hpp"
#include "probe/probe.hpp"

namespace berth::probe {
namespace {

constexpr std::uint64_t most_folders_in_a_place = 20'000;
constexpr std::size_t most_sightings = 64;

int try_writing_in(const std::string& folder) {
  // A file with no name cannot be left behind.
  if (UniqueFd(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600))) return 0;
  if (errno != EOPNOTSUPP) return errno;
  const std::string path = format("{}/{}", folder, staging_name());
  if (!UniqueFd(::open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600))) return errno;
  ::unlink(path.c_str());
  return 0;
}

bool describes_the_kernel(int folder) {
  constexpr std::array kinds{PROC_SUPER_MAGIC, SYSFS_MAGIC, CGROUP_SUPER_MAGIC,
                             CGROUP2_SUPER_MAGIC};
  struct statfs system{};
  return ::fstatfs(folder, &system) == 0 && std::ranges::count(kinds, system.f_type) > 0;
}

std::vector<std::string> mount_points() {
  std::vector<std::string> found;
  const std::unique_ptr<FILE, decltype(&::endmntent)> table(::setmntent("/proc/self/mounts", "re"),
                                                            ::endmntent);
  while (const mntent* mount = table ? ::getmntent(table.get()) : nullptr) {
    found.emplace_back(mount->mnt_dir);
  }
  // Inner ones first, so that each is searched within a bound of its own.
  std::ranges::sort(found, std::greater{});
  return found;
}

// A process in another mount namespace shows its files through these.
std::vector<std::string> roots_of_processes() {
  std::vector<std::string> found;
  const auto proc = open_directory(AT_FDCWD, "/proc");
  if (!proc) return found;
  ignore(for_each_name(proc->get(), [&](std::string_view name) {
    if (parse_number<pid_t>(name)) found.push_back(format("/proc/{}/root", name));
  }));
  return found;
}

class Searcher {
 public:
  explicit Searcher(Words name_prefixes) : name_prefixes_(name_prefixes) {}

  // Breadth first, since the bound may cut it short.
  void look_in(const std::string& place) {
    struct stat status{};
    if (::stat(place.c_str(), &status) != 0) return;
    if (!S_ISDIR(status.st_mode)) {
      note(place, status);
      return;
    }
    const std::uint64_t bound = found_.folders + most_folders_in_a_place;
    std::deque<std::string> waiting{place};
    for (; !waiting.empty() && found_.folders < bound; waiting.pop_front()) {
      read_folder(waiting.front(), waiting);
    }
  }

  [[nodiscard]] bool has_found_a_file() const { return !found_.files.empty(); }
  Search finish() { return std::move(found_); }

 private:
  [[nodiscard]] bool is_wanted(std::string_view name) const {
    return std::ranges::any_of(name_prefixes_,
                               [&](const auto& prefix) { return name.starts_with(prefix); });
  }

  bool is_new(const struct stat& status) {
    return seen_.emplace(status.st_dev, status.st_ino).second;
  }

  void note(const std::string& path, const struct stat& status) {
    const bool is_socket = S_ISSOCK(status.st_mode);
    if (!is_socket && !S_ISREG(status.st_mode)) return;
    auto& list = is_socket ? found_.sockets : found_.files;
    if (list.size() < most_sightings && is_new(status))
      list.push_back({path, status.st_ino, status.st_dev});
  }

  void read_folder(const std::string& path, std::deque<std::string>& waiting) {
    const std::unique_ptr<DIR, decltype(&::closedir)> folder(::opendir(path.c_str()), ::closedir);
    if (!folder) return;
    const int fd = ::dirfd(folder.get());
    struct stat status{};
    if (::fstat(fd, &status) != 0 || !is_new(status) || describes_the_kernel(fd)) return;
    ++found_.folders;
    while (const dirent* entry = ::readdir(folder.get())) {
      const std::string_view name = entry->d_name;
      const bool is_plain = entry->d_type == DT_REG || entry->d_type == DT_LNK;
      if (name == "." || name == ".." || (is_plain && !is_wanted(name))) continue;
      if (::fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
      std::string child = format("{}/{}", path == "/" ? "" : path, name);
      if (S_ISDIR(status.st_mode)) {
        waiting.push_back(std::move(child));
      } else if (S_ISSOCK(status.st_mode) || is_wanted(name)) {
        note(child, status);
      }
    }
  }

  Words name_prefixes_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  Search found_;
};

}  // namespace

std::vector<Write> try_writing(Words folders) {
  std::vector<Write> writes;
  for (const std::string& folder : folders) writes.push_back({folder, try_writing_in(folder)});
  return writes;
}

Search search(Words name_prefixes, Words places) {
  Searcher searcher(name_prefixes);
  for (const std::string& place : places) searcher.look_in(place);
  if (searcher.has_found_a_file()) return searcher.finish();
  for (const std::string& place : mount_points()) searcher.look_in(place);
  searcher.look_in("/");
  for (const std::string& place : roots_of_processes()) searcher.look_in(place);
  return searcher.finish();
}

Result<> make_socket_file(const std::string& path) {
  TRY(check(::mknod(path.c_str(), S_IFSOCK | 0600, 0), "make the socket {}", quote(path)));
  return {};
}

}  // namespace berth::probe
