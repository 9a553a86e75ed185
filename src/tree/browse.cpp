#include "tree/browse.hpp"

#include "base/text.hpp"
#include "tree/compare.hpp"
#include "tree/content.hpp"

namespace berth::tree {

Result<Folder> read_folder(Objects& objects, const Digest& digest) {
  if (digest == empty_folder()) return Folder{};
  return decode_folder(TRY(objects.get(digest)));
}

Result<Tree> write_folder(Objects& objects, const Folder& folder) {
  if (folder.empty()) return Tree{};
  const std::string bytes = encode(folder);
  if (bytes.size() > max_object_size) {
    return fail(Errc::too_large, "a folder's names may take {} MiB to list", max_object_size / mib);
  }
  return Tree{TRY(objects.put(Role::structure, bytes)), totals_of(folder)};
}

Result<std::vector<Extent>> extents_of(Objects& objects, const Content& content) {
  if (content.is_split) return decode_extents(TRY(objects.get(content.digest)), content);
  if (content.size == 0) return std::vector<Extent>{};
  const Extent whole{content.digest, content.size};
  if (whole.is_hole()) return fail(Errc::protocol_error, "a file has no digest");
  return std::vector{whole};
}

Result<> read_content(Objects& objects, const Content& content, const Sink& sink) {
  for (const Extent& extent : TRY(extents_of(objects, content))) {
    if (!extent.is_hole()) {
      TRY(sink(TRY(objects.get(extent.digest))));
      continue;
    }
    const std::string zeros(std::min<std::uint64_t>(extent.size, max_chunk_size), '\0');
    for (std::uint64_t done = 0; done < extent.size; done += zeros.size()) {
      TRY(sink(std::string_view(zeros).substr(0, extent.size - done)));
    }
  }
  return {};
}

Result<Content> write_content(Objects& objects, const Source& source) {
  ContentBuilder builder([&](std::string_view chunk) { return objects.put(Role::chunk, chunk); });
  for (std::string piece = TRY(source()); !piece.empty(); piece = TRY(source())) {
    TRY(builder.add(piece));
  }
  const auto [content, list] = TRY(builder.finish());
  if (content.is_split) TRY(objects.put(Role::structure, list));
  return content;
}

Result<std::optional<Entry>> Browser::find(std::string_view path) {
  Entry entry{.kind = Kind::folder, .mode = 0755, .tree = root_};
  std::size_t depth = 0;
  for (const auto name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    if (!entry.is_folder()) return std::nullopt;
    if (depth == last_way_.size() || last_way_[depth].first != entry.tree.digest) {
      last_way_.resize(depth);
      last_way_.emplace_back(entry.tree.digest, TRY(read_folder(objects_, entry.tree.digest)));
    }
    const Entry* found = find_entry(last_way_[depth++].second, name);
    if (found == nullptr) return std::nullopt;
    entry = *found;
  }
  return entry;
}

Result<bool> Browser::can_link(std::string_view path, const Entry& entry) {
  if (entry.same_as.empty() || order_key(entry.same_as) >= order_key(path)) return false;
  const auto first = TRY(find(entry.same_as));
  return first && same_content(*first, entry) && first->mode == entry.mode;
}

Failure failure_at(std::string_view path, const Error& error) {
  return fail(error.code, "{}: {}", path.empty() ? "the top folder" : quote(path), error.message);
}

}  // namespace berth::tree
