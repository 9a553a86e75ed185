#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "archive/destination.hpp"
#include "archive/reader.hpp"
#include "archive/tar.hpp"
#include "archive/whiteouts.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::archive {
namespace {

bool is_folder(const Place& place) {
  struct stat status{};
  return ::fstatat(place.folder, place.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
         S_ISDIR(status.st_mode);
}

Failure cannot_create(const Entry& entry) {
  return fail_errno("create {}", quote(entry.path));
}

// Removes what was just created if it could not be completed.
Result<> keep_if(Result<> completed, const Place& place) {
  if (!completed) ::unlinkat(place.folder, place.name.c_str(), 0);
  return completed;
}

class Unpacker {
 public:
  Unpacker(int input, int folder, const UnpackOptions& options)
      : options_(options),
        reader_(input, options.layer ? EndMarker::optional : EndMarker::required),
        destination_(folder, options),
        whiteouts_(destination_) {}

  Result<> run() {
    const auto added = add_all();
    const auto settled = destination_.settle();  // Also after a failure: folders were opened up.
    return added ? settled : added;
  }

 private:
  Result<> add_all() {
    while (auto entry = TRY(reader_.next_entry())) {
      entry->path = TRY(clean_path(entry->path));
      TRY(add(*entry));
    }
    return {};
  }

  Result<> add(const Entry& entry) {
    if (options_.layer && is_whiteout(entry.path)) return whiteouts_.apply(entry.path);
    if (entry.kind == Kind::other) return {};
    if (entry.path == ".") return add_root(entry);
    if (entry.kind == Kind::hard_link) TRY(find_original(entry));

    const auto place = TRY(destination_.place_of(entry.path));
    if (options_.layer) whiteouts_.spare(place);
    if (entry.kind == Kind::folder) return add_folder(entry, place);
    auto created = create(entry, place);
    if (!created && created.error().code == Errc::already_exists) return replace(entry, place);
    return created;
  }

  Result<> add_root(const Entry& entry) {
    if (entry.kind != Kind::folder) {
      return fail(Errc::invalid_request, "the archive has a file without a name");
    }
    return options_.layer ? destination_.adopt_folder(entry) : Result<>();
  }

  Result<> add_folder(const Entry& entry, const Place& place) {
    const auto make = [&] { return ::mkdirat(place.folder, place.name.c_str(), S_IRWXU) == 0; };
    if (!make()) {
      if (errno != EEXIST) return cannot_create(entry);
      if (!is_folder(place)) {
        destination_.forget_paths();
        if (::unlinkat(place.folder, place.name.c_str(), 0) != 0 || !make()) {
          return cannot_create(entry);
        }
      }
    }
    return destination_.adopt_folder(entry);
  }

  // Builds the new file beside the old, which is thus never seen, or left, half written.
  Result<> replace(const Entry& entry, const Place& place) {
    if (is_folder(place)) {
      if (!options_.layer) return fail_system(EISDIR, "replace " + quote(entry.path));
      TRY(remove_tree(place.folder, place.name));
    }
    destination_.forget_paths();
    const Place draft{.folder = place.folder, .name = staging_name()};
    TRY(create(entry, draft));
    if (::renameat(draft.folder, draft.name.c_str(), place.folder, place.name.c_str()) != 0) {
      return keep_if(fail_errno("replace {}", quote(entry.path)), draft);
    }
    // Renaming one link to a file over another does nothing.
    if (entry.kind == Kind::hard_link) ::unlinkat(draft.folder, draft.name.c_str(), 0);
    return {};
  }

  // Fails with `already_exists`, having read nothing, if the place is taken.
  Result<> create(const Entry& entry, const Place& place) {
    switch (entry.kind) {
      case Kind::symlink: return create_symlink(entry, place);
      case Kind::hard_link: return create_hard_link(entry, place);
      case Kind::fifo: return create_fifo(entry, place);
      default: return create_file(entry, place);
    }
  }

  Result<> create_file(const Entry& entry, const Place& place) {
    constexpr int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    const UniqueFd file(::openat(place.folder, place.name.c_str(), flags, S_IRUSR | S_IWUSR));
    if (!file) return cannot_create(entry);
    return keep_if(fill(file.get(), entry), place);
  }

  Result<> fill(int file, const Entry& entry) {
    std::int64_t position = 0;
    while (const auto piece = TRY(reader_.next_piece())) {
      if (piece->bytes.empty()) continue;
      const bool placed = piece->offset == position || ::lseek(file, piece->offset, SEEK_SET) >= 0;
      if (!placed || !write_all(file, piece->bytes))
        return fail_errno("write {}", quote(entry.path));
      position = piece->offset + std::ssize(piece->bytes);
    }
    if (position != entry.size && ::ftruncate(file, entry.size) != 0) {  // It ends in a hole.
      return fail_errno("write {}", quote(entry.path));
    }
    return destination_.set_attributes(file, entry);
  }

  Result<> create_symlink(const Entry& entry, const Place& place) {
    if (::symlinkat(entry.target.c_str(), place.folder, place.name.c_str()) != 0) {
      return cannot_create(entry);
    }
    return keep_if(destination_.set_link_attributes(place.folder, place.name, entry), place);
  }

  Result<> create_fifo(const Entry& entry, const Place& place) {
    if (::mkfifoat(place.folder, place.name.c_str(), S_IRUSR | S_IWUSR) != 0) {
      return cannot_create(entry);
    }
    const auto fifo = TRY(open_at(place.folder, place.name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW));
    return keep_if(destination_.set_attributes(fifo.get(), entry), place);
  }

  Result<> find_original(const Entry& entry) {
    auto place = TRY(destination_.place_of(TRY(clean_path(entry.target))));
    original_folder_ = TRY(open_at(place.folder, ".", O_PATH));
    original_name_ = std::move(place.name);
    return {};
  }

  Result<> create_hard_link(const Entry& entry, const Place& place) {
    if (::linkat(original_folder_.get(), original_name_.c_str(), place.folder, place.name.c_str(),
                 0) != 0) {
      return fail_errno("link {} to {}", quote(entry.path), quote(entry.target));
    }
    return {};
  }

  const UnpackOptions& options_;
  Reader reader_;
  Destination destination_;
  Whiteouts whiteouts_;

  // What the current entry, if it is a hard link, links to.
  UniqueFd original_folder_;
  std::string original_name_;
};

}  // namespace

Result<> unpack(int input, int folder, const UnpackOptions& options) {
  return Unpacker(input, folder, options).run();
}

}  // namespace berth::archive
