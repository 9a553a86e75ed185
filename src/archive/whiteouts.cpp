#include "archive/whiteouts.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::archive {
namespace {

constexpr std::string_view prefix = ".wh.";
constexpr std::string_view opaque_marker = ".wh..wh..opq";

}  // namespace

bool is_whiteout(std::string_view path) {
  return path.starts_with(prefix) || path.contains("/.wh.");
}

Result<> Whiteouts::apply(const std::string& whiteout) {
  const auto [folder, name] = split_path(whiteout);
  if (is_whiteout(folder)) return {};  // AUFS kept its own records in such folders.

  const std::string hidden = name.substr(prefix.size());
  if (hidden.empty() || hidden == "." || hidden == "..") {
    return fail(Errc::invalid_request, "the whiteout {} names no file", quote(whiteout));
  }
  auto removed =
      name == opaque_marker ? remove_content(folder) : remove(child_path(folder, hidden));
  destination_.forget_paths();
  // Some tools white out what was in a folder even though a file has taken its place.
  if (!removed && removed.error().code == Errc::not_a_directory) return {};
  return removed;
}

Result<> Whiteouts::remove(const std::string& path) {
  auto place = TRY(destination_.place_of(path));
  struct stat status{};
  if (::fstatat(place.folder, place.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return {};
    return fail_errno("inspect {}", quote(path));
  }
  const bool is_folder = S_ISDIR(status.st_mode);
  if (is_folder) {
    TRY(remove_content(path));
    place = TRY(destination_.place_of(path));
  }
  if (spared_.contains({place.folder_inode, place.name})) return {};
  if (::unlinkat(place.folder, place.name.c_str(), is_folder ? AT_REMOVEDIR : 0) == 0) return {};
  if (errno == ENOTEMPTY) return {};  // It holds something that was spared.
  return fail_errno("remove {}", quote(path));
}

Result<> Whiteouts::remove_content(const std::string& folder) {
  const auto inside = TRY(destination_.place_of(child_path(folder, opaque_marker)));
  for (const auto& name : TRY(sorted_names(inside.folder))) {
    TRY(remove(TRY(clean_path(child_path(folder, name)))));
  }
  return {};
}

}  // namespace berth::archive
