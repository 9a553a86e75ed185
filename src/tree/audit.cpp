#include "tree/audit.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include "base/text.hpp"
#include "tree/browse.hpp"

namespace berth::tree {
namespace {

// Each folder on the way down is held in memory. This bounds their entries together.
constexpr std::size_t max_open_entries = 1'000'000;

Result<> check_chunk(Objects& objects, const Extent& extent) {
  if (extent.is_hole() || TRY(objects.size_of(extent.digest)) == extent.size) return {};
  return fail(Errc::protocol_error, "a chunk is not of the size that its file says");
}

// A list can be long, and many files can share it.
using SoundLists = boost::unordered_flat_map<Digest, Content>;

Result<> check_content(Objects& objects, const Content& content, SoundLists& sound_lists) {
  if (content.is_split) {
    const auto [earlier, is_new] = sound_lists.try_emplace(content.digest, content);
    if (!is_new && earlier->second == content) return {};
  }
  for (const Extent& extent : TRY(extents_of(objects, content))) TRY(check_chunk(objects, extent));
  return {};
}

// A folder's totals are checked before what is in it, so that no walk is longer than the root says.
bool adds_up(const Folder& folder, Totals claimed) {
  for (const Entry& entry : folder) {
    const Totals part = entry.totals();
    if (part.entries == 0 || part.entries > claimed.entries || part.bytes > claimed.bytes) {
      return false;
    }
    claimed.entries -= part.entries;
    claimed.bytes -= part.bytes;
  }
  return claimed == Totals{};
}

struct Place {
  SoundLists* sound_lists = nullptr;  // Null if only folders are checked.
  std::string path;
  std::size_t depth = 0;
  std::size_t open_entries = 0;
};

Result<Folder> read_sound_folder(Objects& objects, const Tree& tree, const Place& place) {
  Folder folder = TRY(read_folder(objects, tree.digest));
  if (!folder.empty() && place.depth == max_depth) {
    return fail(Errc::protocol_error, "it is more than {} folders deep", max_depth);
  }
  if (place.open_entries + folder.size() > max_open_entries) {
    return fail(Errc::too_large, "it and the folders above it hold over {} names",
                max_open_entries);
  }
  if (!adds_up(folder, tree.totals)) return fail(Errc::protocol_error, "its totals do not add up");
  return folder;
}

Result<> check_folder(Objects& objects, const Tree& tree, const Tree& known, const Place& place) {
  if (tree == known) return {};
  const Folder folder = TRY(at_path(place.path, read_sound_folder(objects, tree, place)));
  const Folder known_folder = read_folder(objects, known.digest).value_or(Folder{});
  for (const Entry& entry : folder) {
    const Entry* earlier = find_entry(known_folder, entry.name);
    if (entry.is_folder()) {
      TRY(check_folder(objects, entry.tree, earlier != nullptr ? earlier->tree : Tree{},
                       {place.sound_lists, child_path(place.path, entry.name), place.depth + 1,
                        place.open_entries + folder.size()}));
    } else if (place.sound_lists != nullptr && entry.kind == Kind::file &&
               (earlier == nullptr || !same_content(entry, *earlier))) {
      if (auto whole = check_content(objects, entry.content, *place.sound_lists); !whole) {
        return at_path(child_path(place.path, entry.name), std::move(whole));
      }
    }
  }
  return {};
}

}  // namespace

Failure too_many_bytes(const Totals& quota) {
  return fail(Errc::quota_exceeded, "the files hold more than the quota of {}",
              human_size(quota.bytes));
}

Failure too_many_entries(const Totals& quota) {
  return fail(Errc::quota_exceeded, "there are more files and folders than the quota of {}",
              quota.entries);
}

Result<> check_quota(const Totals& totals, const Totals& quota) {
  if (totals.bytes > quota.bytes) return too_many_bytes(quota);
  if (totals.entries > quota.entries) return too_many_entries(quota);
  return {};
}

Result<> audit(Objects& objects, const Tree& tree, const Tree& known_whole, const Totals& quota) {
  if (tree == known_whole) return {};
  TRY(check_quota(tree.totals, quota));
  SoundLists sound_lists;
  return check_folder(objects, tree, known_whole, {&sound_lists});
}

Result<> audit_folders(Objects& objects, const Tree& tree, std::uint64_t max_entries) {
  TRY(check_quota(tree.totals, {max_entries, UINT64_MAX}));
  return check_folder(objects, tree, {}, {});
}

}  // namespace berth::tree
