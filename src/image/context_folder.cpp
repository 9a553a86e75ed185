#include "image/context_folder.hpp"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::image {
namespace {

using archive::Kind;

bool leads_outside(int folder, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH};
  const UniqueFd found(
      static_cast<int>(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
  if (found || errno == EXDEV) return !found;
  // What is not there cannot be followed, so its text decides.
  const std::string plain = std::filesystem::path(path).lexically_normal();
  return plain.starts_with('/') || is_within(plain, "..");
}

Result<std::string> path_between(int folder, int file) {
  const std::filesystem::path inner = TRY(read_link(AT_FDCWD, path_of(file)));
  return inner.lexically_relative(TRY(read_link(AT_FDCWD, path_of(folder)))).string();
}

Result<> read_content(int file, const archive::Entry& entry, std::span<char> buffer,
                      const archive::Writer::Output& output) {
  for (std::uint64_t left = entry.size; left > 0;) {
    const std::size_t count = TRY(read_some(file, buffer.first(std::min(left, buffer.size()))));
    if (count == 0) {
      return fail(Errc::conflict, "{} changed while it was being read; try again",
                  quote(entry.path));
    }
    TRY(output({buffer.data(), count}));
    left -= count;
  }
  return {};
}

}  // namespace

Result<ContextFolder> ContextFolder::open(const std::string& boundary, const std::string& path) {
  ContextFolder context;
  context.boundary_ = TRY(open_directory(AT_FDCWD, boundary));
  context.boundary_name_ = boundary;
  if (leads_outside(context.boundary_.get(), path)) {
    return fail(Errc::forbidden, "the context {} leads outside the agent's folder; move it in",
                quote(path));
  }
  context.folder_ =
      TRY(open_resolved(context.boundary_.get(), path, O_RDONLY | O_DIRECTORY, RESOLVE_BENEATH));
  context.path_ = TRY(path_between(context.boundary_.get(), context.folder_.get()));
  if (const std::string name(dockerignore_name); exists(context.folder_.get(), name)) {
    TRY(context.check_link({.path = name}));
    context.ignored_ = TRY(Dockerignore::parse(TRY(read_file(context.folder_.get(), name))));
  }
  return context;
}

Result<std::string> ContextFolder::require_file(const std::string& path) {
  if (leads_outside(folder_.get(), path)) {
    return fail(Errc::forbidden, "{} leads outside the context, {}; move it in", quote(path),
                shown("."));
  }
  const auto file = open_resolved(folder_.get(), path, O_PATH, RESOLVE_BENEATH);
  if (struct stat status{};
      !file || ::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    const std::vector<std::string> names = TRY(sorted_names(folder_.get()));
    return fail(Errc::file_not_found, "the context, {}, has no file {}{}", shown("."), quote(path),
                suggestion(split_path(path).name,
                           std::vector<std::string_view>(names.begin(), names.end())));
  }
  std::string real = TRY(path_between(folder_.get(), file->get()));
  ignored_.keep(path);
  ignored_.keep(real);
  return real;
}

std::string ContextFolder::shown(const std::string& path) const {
  return quote((std::filesystem::path(boundary_name_) / path_ / path).lexically_normal().string());
}

Result<> ContextFolder::check_link(const archive::Entry& link) const {
  const std::string path = format("{}/{}", path_, link.path);
  const std::string target = format("{}/{}", split_path(path).parent, link.target);
  if (!link.target.starts_with('/') && !leads_outside(boundary_.get(), path) &&
      !leads_outside(boundary_.get(), target)) {
    return {};
  }
  return fail(Errc::forbidden,
              "the link {} leads outside the agent's folder; copy in what it leads to, or list it "
              "in .dockerignore",
              shown(link.path));
}

Result<> ContextFolder::visit_one(int folder, const std::string& name, archive::Entry entry,
                                  const Visit& visit) const {
  const bool is_excluded = ignored_.excludes(entry.path);
  if (is_excluded && !ignored_.reaches_into(entry.path)) return {};
  struct stat status{};
  if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("inspect {}", shown(entry.path));
  }
  entry.kind = archive::kind_of(status.st_mode);
  entry.mode = status.st_mode;
  entry.size = status.st_size;
  if (is_excluded && entry.kind != Kind::folder) return {};
  if (entry.kind == Kind::symlink) {
    entry.target = TRY(read_link(folder, name));
    TRY(check_link(entry));
  }
  if (entry.kind != Kind::file && entry.kind != Kind::folder) return visit(neutral(entry), -1);

  const UniqueFd opened(
      ::openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!opened) return fail_errno("read {}", shown(entry.path));
  if (!is_excluded) TRY(visit(neutral(entry), opened.get()));
  return entry.kind == Kind::folder ? walk(opened.get(), entry.path, visit) : Result<>{};
}

Result<> ContextFolder::walk(int folder, const std::string& folder_path, const Visit& visit) const {
  TRY(archive::clean_path(folder_path));
  for (const std::string& name : TRY(sorted_names(folder))) {
    TRY(visit_one(folder, name, {.path = archive::child_path(folder_path, name)}, visit));
  }
  return {};
}

Result<Manifest> ContextFolder::scan() const {
  Manifest manifest;
  std::string buffer(archive::block_size, '\0');
  TRY(walk(folder_.get(), ".", [&](const archive::Entry& entry, int file) -> Result<> {
    TRY(manifest.admit(entry));
    tree::Digester digester;
    TRY(read_content(file, entry, buffer, [&](std::string_view bytes) -> Result<> {
      digester.add(bytes);
      return {};
    }));
    return manifest.add(entry, digester.finish());
  }));
  return manifest;
}

Result<> ContextFolder::pack(int output) const {
  archive::Writer tar(output);
  std::string buffer(archive::block_size, '\0');
  TRY(tar.start());
  TRY(walk(folder_.get(), ".", [&](const archive::Entry& entry, int file) -> Result<> {
    TRY(tar.add_entry(entry));
    return read_content(file, entry, buffer,
                        [&](std::string_view bytes) { return tar.add_content(bytes); });
  }));
  return tar.finish();
}

}  // namespace berth::image
