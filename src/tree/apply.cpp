#include "tree/apply.hpp"

#include <unistd.h>

#include <array>
#include <thread>

#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "tree/access.hpp"
#include "tree/browse.hpp"
#include "tree/bytes.hpp"

namespace berth::tree {
namespace {

std::array<timespec, 2> times_of(const Entry& entry) {
  return {{{.tv_nsec = UTIME_OMIT}, {entry.modified.seconds, entry.modified.nanoseconds}}};
}

class Applier {
 public:
  Applier(int root, const Source& source, const ApplyOptions& options)
      : root_(root), input_(source), options_(options) {}

  Result<Applied> run() {
    Record record = TRY(input_.next());
    for (; record.type != RecordType::end; record = TRY(input_.next())) TRY(obey(record));
    ByteReader summary(record.payload);
    applied_.cache.root = summary.read<Digest>();
    applied_.cache.add_folder(applied_.cache.root);
    if (!summary.finished() || !levels_.empty()) return malformed_stream();
    TRY(input_.finish());

    // From then on, no edit can share a timestamp with what was written here.
    while (file_clock() < all_settled_at_ && all_settled_at_ - file_clock() < 3'000'000'000) {
      std::this_thread::sleep_for(Milliseconds(1));
    }
    return std::move(applied_);
  }

 private:
  struct Level {
    Entry entry;
    std::string path;
    UniqueFd folder;  // None if something else has taken its name; what belongs in it is kept out.
  };

  [[nodiscard]] int dir() const { return levels_.empty() ? root_ : levels_.back().folder.get(); }

  [[nodiscard]] std::string path_to(const Entry& entry) const {
    return child_path(levels_.empty() ? "" : levels_.back().path, entry.name);
  }

  [[nodiscard]] mode_t mode_of(const Entry& entry) const {
    if (options_.with_setuid || entry.is_folder()) return entry.mode;
    return entry.mode & ~(S_ISUID | S_ISGID);
  }

  Result<> obey(const Record& record) {
    const auto [type, payload] = record;
    if (type == RecordType::leave) return leave();
    Entry entry = TRY(decode_entry(payload));
    const bool suits =
        type == RecordType::remove || entry.is_folder() == (type == RecordType::enter);
    if (!suits || (!options_.is_live && type != RecordType::enter && type != RecordType::put)) {
      return malformed_stream();
    }
    Result<> done;
    switch (type) {
      case RecordType::enter: done = enter(entry); break;
      case RecordType::expect: expected_ = entry; break;
      case RecordType::put:
        done = options_.is_live ? replace(entry) : create(entry, entry.name);
        break;
      case RecordType::adjust: done = adjust(entry); break;
      case RecordType::remove: done = remove(entry); break;
      default: return malformed_stream();
    }
    return done ? done : failure_at(path_to(entry), done.error());
  }

  Result<> keep() {
    ++applied_.kept;
    return {};
  }

