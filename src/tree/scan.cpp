#include "tree/scan.hpp"

#include <unistd.h>

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tree/access.hpp"
#include "tree/bytes.hpp"
#include "tree/content.hpp"
#include "tree/ignore.hpp"
#include "tree/lookahead.hpp"
#include "tree/settling.hpp"

namespace berth::tree {
namespace {

constexpr std::int64_t alive_interval_ns = 5'000'000'000;

void describe(Entry& entry, const struct stat& status) {
  entry.mode = status.st_mode & ALLPERMS;
  entry.modified = {status.st_mtim.tv_sec, static_cast<std::uint32_t>(status.st_mtim.tv_nsec)};
}

// These concern one entry, which is left out. Any other error, such as a failing disk, ends the
// scan, or it would pass for a deletion.
bool is_reason_to_skip(Errc code) {
  return code == Errc::permission_denied || code == Errc::too_large || code == Errc::unsupported;
}

class Scanner {
 public:
  Scanner(int root, const Sink& sink, const ScanOptions& options)
      : options_(options),
        settling_(root, options.clock),
        old_(options.cache != nullptr ? *options.cache : no_cache_),
        output_(sink) {}

  Result<Scanned> run(int folder) {
    scanned_.cache.reserve_like(old_);
    const Tree root = TRY(scan_folder(TRY(OpenFolder::open(folder, ".")).get()));
    std::string summary;
    append(summary, root);
    append(summary, ignored_);
    TRY(output_.write(RecordType::end, summary));
    TRY(output_.flush());
    scanned_.cache.root = root.digest;
    return std::move(scanned_);
  }

 private:
  struct FirstName {
    Entry entry;  // With its own path as `same_as`.
    std::int64_t changed;
  };

  Result<Tree> scan_folder(int dir) {
    const std::vector<std::string> names = TRY(sorted_names(dir));
    if (options_.with_ignore_files && std::ranges::binary_search(names, ignore_file_name)) {
      TRY(read_ignore_file(dir));
    }
    FolderEncoder folder;
    Lookahead lookahead(dir, names);
    for (const std::string& name : names) {
      path_.push_back(name);
      auto added = add(dir, name, lookahead.next(), folder);
      if (!added) added = leave_out(added.error());
      path_.pop_back();
      TRY(added);
    }
    rules_.erase(path_.size());
    return send_folder(folder);
  }

  Result<> leave_out(const Error& error) {
    if (failure_) return Failure(*failure_);
    if (!is_reason_to_skip(error.code)) {
      failure_ = fail(error.code, "{}: {}", quote(join(path_, "/")), error.message).error();
      return Failure(*failure_);
    }
    std::string record;
    append_text<std::uint32_t>(record, join(path_, "/"));
    append_text<std::uint32_t>(record, error.message);
    return output_.write(RecordType::skipped, record);
  }

  Result<> read_ignore_file(int dir) {
    const auto file = open_to_read(dir, ignore_file_name);
    struct stat status{};
    const bool is_file = file && ::fstat(file->get(), &status) == 0 && S_ISREG(status.st_mode);
    const auto text = is_file ? read_all(file->get(), mib) : fail(Errc::unsupported, "");
    if (text) rules_.emplace(path_.size(), *text);
    if (text && !text->contains('\0') && (text->contains('\n') || !text->contains('\r'))) return {};
    return output_.write(RecordType::note,
                         format("the patterns in {} are not understood: it must be a file of up to "
                                "1 MiB, in UTF-8, with LF or CRLF line ends",
                                quote(child_path(join(path_, "/"), ignore_file_name))));
  }

  // The deepest file that has an opinion decides.
  [[nodiscard]] bool is_ignored(bool is_folder) const {
    auto verdict = IgnoreRules::Verdict::silent;
    for (const auto& [depth, rules] : rules_) {
      const auto deeper = rules.judge(std::span(path_).subspan(depth), is_folder);
      if (deeper != IgnoreRules::Verdict::silent) verdict = deeper;
    }
    return verdict == IgnoreRules::Verdict::ignore;
  }

