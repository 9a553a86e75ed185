#include "tree/stat_cache.hpp"

#include "tree/bytes.hpp"

namespace berth::tree {
namespace {

constexpr std::uint32_t cache_version = 1;

// FNV-1a. Unlike std::hash it is the same in every build.
std::uint64_t hash_of(std::string_view name) {
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const unsigned char byte : name) hash = (hash ^ byte) * 0x100'0000'01B3;
  return hash;
}

}  // namespace

StatCache::Stamp StatCache::stamp_of(std::string_view name, const struct stat& status) {
  return {status.st_ino, hash_of(name), nanoseconds(status.st_ctim), nanoseconds(status.st_mtim),
          static_cast<std::uint64_t>(status.st_size)};
}

const StatCache::Row* StatCache::row_for(const Stamp& stamp) const {
  if (next_row_ < rows_.size() && rows_[next_row_].stamp == stamp) return &rows_[next_row_++];
  if (row_numbers_.empty()) {
    row_numbers_.reserve(rows_.size());
    for (std::uint32_t number = 0; const Row& row : rows_) {
      row_numbers_[row.stamp.inode + row.stamp.name_hash] = number++;
    }
  }
  const auto found = row_numbers_.find(stamp.inode + stamp.name_hash);
  if (found == row_numbers_.end()) return nullptr;
  next_row_ = found->second + 1;
  return &rows_[found->second];
}

std::optional<Content> StatCache::find(std::string_view name, const struct stat& status) const {
  const Stamp stamp = stamp_of(name, status);
  const Row* row = row_for(stamp);
  if (row == nullptr || row->stamp != stamp || row->is_settled == 0) return std::nullopt;
  return Content{row->digest, stamp.size, row->data_size, row->is_split != 0};
}

bool StatCache::contradicts(std::string_view name, const struct stat& status,
                            const Content& content) const {
  const Stamp stamp = stamp_of(name, status);
  const Row* row = row_for(stamp);
  return row != nullptr && stamp.changed_ns <= row->stamp.changed_ns &&
         row->digest != content.digest;
}

std::string_view StatCache::list_of(const Content& content) const {
  if (!content.is_split) return {};
  const auto found = lists_.find(content.digest);
  return found != lists_.end() ? std::string_view(found->second) : "";
}

DigestSet StatCache::content_objects() const {
  DigestSet objects;
  objects.reserve(rows_.size());
  for (const Row& row : rows_) objects.insert(row.digest);
  for (const auto& [digest, list] : lists_) {
    ByteReader reader(list);
    reader.read<std::uint8_t>();
    while (reader.has_more()) objects.insert(reader.read<Extent>().digest);
  }
  return objects;
}

void StatCache::add_file(std::string_view name, const struct stat& status, bool is_settled,
                         const Content& content, std::string_view list) {
  const Stamp stamp = stamp_of(name, status);
  rows_.push_back({stamp, content.data_size, content.digest, content.is_split,
                   is_settled && stamp.size == content.size});
  if (content.is_split) lists_.try_emplace(content.digest, list);
  if (!row_numbers_.empty()) row_numbers_.clear();
}

void StatCache::follow(std::span<const Move> moves) {
  boost::unordered_flat_map<std::uint64_t, const Move*> by_inode;
  for (const Move& move : moves) by_inode[move.inode] = &move;
  for (Row& row : rows_) {
    const auto found = by_inode.find(row.stamp.inode);
    if (found == by_inode.end() || found->second->changed_ns != row.stamp.changed_ns) continue;
    row.stamp.inode = found->second->copy_inode;
    row.stamp.changed_ns = found->second->copy_changed_ns;
  }
  row_numbers_.clear();
}

std::string StatCache::encode() const {
  std::string bytes;
  bytes.reserve((rows_.size() * sizeof(Row)) + ((folders_.size() + 4) * sizeof(Digest)));
  append(bytes, cache_version);
  append(bytes, root);
  append(bytes, static_cast<std::uint32_t>(rows_.size()));
  for (const Row& row : rows_) append(bytes, row);
  append(bytes, static_cast<std::uint32_t>(folders_.size()));
  for (const Digest& digest : folders_) append(bytes, digest);
  for (const auto& [digest, list] : lists_) {
    append(bytes, digest);
    append_text<std::uint32_t>(bytes, list);
  }
  append(bytes, digest_of(bytes));
  return bytes;
}

std::optional<StatCache> StatCache::decode(std::string_view bytes) {
  if (bytes.size() < sizeof(Digest)) return std::nullopt;
  const auto body = bytes.substr(0, bytes.size() - sizeof(Digest));
  ByteReader reader(body);
  if (!bytes.ends_with(digest_of(body).raw()) || reader.read<std::uint32_t>() != cache_version) {
    return std::nullopt;
  }
  StatCache cache;
  cache.root = reader.read<Digest>();
  cache.rows_.reserve(body.size() / sizeof(Row));
  for (auto count = reader.read<std::uint32_t>(); count > 0 && reader.has_more(); --count) {
    cache.rows_.push_back(reader.read<Row>());
  }
  for (auto count = reader.read<std::uint32_t>(); count > 0 && reader.has_more(); --count) {
    cache.folders_.insert(reader.read<Digest>());
  }
  while (reader.has_more()) {
    const auto digest = reader.read<Digest>();
    cache.lists_.emplace(digest, reader.read_text<std::uint32_t>());
  }
  if (!reader.finished()) return std::nullopt;
  return cache;
}

}  // namespace berth::tree
