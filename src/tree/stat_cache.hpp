#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "tree/folder.hpp"
#include "tree/settling.hpp"

namespace berth::tree {

using DigestSet = boost::unordered_flat_set<Digest>;

// What the files of one tree looked like to stat(2), so that a scan need not read them again, and
// which objects that tree has, so that it need not send them.
//
// Files are known by inode and name, not by path or device. The cache therefore holds when a folder
// is renamed, and when the files are seen through an overlay whose lower layer they are.
class StatCache {
 public:
  // Nothing if the bytes are damaged, or from another version.
  static std::optional<StatCache> decode(std::string_view bytes);
  [[nodiscard]] std::string encode() const;

  // A file's content, if the file has certainly not changed.
  [[nodiscard]] std::optional<Content> find(std::string_view name, const struct stat& status) const;
  // Whether the file has not been changed since, and yet holds something else: what was written to
  // it never reached the disk.
  [[nodiscard]] bool contradicts(std::string_view name, const struct stat& status,
                                 const Content& content) const;
  // The encoded extents of split content that `find` gave.
  [[nodiscard]] std::string_view list_of(const Content& content) const;
  [[nodiscard]] bool has_folder(const Digest& digest) const { return folders_.contains(digest); }
  // Every chunk, and list of extents.
  [[nodiscard]] DigestSet content_objects() const;

  // `is_settled`: any later change to the file is sure to change `status`.
  void add_file(std::string_view name, const struct stat& status, bool is_settled,
                const Content& content, std::string_view list);
  // The files have been copied, and the copies are what will be scanned.
  void follow(std::span<const Move> moves);
  void reserve_like(const StatCache& other) { rows_.reserve(other.rows_.size() + kib); }
  void add_folder(const Digest& digest) { folders_.insert(digest); }

  Digest root;

 private:
  struct Stamp {
    std::uint64_t inode = 0;
    std::uint64_t name_hash = 0;
    std::uint64_t changed_ns = 0;
    std::uint64_t modified_ns = 0;
    std::uint64_t size = 0;

    bool operator==(const Stamp&) const = default;
  };
  struct Row {
    Stamp stamp;
    std::uint64_t data_size = 0;
    Digest digest;
    std::uint32_t is_split = 0;
    std::uint32_t is_settled = 0;
  };

  static Stamp stamp_of(std::string_view name, const struct stat& status);
  [[nodiscard]] const Row* row_for(const Stamp& stamp) const;

  std::vector<Row> rows_;
  boost::unordered_flat_map<Digest, std::string> lists_;
  DigestSet folders_;
  // Files are mostly asked for in the order that they were added.
  mutable std::size_t next_row_ = 0;
  mutable boost::unordered_flat_map<std::uint64_t, std::uint32_t> row_numbers_;  // Made on demand.
};

}  // namespace berth::tree