  Result<> enter(const Entry& entry) {
    if (levels_.size() == max_depth) return malformed_stream();
    Level level{entry, path_to(entry)};
    if (dir() >= 0 && ::mkdirat(dir(), entry.name.c_str(), S_IRWXU) == 0) {
      level.folder = TRY(open_at(dir(), entry.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    } else if (dir() >= 0 && (errno != EEXIST || !options_.is_live)) {
      return fail_errno("make the folder");
    } else if (const auto handle = open_at(dir(), entry.name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) {
      ::chmod(path_of(handle->get()).c_str(), entry.mode | S_IRWXU);
      level.folder = TRY(open_directory(handle->get(), "."));
    } else {
      TRY(keep());
    }
    applied_.cache.add_folder(entry.tree.digest);
    levels_.push_back(std::move(level));
    return {};
  }

  Result<> leave() {
    if (levels_.empty()) return malformed_stream();
    const Level level = std::move(levels_.back());
    levels_.pop_back();
    if (!level.folder) return {};
    if (::fchmod(level.folder.get(), level.entry.mode) != 0 ||
        ::futimens(level.folder.get(), times_of(level.entry).data()) != 0) {
      return fail_errno("set the mode and time of {}", quote(level.path));
    }
    return {};
  }

  Result<> create(const Entry& entry, const std::string& name) {
    if (!entry.same_as.empty()) return create_link(entry, name);
    if (entry.kind == Kind::file) return create_file(entry, name);
    TRY(check(entry.kind == Kind::symlink ? ::symlinkat(entry.target.c_str(), dir(), name.c_str())
                                          : ::mkfifoat(dir(), name.c_str(), 0),
              "make it"));
    return set_attributes(entry, name);
  }

  Result<> create_link(const Entry& entry, const std::string& name) {
    const auto [parent, first] = split_path(entry.same_as);
    const auto way = TRY(OpenFolder::open_way(root_, parent));
    TRY(check(::linkat(way.back().get(), first.c_str(), dir(), name.c_str(), 0), "link to {}",
              quote(entry.same_as)));
    // That changed the ctime of the first name, which is the one that a scan looks up.
    struct stat status{};
    if (entry.kind == Kind::file &&
        ::fstatat(dir(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) {
      remember(first, status, entry.content, "");
    }
    return {};
  }

  void remember(std::string_view name, const struct stat& status, const Content& content,
                std::string_view list) {
    if (options_.is_live) return;
    applied_.cache.add_file(name, status, true, content, list);
    all_settled_at_ = std::max(all_settled_at_, settles_at(status));
  }

  Result<> create_file(const Entry& entry, const std::string& name) {
    const mode_t mode = mode_of(entry);
    // In a folder that is in use, a file with no name leaves nothing behind if this is killed.
    constexpr int flags = O_WRONLY | O_CLOEXEC;
    UniqueFd file(options_.is_live ? ::openat(dir(), ".", flags | O_TMPFILE, S_IRUSR | S_IWUSR)
                                   : -1);
    const bool is_nameless = static_cast<bool>(file);
    if (!is_nameless) {
      file = TRY(own(::openat(dir(), name.c_str(), flags | O_CREAT | O_EXCL, mode & ACCESSPERMS),
                     "make it"));
    }
    const std::string list = TRY(fill(file.get(), entry.content));
    struct stat status{};
    TRY(check(::futimens(file.get(), times_of(entry).data()) | ::fstat(file.get(), &status),
              "set its time"));
    if ((status.st_mode & ALLPERMS) != mode) {
      TRY(check(::fchmod(file.get(), mode), "set its mode"));
      TRY(check(::fstat(file.get(), &status), "inspect it"));
    }
    remember(name, status, entry.content, list);
    if (!is_nameless) return {};
    TRY(check(
        ::linkat(AT_FDCWD, path_of(file.get()).c_str(), dir(), name.c_str(), AT_SYMLINK_FOLLOW),
        "name it"));
    return {};
  }

  // Takes the content's records, and writes them if there is a file. Returns its list of extents.
  Result<std::string> fill(int file, const Content& content) {
    std::string list;
    std::vector<Extent> extents;
    if (content.is_split) {
      list = TRY(input_.next(RecordType::structure));
      extents = TRY(decode_extents(list, content));
    } else if (content.size > 0) {
      extents = {{content.digest, content.size}};
    }
    for (const Extent& extent : extents) {
      if (extent.is_hole()) {
        if (file < 0) continue;
        const off_t end = ::lseek(file, static_cast<off_t>(extent.size), SEEK_CUR);
        TRY(check(end < 0 ? -1 : ::ftruncate(file, end), "extend it"));
        continue;
      }
      const auto chunk = TRY(input_.next(RecordType::chunk));
      if (chunk.size() != extent.size) return malformed_stream();
      if (file >= 0) TRY(write_all(file, chunk));
    }
    return list;
  }

  Result<> set_attributes(const Entry& entry, const std::string& name) {
    if (entry.kind != Kind::symlink) {
      TRY(check(::fchmodat(dir(), name.c_str(), mode_of(entry), AT_SYMLINK_NOFOLLOW),
                "set its mode"));
    }
    TRY(check(::utimensat(dir(), name.c_str(), times_of(entry).data(), AT_SYMLINK_NOFOLLOW),
              "set its time"));
    return {};
  }

  Result<> replace(const Entry& entry) {
    const auto expected = std::exchange(expected_, std::nullopt);
    if (dir() < 0) {
      if (entry.kind == Kind::file && entry.same_as.empty()) TRY(fill(-1, entry.content));
      return keep();
    }
    const std::string staged = staging_name();
    const Defer tidy([&] { ::unlinkat(dir(), staged.c_str(), 0); });
    const auto created = create(entry, staged);
    // A link's first name may have been changed or removed.
    if (!entry.same_as.empty() && !(created && holds(dir(), staged, entry, OpenFiles::replace)))
      return keep();
    TRY(created);
    if (!is_safe_to_replace(dir(), entry.name, expected, options_.open_files)) return keep();
    TRY(check(::renameat(dir(), staged.c_str(), dir(), entry.name.c_str()), "replace it"));
    return {};
  }

  Result<> adjust(const Entry& entry) {
    if (!holds(dir(), entry.name, entry, OpenFiles::replace)) return keep();
    return set_attributes(entry, entry.name);
  }

  Result<> remove(const Entry& entry) {
    if (!entry.is_folder() && !is_safe_to_replace(dir(), entry.name, entry, options_.open_files))
      return keep();
    if (::unlinkat(dir(), entry.name.c_str(), entry.is_folder() ? AT_REMOVEDIR : 0) != 0 &&
        errno != ENOENT) {
      return keep();
    }
    return {};
  }

  int root_;
  RecordReader input_;
  const ApplyOptions& options_;
  Applied applied_;

  std::vector<Level> levels_;
  std::optional<Entry> expected_;  // What the next `put` replaces.
  std::int64_t all_settled_at_ = 0;
};

}  // namespace

Result<Applied> apply(int folder, const Source& source, const ApplyOptions& options) {
  return Applier(folder, source, options).run();
}

}  // namespace berth::tree
