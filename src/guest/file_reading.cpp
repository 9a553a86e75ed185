#include "guest/file_reading.hpp"

#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "base/accounts.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "guest/file_writing.hpp"

namespace berth::guest {

std::vector<wire::Attribute> attributes_of(const std::string& path, std::string_view prefix) {
  static std::array<char, XATTR_LIST_MAX> names;
  static std::array<char, XATTR_SIZE_MAX> value;
  const auto filled = [](const auto& buffer, ssize_t size) {
    return std::string_view(buffer.data(), std::max<ssize_t>(size, 0));
  };
  std::vector<wire::Attribute> attributes;
  const ssize_t listed = ::listxattr(path.c_str(), names.data(), names.size());
  for (const std::string_view name : split(filled(names, listed), '\0')) {
    if (!name.starts_with(prefix)) continue;
    const ssize_t size =
        ::getxattr(path.c_str(), std::string(name).c_str(), value.data(), value.size());
    attributes.push_back(
        {std::string(name.substr(prefix.size())), std::string(filled(value, size))});
  }
  return attributes;
}

wire::FileInfo info_of(std::string name, const struct stat& status) {
  auto type = wire::FileType::other;
  if (S_ISREG(status.st_mode)) type = wire::FileType::file;
  if (S_ISDIR(status.st_mode)) type = wire::FileType::directory;
  if (S_ISLNK(status.st_mode)) type = wire::FileType::symlink;
  return {.name = std::move(name),
          .type = type,
          .size = static_cast<std::uint64_t>(status.st_size),
          .mode = status.st_mode & ALLPERMS,
          .uid = status.st_uid,
          .gid = status.st_gid,
          .modified_ms = (std::clamp<std::int64_t>(status.st_mtim.tv_sec, -1e12, 1e12) * 1000) +
                         (status.st_mtim.tv_nsec / 1'000'000)};
}

Result<wire::FileInfo> describe(int dir, const std::string& path, bool follow) {
  struct stat status{};
  if (::fstatat(dir, path.c_str(), &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("find {}", quote(path));
  }
  auto info = info_of(split_path(path).name, status);
  if (S_ISLNK(status.st_mode)) info.target = read_link(dir, path).value_or("");
  return info;
}

const std::string& Describer::name_in(const char* file, id_t id) {
  const auto [entry, is_new] = names_.try_emplace({file, id});
  if (is_new) entry->second = name_of_id(id, read_file(AT_FDCWD, file).value_or(""));
  return entry->second;
}

Result<wire::FileInfo> Describer::describe(const std::string& path, bool follow) {
  wire::FileInfo info = TRY(guest::describe(AT_FDCWD, path, follow));
  if (!job_.is_login) return info;
  info.path = path;
  info.owner = name_in("/etc/passwd", info.uid);
  info.group = name_in("/etc/group", info.gid);
  info.attributes = attributes_of(path, job_.attribute_prefix);
  if (info.type != wire::FileType::symlink) return info;
  if (const auto target = open_at(AT_FDCWD, path, O_PATH)) {
    info.target = read_link(AT_FDCWD, path_of(target->get())).value_or(info.target);
    info.target_type = guest::describe(AT_FDCWD, path, true).value_or(info).type;
  }
  return info;
}

Result<ReadableFile> open_to_read(const std::string& path) {
  ReadableFile opened{TRY(open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY))};
  struct statfs file_system{};
  const int file = opened.file.get();
  TRY(check(::fstat(file, &opened.status) | ::fstatfs(file, &file_system), "inspect a file"));
  TRY(require_regular_file(path, opened.status, "read"));
  // The worker is a copy of the guest, whose memory is not the sandbox's to read.
  if (file_system.f_type == PROC_SUPER_MAGIC && (opened.status.st_mode & S_IROTH) == 0) {
    return fail_system(EACCES, "read " + quote(path));
  }
  opened.size_is_real = file_system.f_blocks > 0 || file_system.f_type == TMPFS_MAGIC;
  return opened;
}

FileContent::~FileContent() {
  if (mapping_ != nullptr) ::munmap(mapping_, mapped_size_);
}

Result<std::string_view> FileContent::load(const std::string& path) {
  const auto [file, status, size_is_real] = TRY(open_to_read(path));
  if (!size_is_real || std::cmp_less(status.st_size, mib)) {
    copy_ = TRY(read_all(file.get(), 64 * mib));
    return copy_;
  }
  mapped_size_ = status.st_size;
  void* mapping = ::mmap(nullptr, mapped_size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) return fail_errno("read {}", quote(path));
  mapping_ = mapping;
  return std::string_view(static_cast<const char*>(mapping_), mapped_size_);
}

}  // namespace berth::guest