  Result<> add(int dir, const std::string& name, const struct stat* foreseen,
               FolderEncoder& folder) {
    TRY(show_life());
    // Between two looks, the name may go, or come to mean another kind of thing.
    for (int attempt = 0; attempt < 8; ++attempt) {
      struct stat status{};
      if (attempt == 0 && foreseen != nullptr) {
        status = *foreseen;
      } else if (::fstatat(dir, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
        return errno == ENOENT ? Result<>{} : fail_errno("inspect it");
      }
      if (is_ignored(S_ISDIR(status.st_mode))) {
        ++ignored_;
        return {};
      }
      auto entry = entry_for(dir, name, status);
      if (entry) folder.add(*entry);
      if (entry) return {};
      const Errc code = entry.error().code;
      const bool was_replaced = code == Errc::file_not_found || code == Errc::not_a_directory ||
                                code == Errc::invalid_request || code == Errc::conflict;
      if (!was_replaced || failure_) return Failure(entry.error());
    }
    return fail(Errc::unsupported, "it kept being replaced while it was read");
  }

  Result<Entry> entry_for(int dir, const std::string& name, struct stat& status) {
    if (path_.size() > max_depth) {
      return fail(Errc::too_large, "it is more than {} folders deep", max_depth);
    }
    if (!is_name(name)) return fail(Errc::too_large, "its name is over {} bytes", max_name_size);
    if (is_staging_name(name))
      return fail(Errc::unsupported, "it is a copy that berth has not finished");
    Entry entry{.name = name};
    describe(entry, status);
    if (S_ISDIR(status.st_mode)) {
      entry.kind = Kind::folder;
      entry.tree = TRY(scan_folder(TRY(OpenFolder::open(dir, name)).get()));
      return entry;
    }

    const auto first = status.st_nlink > 1 ? first_names_.find({status.st_dev, status.st_ino})
                                           : first_names_.end();
    if (first != first_names_.end() && first->second.changed == settles_at(status)) {
      entry = first->second.entry;
      entry.name = name;
      return entry;
    }
    if (S_ISREG(status.st_mode)) {
      entry.content = TRY(content_of(dir, name, status));
      describe(entry, status);
    } else if (S_ISLNK(status.st_mode)) {
      entry.kind = Kind::symlink;
      entry.target = TRY(read_link(dir, name));
    } else if (S_ISFIFO(status.st_mode)) {
      entry.kind = Kind::fifo;
    } else {
      return fail(Errc::unsupported, "it is a {}", S_ISSOCK(status.st_mode) ? "socket" : "device");
    }
    if (status.st_nlink > 1) {
      FirstName& noted = first_names_[{status.st_dev, status.st_ino}] = {entry, settles_at(status)};
      noted.entry.same_as = join(path_, "/");
    }
    return entry;
  }

  // Updates `status` to that of the file that was read.
  Result<Content> content_of(int dir, const std::string& name, struct stat& status) {
    if (const auto content = old_.find(name, status); content && settling_.is_possible()) {
      scanned_.cache.add_file(name, status, true, *content, old_.list_of(*content));
      return *content;
    }
    scanned_.read_files = true;
    const UniqueFd file = TRY(open_to_read(dir, name));
    const auto horizon = settling_.horizon_for(file.get());
    TRY(check(::fstat(file.get(), &status), "inspect it"));
    if (!S_ISREG(status.st_mode)) return fail(Errc::conflict, "it was replaced");
    const bool is_settled = horizon && settles_at(status) <= *horizon;

    builder_.reset();
    TRY(builder_.add_file(file.get(), status));
    const auto [content, list] = TRY(builder_.finish());
    if (content.is_split) TRY(send_content(RecordType::structure, content.digest, list));
    if (options_.doubted_cache != nullptr &&
        options_.doubted_cache->contradicts(name, status, content)) {
      scanned_.found_lost_writes = true;
    }
    scanned_.cache.add_file(name, status, is_settled, content, list);
    return content;
  }

  Result<> send_content(RecordType type, const Digest& digest, std::string_view bytes) {
    if (!options_.with_chunks) return show_life();
    if (!receiver_has_) receiver_has_ = old_.content_objects();
    return receiver_has_->insert(digest).second ? output_.write(type, bytes) : show_life();
  }

  Result<Tree> send_folder(const FolderEncoder& folder) {
    const std::string& bytes = folder.bytes();
    if (bytes.size() > max_object_size) {
      return fail(Errc::too_large, "its names take more than {} MiB to list",
                  max_object_size / mib);
    }
    const Digest digest = digest_of(bytes);
    const bool is_known = (options_.with_chunks && old_.has_folder(digest)) ||
                          digest == empty_folder() || scanned_.cache.has_folder(digest);
    if (!is_known) TRY(output_.write(RecordType::structure, bytes));
    scanned_.cache.add_folder(digest);
    return Tree{digest, folder.totals()};
  }

  // The receiver gives up on a scan that stays silent.
  Result<> show_life() {
    const std::int64_t now = file_clock();
    if (std::abs(now - last_alive_) < alive_interval_ns) return {};
    last_alive_ = now;
    TRY(output_.write(RecordType::alive));
    return output_.flush();
  }

  const ScanOptions& options_;
  Settling settling_;
  const StatCache no_cache_;
  const StatCache& old_;
  RecordWriter output_;
  Scanned scanned_;
  ContentBuilder builder_{[this](std::string_view chunk) -> Result<Digest> {
    const Digest digest = digest_of(chunk);
    TRY(send_content(RecordType::chunk, digest, chunk));
    return digest;
  }};

  std::vector<std::string> path_;
  std::map<std::size_t, IgnoreRules> rules_;  // By the depth of their folder.
  std::map<std::pair<dev_t, ino_t>, FirstName> first_names_;
  std::optional<DigestSet> receiver_has_;
  std::optional<Error> failure_;
  std::uint64_t ignored_ = 0;
  std::int64_t last_alive_ = file_clock();
};

}  // namespace

Result<Scanned> scan(int folder, const Sink& sink, const ScanOptions& options) {
  return Scanner(folder, sink, options).run(folder);
}

}  // namespace berth::tree
