#include "base/files.hpp"

#include <dirent.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <climits>

#include "base/random.hpp"
#include "base/stepwise.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::string_view staging_prefix = ".berth-";
constexpr std::size_t staging_bytes = 8;

// One folder on the way down through a tree that is being removed.
struct Level {
  std::string name;
  ino_t inode = 0;
  std::vector<std::string> remaining;
};

Result<UniqueFd> enter_for_removal(int parent, const std::string& name,
                                   std::vector<Level>& levels) {
  const auto handle = TRY(open_at(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW));
  struct stat status{};
  TRY(check(::fstat(handle.get(), &status), "inspect {}", quote(name)));
  if ((status.st_mode & S_IRWXU) != S_IRWXU) ::chmod(path_of(handle.get()).c_str(), S_IRWXU);
  auto folder = TRY(open_directory(handle.get(), "."));
  levels.push_back({name, status.st_ino, TRY(sorted_names(folder.get()))});
  return folder;
}

// Climbing by ".." needs one descriptor however deep the tree is. The inode shows that the folder
// was not moved meanwhile.
Result<UniqueFd> climb(int folder, const Level& expected) {
  auto parent = TRY(open_directory(folder, ".."));
  struct stat status{};
  if (::fstat(parent.get(), &status) != 0 || status.st_ino != expected.inode) {
    return fail(Errc::conflict, "{} changed while it was being removed; try again",
                quote(expected.name));
  }
  return parent;
}

// False if `name` is a folder.
Result<bool> remove_file(int dir, const std::string& name) {
  if (::unlinkat(dir, name.c_str(), 0) == 0 || errno == ENOENT) return true;
  if (errno == EISDIR) return false;
  return fail_errno("remove {}", quote(name));
}

}  // namespace

Result<UniqueFd> open_at(int dir, const std::string& path, int flags, mode_t mode) {
  const int fd = ::openat(dir, path.c_str(), flags | O_CLOEXEC, mode);
  if (fd < 0) return fail_errno("open {}", quote(path));
  return UniqueFd(fd);
}

Result<UniqueFd> open_directory(int dir, const std::string& path) {
  return open_at(dir, path, O_RDONLY | O_DIRECTORY);
}

Result<UniqueFd> open_resolved(int dir, const std::string& path, int flags, std::uint64_t resolve,
                               mode_t mode) {
  open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = mode, .resolve = resolve};
  long fd = -1;
  // The kernel answers EAGAIN when any rename on the machine raced with the lookup of a "..".
  for (int attempt = 0; attempt < 64; ++attempt) {
    fd = ::syscall(SYS_openat2, dir, path.c_str(), &how, sizeof how);
    if (fd >= 0) return UniqueFd(static_cast<int>(fd));
    if (errno != EAGAIN) break;
  }
  if (errno == ENOSYS) {
    if (UniqueFd opened = open_stepwise(dir, path, flags, resolve)) return opened;
  }
  return fail_errno("open {}", quote(path));
}

Result<std::string> read_file(int dir, const std::string& path, std::size_t limit) {
  const auto file = TRY(open_at(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail(Errc::invalid_request, "{} is not a regular file", quote(path));
  }
  auto content = read_all(file.get(), limit);
  if (!content) return fail(content.error().code, "{}: {}", quote(path), content.error().message);
  return content;
}

Result<> write_file(int dir, const std::string& path, std::string_view content, mode_t mode) {
  const auto file = TRY(open_at(dir, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode));
  if (!write_all(file.get(), content)) return fail_errno("write {}", quote(path));
  return {};
}

Result<> write_setting(int dir, const std::string& path, std::string_view value) {
  const auto file = TRY(open_at(dir, path, O_WRONLY));
  if (!write_all(file.get(), value)) return fail_errno("write {} to {}", quote(value), path);
  return {};
}

Result<std::string> read_link(int dir, const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = ::readlinkat(dir, path.c_str(), target.data(), target.size());
  if (length < 0) return fail_errno("read the link {}", quote(path));
  return std::string(target.data(), length);
}

bool exists(int dir, const std::string& path) {
  struct stat status{};
  return ::fstatat(dir, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

Result<> make_directory(int dir, const std::string& path, mode_t mode) {
  if (::mkdirat(dir, path.c_str(), mode) == 0) return {};
  const int error_number = errno;
  struct stat status{};
  if (::fstatat(dir, path.c_str(), &status, 0) == 0 && S_ISDIR(status.st_mode)) return {};
  return fail_system(error_number == EEXIST ? ENOTDIR : error_number,
                     "make the folder " + quote(path));
}

Result<> make_directories(int dir, const std::string& path, mode_t mode) {
  auto made = make_directory(dir, path, mode);
  if (made || made.error().code != Errc::file_not_found) return made;
  for (auto slash = path.find('/', 1); slash != std::string::npos;
       slash = path.find('/', slash + 1)) {
    TRY(make_directory(dir, path.substr(0, slash)));
  }
  return make_directory(dir, path, mode);
}

Result<> for_each_name(int dir, const std::function<void(std::string_view)>& visit) {
  const auto folder = TRY(open_directory(dir, "."));
  alignas(dirent64) std::array<char, 16 * kib> block;
  for (;;) {
    const ssize_t size =
        TRY(check(::getdents64(folder.get(), block.data(), block.size()), "list a folder"));
    if (size == 0) return {};
    for (ssize_t position = 0; position < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&block[position]);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") visit(name);
      position += entry->d_reclen;
    }
  }
}

Result<std::vector<std::string>> sorted_names(int dir) {
  std::vector<std::string> names;
  TRY(for_each_name(dir, [&](std::string_view name) { names.emplace_back(name); }));
  std::ranges::sort(names);
  return names;
}

Result<> remove_tree(int dir, const std::string& path) {
  if (TRY(remove_file(dir, path))) return {};
  std::vector<Level> levels;
  auto folder = TRY(enter_for_removal(dir, path, levels));
  while (!levels.empty()) {
    if (auto& remaining = levels.back().remaining; !remaining.empty()) {
      const std::string name = std::move(remaining.back());
      remaining.pop_back();
      if (TRY(remove_file(folder.get(), name))) continue;
      if (::unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR) == 0) continue;
      folder = TRY(enter_for_removal(folder.get(), name, levels));
      continue;
    }
    const std::string name = std::move(levels.back().name);
    levels.pop_back();
    if (!levels.empty()) folder = TRY(climb(folder.get(), levels.back()));
    if (::unlinkat(levels.empty() ? dir : folder.get(), name.c_str(), AT_REMOVEDIR) != 0) {
      return fail_errno("remove {}", quote(name));
    }
  }
  return {};
}

std::string staging_name() {
  return std::string(staging_prefix) + random_hex(staging_bytes);
}

bool is_staging_name(std::string_view name) {
  return name.starts_with(staging_prefix) &&
         name.size() == staging_prefix.size() + (2 * staging_bytes) &&
         name.find_first_not_of("0123456789abcdef", staging_prefix.size()) ==
             std::string_view::npos;
}

PathParts split_path(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  if (path == "/") return {"/", "."};
  const auto slash = path.rfind('/');
  if (slash == std::string_view::npos) return {".", std::string(path)};
  return {std::string(path.substr(0, std::max<std::size_t>(slash, 1))),
          std::string(path.substr(slash + 1))};
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

}  // namespace berth
