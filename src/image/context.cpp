#include "image/context.hpp"

#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::image {
namespace {

using archive::Kind;

constexpr std::string_view fingerprint_version = "berth-environment-1";
constexpr std::string_view folder_item = "d";
constexpr std::uint64_t max_name_bytes = 64 * mib;
constexpr time_t year_2000 = 946'684'800;  // Not 0: a zip file cannot hold a time before 1980.

std::string item_for(const archive::Entry& entry, const tree::Digest& content) {
  if (entry.kind == Kind::folder) return std::string(folder_item);
  if (entry.kind == Kind::symlink) return "l" + entry.target;
  return ((entry.mode & S_IXUSR) != 0 ? "x" : "f") + content.hex();
}

Result<tree::Digest> copy_content(archive::Reader& input, const archive::Entry& entry,
                                  const archive::Writer::Output& output) {
  tree::Digester digester;
  std::int64_t copied = 0;
  for (auto piece = TRY(input.next_piece()); piece && piece->offset == copied;
       piece = TRY(input.next_piece())) {
    digester.add(piece->bytes);
    TRY(output(piece->bytes));
    copied += std::ssize(piece->bytes);
  }
  if (copied == entry.size) return digester.finish();
  return fail(Errc::invalid_request, "{} has holes in the tar; make it without --sparse",
              quote(entry.path));
}

}  // namespace

Result<> Manifest::admit(const archive::Entry& entry) {
  if (entry.kind != Kind::file && entry.kind != Kind::folder && entry.kind != Kind::symlink) {
    return fail(
        Errc::invalid_request, "{} is {}", quote(entry.path),
        entry.kind == Kind::hard_link
            ? "a hard link; make the tar with --hard-dereference"
            : "not a file, folder or symbolic link; remove it, or list it in .dockerignore");
  }
  if (entry.kind == Kind::file)
    bytes_ += std::min<std::uint64_t>(entry.size, max_context_bytes + 1);
  if (items_.size() < max_context_entries && name_bytes_ <= max_name_bytes &&
      bytes_ <= max_context_bytes) {
    return {};
  }
  return fail(Errc::too_large,
              "a context may have {} files, {} MiB of names and {} GiB at most; list what the "
              "build does not need in .dockerignore",
              max_context_entries, max_name_bytes / mib, max_context_bytes / gib);
}

Result<> Manifest::add(const archive::Entry& entry, const tree::Digest& content) {
  std::string item = item_for(entry, content);
  for (std::string path = entry.path; path != "."; path = split_path(path).parent) {
    const auto [place, is_new] = items_.emplace(path, item);
    if (!is_new && item == folder_item && place->second == folder_item) break;
    if (!is_new) return fail(Errc::invalid_request, "the context has {} twice", quote(path));
    name_bytes_ += path.size() + item.size();
    item = folder_item;
  }
  return {};
}

std::string Manifest::fingerprint(const Environment& environment) const {
  tree::Digester digester;
  const auto add_field = [&](std::string_view text) {
    digester.add(text);
    digester.add({"\0", 1});
  };
  add_field(fingerprint_version);
  add_field(environment.dockerfile);
  add_field(environment.target);
  add_field(environment.verify_command);
  for (const StringMap* pairs : {&environment.build_args, &items_}) {
    for (const auto& [name, value] : *pairs) {
      add_field(name);
      add_field(value);
    }
    add_field("");
  }
  return digester.finish().hex();
}

archive::Entry neutral(archive::Entry entry) {
  const bool is_file = entry.kind == Kind::file;
  return {.kind = entry.kind,
          .path = std::move(entry.path),
          .target = entry.kind == Kind::symlink ? std::move(entry.target) : "",
          .mode = is_file && (entry.mode & S_IXUSR) == 0 ? 0644U : 0755U,
          .modified{.tv_sec = year_2000},
          .size = is_file ? entry.size : 0};
}

Result<ReceivedContext> receive_context(archive::Reader& input, const Environment& environment,
                                        archive::Writer& output) {
  ReceivedContext received;
  bool has_dockerfile = false;
  TRY(output.start());
  while (auto next = TRY(input.next_entry())) {
    next->path = TRY(archive::clean_path(next->path));
    if (next->path == ".") continue;
    TRY(received.manifest.admit(*next));
    const archive::Entry entry = neutral(std::move(*next));
    const bool is_dockerfile = entry.kind == Kind::file && entry.path == environment.dockerfile;
    if (is_dockerfile && std::cmp_greater(entry.size, max_dockerfile_bytes)) {
      return fail(Errc::too_large, "a Dockerfile may be {} MiB at most",
                  max_dockerfile_bytes / mib);
    }
    has_dockerfile = has_dockerfile || is_dockerfile;
    // It has been applied, and the builders would each apply it again in a way of their own.
    const bool is_kept = entry.path != dockerignore_name;
    if (is_kept) TRY(output.add_entry(entry));
    const tree::Digest content = TRY(copy_content(input, entry, [&](std::string_view bytes) {
      if (is_dockerfile) received.dockerfile += bytes;
      return is_kept ? output.add_content(bytes) : Result<>{};
    }));
    TRY(received.manifest.add(entry, content));
  }
  TRY(output.finish());
  if (has_dockerfile) return received;
  return fail(Errc::invalid_request, "the context has no file {}", quote(environment.dockerfile));
}

}  // namespace berth::image
