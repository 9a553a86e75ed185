#include "api/e2b/files.hpp"

#include <filesystem>

#include "base/files.hpp"

namespace berth::api::e2b {
namespace {

using wire::FileType;

const char* name_of(FileType type) {
  switch (type) {
    case FileType::file: return "FILE_TYPE_FILE";
    case FileType::directory: return "FILE_TYPE_DIRECTORY";
    case FileType::symlink: return "FILE_TYPE_SYMLINK";
    default: return "FILE_TYPE_UNSPECIFIED";
  }
}

std::string permissions_of(const wire::FileInfo& file) {
  std::string letters = "-rwxrwxrwx";
  if (file.type == FileType::directory) letters[0] = 'd';
  if (file.type == FileType::symlink) letters[0] = 'L';
  for (unsigned bit = 0; bit < 9; ++bit) {
    if (((file.mode >> bit) & 1U) == 0) letters[9 - bit] = '-';
  }
  return letters;
}

}  // namespace

wire::StartFileJob file_job(const Call& call, wire::FileAction action, const std::string& path) {
  return {.action = action,
          .path = path.empty() ? "~" : path,
          .user = call.user,
          .is_login = true,
          .attribute_prefix = "user.e2b."};
}

std::string plain_path(const std::string& path) {
  std::string plain = std::filesystem::path(path).lexically_normal();
  if (plain.size() > 1 && plain.ends_with('/')) plain.pop_back();
  return to_utf8(plain);
}

void add_metadata(json::Object& view, const wire::FileInfo& file) {
  json::Object metadata;
  for (const auto& [name, value] : file.attributes) metadata[to_utf8(name)] = to_utf8(value);
  if (!metadata.empty()) view["metadata"] = std::move(metadata);
}

json::Object entry_view(const wire::FileInfo& file) {
  constexpr std::int64_t year_1 = -62'135'596'800'000;  // Protobuf has no time outside these.
  constexpr std::int64_t year_9999 = 253'370'764'800'000;
  const std::string path = plain_path(file.path);
  json::Object view{{"name", split_path(path).name},
                    {"path", path},
                    {"type", name_of(file.target_type.value_or(file.type))},
                    {"size", std::to_string(file.size)},
                    {"mode", file.mode & 0777U},
                    {"permissions", permissions_of(file)},
                    {"owner", to_utf8(file.owner)},
                    {"group", to_utf8(file.group)},
                    {"modifiedTime", format_time(std::clamp(file.modified_ms, year_1, year_9999))}};
  if (file.type == FileType::symlink) {
    view["isSymlink"] = true;
    view["symlinkTarget"] = to_utf8(file.target);
  }
  add_metadata(view, file);
  return view;
}

}  // namespace berth::api::e2b
