#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "support/temp_folder.hpp"
#include "support/trees.hpp"
#include "tree/apply.hpp"
#include "tree/audit.hpp"
#include "tree/receive.hpp"
#include "tree/scan.hpp"
#include "tree/send.hpp"

// Real folders: saving and restoring them, and a second opinion of what they hold.
namespace berth::test {

using VisitEntry = std::function<void(const std::string& path, const struct stat& status)>;

// Opens up what is closed while it is visited.
inline void walk(int root, const VisitEntry& visit, const std::string& folder = "") {
  const auto dir = must(open_directory(root, folder.empty() ? "." : folder));
  for (const std::string& name : must(sorted_names(dir.get()))) {
    const std::string path = tree::child_path(folder, name);
    struct stat status{};
    must(check(::fstatat(root, path.c_str(), &status, AT_SYMLINK_NOFOLLOW), "inspect {}", path));
    const mode_t needed = S_ISDIR(status.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    const bool is_closed = ::geteuid() != 0 && (status.st_mode & needed) != needed;
    if (is_closed) ::fchmodat(root, path.c_str(), status.st_mode | needed, 0);
    visit(path, status);
    if (S_ISDIR(status.st_mode)) walk(root, visit, path);
    if (is_closed) ::fchmodat(root, path.c_str(), status.st_mode, 0);
  }
}

// A line for each entry, with all that a version must keep of it.
inline std::string listing_of(int root) {
  std::string listing;
  std::map<std::pair<dev_t, ino_t>, std::string> first_names;
  walk(root, [&](const std::string& path, const struct stat& status) {
    std::string content;
    if (S_ISLNK(status.st_mode)) content = must(read_link(root, path));
    if (S_ISREG(status.st_mode)) content = tree::digest_of(must(read_file(root, path, gib))).hex();
    const auto first = first_names.try_emplace({status.st_dev, status.st_ino}, path).first->second;
    listing += format("{} {:o} {}.{} {} {}\n", printable(path), status.st_mode,
                      status.st_mtim.tv_sec, status.st_mtim.tv_nsec, printable(content),
                      first == path ? "" : "= " + printable(first));
  });
  return listing;
}

// Returns once the clock that stamps files has passed every change so far.
inline void let_files_settle() {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  while (tree::file_clock() <= now.count()) std::this_thread::sleep_for(Milliseconds(1));
}

struct Saved {
  tree::Tree tree;
  tree::StatCache cache;
  bool read_files = false;
  tree::Received received;
};

inline Saved save(int folder, tree::Objects& objects, const tree::ScanOptions& options = {}) {
  std::string stream;
  const tree::Scanned scanned = must(tree::scan(folder, sink_into(stream), options));
  const tree::Received received = must(tree::receive(source_from(stream), objects, roomy));
  must(tree::audit(objects, received.tree, {}, roomy));
  // Caches reach the next scan by way of a file.
  return {received.tree, tree::StatCache::decode(scanned.cache.encode()).value(),
          scanned.read_files, received};
}

inline std::string changes(tree::Objects& objects, const tree::Tree& from, const tree::Tree& to) {
  std::string stream;
  must(tree::send(objects, from, to, sink_into(stream)));
  return stream;
}

inline tree::StatCache restore(int folder, tree::Objects& objects, const tree::Tree& wanted) {
  return must(tree::apply(folder, source_from(changes(objects, {}, wanted)))).cache;
}

// Returns how many entries were left alone.
inline std::uint64_t update(int folder, tree::Objects& objects, const tree::Tree& from,
                            const tree::Tree& to) {
  return must(tree::apply(folder, source_from(changes(objects, from, to)), {.is_live = true})).kept;
}

inline void hard_link(int root, const std::string& from, const std::string& to) {
  must(check(::linkat(root, from.c_str(), root, to.c_str(), 0), "link {}", to));
}

// In place, so that hard links share it.
inline void write_at(int root, const std::string& path, off_t offset, std::string_view bytes) {
  const auto file = must(open_at(root, path, O_WRONLY | O_CREAT, 0644));
  must(check(::pwrite(file.get(), bytes.data(), bytes.size(), offset), "write {}", path));
}

}  // namespace berth::test
