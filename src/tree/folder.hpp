#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "tree/digest.hpp"

// The objects that a tree is made of: folders, lists of extents, and chunks of content.
// docs/storage-format.md gives their bytes.
namespace berth::tree {

inline constexpr std::size_t max_chunk_size = mib;
inline constexpr std::size_t max_object_size = 32 * mib;
inline constexpr std::size_t max_depth = 512;
inline constexpr std::size_t max_name_size = 255;

enum class Kind : std::uint8_t { file = 1, folder, symlink, fifo };

struct Time {
  std::int64_t seconds = 0;
  std::uint32_t nanoseconds = 0;

  bool operator==(const Time&) const = default;
};

// What a quota counts. Holes are not bytes.
struct Totals {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  bool operator==(const Totals&) const = default;
};

struct Content {
  Digest digest;  // Of the bytes themselves, or if `is_split` of their list of extents.
  std::uint64_t size = 0;
  std::uint64_t data_size = 0;  // Without holes.
  bool is_split = false;

  bool operator==(const Content&) const = default;
};

const Digest& empty_folder();

// A folder and all beneath it.
struct Tree {
  Digest digest = empty_folder();
  Totals totals;

  bool operator==(const Tree&) const = default;
};

struct Entry {
  std::string name;
  Kind kind = Kind::file;
  std::uint16_t mode = 0;
  Time modified;
  Content content;     // Of a file.
  Tree tree;           // Of a folder.
  std::string target;  // Of a symbolic link.
  // For a hard link, the path of the first name for the same file. The entry is whole without it.
  std::string same_as;

  bool operator==(const Entry&) const = default;

  [[nodiscard]] bool is_folder() const { return kind == Kind::folder; }
  // Itself included.
  [[nodiscard]] Totals totals() const;
};

// Whether two entries that are not folders hold the same, whatever their modes and times.
bool same_content(const Entry& left, const Entry& right);

// In the order of their names' bytes.
using Folder = std::vector<Entry>;

const Entry* find_entry(const Folder& folder, std::string_view name);
Totals totals_of(const Folder& folder);

// A stretch of a file: one chunk, or a hole, whose digest is all zeros.
struct Extent {
  Digest digest;
  std::uint64_t size = 0;

  [[nodiscard]] bool is_hole() const { return digest == Digest{}; }
};

// Not empty, ".", ".." or too long, and without a slash or NUL.
bool is_name(std::string_view name);
std::string child_path(std::string_view folder, std::string_view name);

// Encodes a folder from its entries, which must come in order.
class FolderEncoder {
 public:
  FolderEncoder();

  void add(const Entry& entry);

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  std::string bytes_;
  Totals totals_;
};

std::string encode(const Entry& entry);
std::string encode(const Folder& folder);
std::string encode(const std::vector<Extent>& extents);

// These are safe on any input, and take only what `encode` could have made from a real folder.
Result<Entry> decode_entry(std::string_view bytes);
Result<Folder> decode_folder(std::string_view bytes);
Result<std::vector<Extent>> decode_extents(std::string_view bytes, const Content& content);

}  // namespace berth::tree
