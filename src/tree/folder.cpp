#include "tree/folder.hpp"

#include <algorithm>

#include <climits>

#include "base/text.hpp"
#include "tree/bytes.hpp"

namespace berth::tree {
namespace {

constexpr std::uint8_t format_version = 1;
constexpr std::uint64_t max_file_size = INT64_MAX;

void append_entry(std::string& bytes, const Entry& entry) {
  append_text<std::uint8_t>(bytes, entry.name);
  append(bytes, entry.kind);
  append(bytes, entry.mode);
  append(bytes, entry.modified.seconds);
  append(bytes, entry.modified.nanoseconds);
  if (entry.is_folder()) {
    append(bytes, entry.tree);
    return;
  }
  if (entry.kind == Kind::file) {
    append(bytes, entry.content.digest);
    append(bytes, entry.content.size);
    append(bytes, entry.content.data_size);
    append(bytes, static_cast<std::uint8_t>(entry.content.is_split));
  }
  if (entry.kind == Kind::symlink) append_text<std::uint16_t>(bytes, entry.target);
  append_text<std::uint32_t>(bytes, entry.same_as);
}

bool read_content(ByteReader& reader, Content& content) {
  content.digest = reader.read<Digest>();
  content.size = reader.read<std::uint64_t>();
  content.data_size = reader.read<std::uint64_t>();
  const auto is_split = reader.read<std::uint8_t>();
  content.is_split = is_split == 1;
  if (content.is_split) return content.data_size <= content.size && content.size <= max_file_size;
  return is_split == 0 && content.data_size == content.size && content.size <= max_chunk_size;
}

bool is_link_path(std::string_view path) {
  if (path.empty()) return true;
  return path.size() <= max_depth * (max_name_size + 1) &&
         std::ranges::all_of(split(path, '/'), is_name);
}

Result<Entry> read_entry(ByteReader& reader) {
  Entry entry{.name = std::string(reader.read_text<std::uint8_t>()),
              .kind = reader.read<Kind>(),
              .mode = reader.read<std::uint16_t>(),
              .modified{reader.read<std::int64_t>(), reader.read<std::uint32_t>()}};
  bool is_valid = entry.mode <= 07777 && entry.modified.nanoseconds < 1'000'000'000;
  switch (entry.kind) {
    case Kind::folder: entry.tree = reader.read<Tree>(); break;
    case Kind::file: is_valid &= read_content(reader, entry.content); break;
    case Kind::symlink:
      entry.target = reader.read_text<std::uint16_t>();
      is_valid &=
          !entry.target.empty() && entry.target.size() < PATH_MAX && !entry.target.contains('\0');
      break;
    case Kind::fifo: break;
    default: is_valid = false;
  }
  if (!entry.is_folder()) entry.same_as = reader.read_text<std::uint32_t>();
  if (!reader.failed() && !is_name(entry.name)) {
    return fail(Errc::protocol_error, "{} cannot be a file's name", quote(entry.name));
  }
  if (reader.failed() || !is_valid || !is_link_path(entry.same_as)) {
    return fail(Errc::protocol_error, "the entry {} is malformed", quote(entry.name));
  }
  return entry;
}

Result<> read_version(ByteReader& reader) {
  const auto version = reader.read<std::uint8_t>();
  if (version == format_version) return {};
  return fail(Errc::protocol_error, "an object has the format {}, and this berth knows only {}",
              version, format_version);
}

}  // namespace

const Digest& empty_folder() {
  static const Digest digest = digest_of(encode(Folder{}));
  return digest;
}

Totals Entry::totals() const {
  if (is_folder()) return {tree.totals.entries + 1, tree.totals.bytes};
  return {1, content.data_size};
}

bool same_content(const Entry& left, const Entry& right) {
  return left.kind == right.kind && left.content == right.content && left.target == right.target;
}

const Entry* find_entry(const Folder& folder, std::string_view name) {
  const auto found = std::ranges::lower_bound(folder, name, std::less{}, &Entry::name);
  return found != folder.end() && found->name == name ? &*found : nullptr;
}

Totals totals_of(const Folder& folder) {
  Totals sum;
  for (const Entry& entry : folder) {
    sum.entries += entry.totals().entries;
    sum.bytes += entry.totals().bytes;
  }
  return sum;
}

bool is_name(std::string_view name) {
  return !name.empty() && name.size() <= max_name_size && name != "." && name != ".." &&
         !name.contains('/') && !name.contains('\0');
}

std::string child_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!path.empty()) path += '/';
  return path.append(name);
}

std::string encode(const Entry& entry) {
  std::string bytes;
  append_entry(bytes, entry);
  return bytes;
}

FolderEncoder::FolderEncoder() {
  append(bytes_, format_version);
}

void FolderEncoder::add(const Entry& entry) {
  append_entry(bytes_, entry);
  totals_.entries += entry.totals().entries;
  totals_.bytes += entry.totals().bytes;
}

std::string encode(const Folder& folder) {
  FolderEncoder encoder;
  for (const Entry& entry : folder) encoder.add(entry);
  return encoder.bytes();
}

std::string encode(const std::vector<Extent>& extents) {
  std::string bytes;
  append(bytes, format_version);
  for (const Extent& extent : extents) append(bytes, extent);
  return bytes;
}

Result<Entry> decode_entry(std::string_view bytes) {
  ByteReader reader(bytes);
  Entry entry = TRY(read_entry(reader));
  if (reader.finished()) return entry;
  return fail(Errc::protocol_error, "the entry {} is malformed", quote(entry.name));
}

Result<Folder> decode_folder(std::string_view bytes) {
  ByteReader reader(bytes);
  TRY(read_version(reader));
  Folder folder;
  while (reader.has_more()) {
    Entry entry = TRY(read_entry(reader));
    if (!folder.empty() && folder.back().name >= entry.name) {
      return fail(Errc::protocol_error, "{} is repeated or out of order", quote(entry.name));
    }
    folder.push_back(std::move(entry));
  }
  return folder;
}

Result<std::vector<Extent>> decode_extents(std::string_view bytes, const Content& content) {
  ByteReader reader(bytes);
  TRY(read_version(reader));
  std::vector<Extent> extents;
  std::uint64_t size = 0;
  std::uint64_t data_size = 0;
  while (reader.has_more()) {
    const auto extent = reader.read<Extent>();
    const bool fits = extent.size > 0 && extent.size <= content.size - size &&
                      (extent.is_hole() || extent.size <= max_chunk_size);
    if (!fits) return fail(Errc::protocol_error, "a file has an extent of an impossible size");
    if (extent.is_hole() && !extents.empty() && extents.back().is_hole()) {
      return fail(Errc::protocol_error, "a file has two holes in a row");
    }
    size += extent.size;
    if (!extent.is_hole()) data_size += extent.size;
    extents.push_back(extent);
  }
  if (reader.finished() && size == content.size && data_size == content.data_size) return extents;
  return fail(Errc::protocol_error, "a file's extents do not add up to its size");
}

}  // namespace berth::tree
