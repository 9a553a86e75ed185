#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <utility>

#include "archive/tar.hpp"
#include "archive/writer.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::archive {
namespace {

using FileId = std::pair<dev_t, ino_t>;

FileId id_of(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

Failure changed(const std::string& path) {
  return fail(Errc::conflict, "{} changed while it was being read; try again", quote(path));
}

// Something on its way into the archive.
struct Item {
  int parent;
  std::string name;
  std::string path;
  struct stat status{};
};

// Opens an item and looks at it again, as the name may mean something else by now.
Result<UniqueFd> open_item(Item& item) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const Kind expected = kind_of(item.status.st_mode);
  UniqueFd opened(::openat(item.parent, item.name.c_str(), flags));
  if (!opened || ::fstat(opened.get(), &item.status) != 0) {
    return fail_errno("open {}", quote(item.path));
  }
  if (kind_of(item.status.st_mode) != expected) return changed(item.path);
  return opened;
}

class Packer {
 public:
  Packer(int output, const PackOptions& options) : writer_(output), options_(options) {
    resize_unfilled(buffer_, block_size);
    if (struct stat status{}; ::fstat(output, &status) == 0 && S_ISREG(status.st_mode)) {
      output_id_ = id_of(status);
    }
  }

  Result<> run(int folder) {
    TRY(writer_.start());
    TRY(add({.parent = folder, .name = ".", .path = "."}));
    return writer_.finish();
  }

 private:
  Result<> add(Item item) {
    TRY(clean_path(item.path));
    if (::fstatat(item.parent, item.name.c_str(), &item.status, AT_SYMLINK_NOFOLLOW) != 0) {
      return fail_errno("inspect {}", quote(item.path));
    }
    const Kind kind = kind_of(item.status.st_mode);
    if (kind == Kind::other || id_of(item.status) == output_id_) return {};
    if (kind == Kind::folder) return add_folder(item);

    if (const auto first = first_paths_.find(id_of(item.status)); first != first_paths_.end()) {
      return writer_.add_entry(entry_of(item, Kind::hard_link, first->second));
    }
    if (kind == Kind::file) {
      TRY(add_file(item));
    } else {
      const auto target = kind == Kind::symlink ? TRY(read_link(item.parent, item.name)) : "";
      TRY(writer_.add_entry(entry_of(item, kind, target)));
    }
    if (item.status.st_nlink > 1) first_paths_.emplace(id_of(item.status), item.path);
    return {};
  }

  Result<> add_folder(Item& item) {
    const auto folder = TRY(open_item(item));
    TRY(writer_.add_entry(entry_of(item, Kind::folder)));
    for (const auto& name : TRY(sorted_names(folder.get()))) {
      auto added = add({.parent = folder.get(), .name = name, .path = item.path + '/' + name});
      // What was deleted since the listing is left out.
      if (!added && added.error().code != Errc::file_not_found) return added;
    }
    return {};
  }

  // A header states the size before the content. A file that then grows is cut at that size. One
  // that shrinks is an error, unless its first block, which is read ahead, already shows it.
  Result<> add_file(Item& item) {
    const auto file = TRY(open_item(item));
    std::size_t remaining = item.status.st_size;
    auto block = TRY(read_block(file.get(), remaining, item.path));
    if (block.size() < block_size) remaining = block.size();

    Entry entry = entry_of(item, Kind::file);
    entry.size = static_cast<std::int64_t>(remaining);
    TRY(writer_.add_entry(entry));
    while (remaining > 0) {
      if (block.empty()) return changed(item.path);
      TRY(writer_.add_content(block));
      if (options_.progress) options_.progress(block.size());
      remaining -= block.size();
      block = TRY(read_block(file.get(), remaining, item.path));
    }
    return {};
  }

  // Less than a block only at the end of the file, or of what is `wanted`.
  Result<std::string_view> read_block(int file, std::size_t wanted, const std::string& path) {
    const std::span room(buffer_.data(), std::min(wanted, block_size));
    std::size_t filled = 0;
    while (filled < room.size()) {
      const auto count = read_some(file, room.subspan(filled));
      if (!count) return fail_errno("read {}", quote(path));
      if (*count == 0) break;
      filled += *count;
    }
    return std::string_view(room.data(), filled);
  }

  [[nodiscard]] Entry entry_of(const Item& item, Kind kind, std::string target = "") const {
    const struct stat& status = item.status;
    return {.kind = kind,
            .path = item.path,
            .target = std::move(target),
            .mode = status.st_mode & ALLPERMS,
            .uid = std::cmp_equal(status.st_uid, options_.uid_as_root) ? 0 : status.st_uid,
            .gid = std::cmp_equal(status.st_gid, options_.gid_as_root) ? 0 : status.st_gid,
            .modified = status.st_mtim};
  }

  Writer writer_;
  const PackOptions& options_;
  std::string buffer_;
  std::optional<FileId> output_id_;            // The archive may lie in the folder that it holds.
  std::map<FileId, std::string> first_paths_;  // Of files that have several.
};

}  // namespace

Result<> pack(int folder, int output, const PackOptions& options) {
  return Packer(output, options).run(folder);
}

}  // namespace berth::archive
