#include "provider/vm/folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "base/copy.hpp"
#include "base/disk_use.hpp"
#include "base/files.hpp"
#include "wire/codec.hpp"

namespace berth::provider::vm {
namespace {

Result<> move(const std::string& from, const std::string& to) {
  TRY(check(::rename(from.c_str(), to.c_str()), "rename {}", from));
  return {};
}

}  // namespace

std::string Folder::path_of(std::string_view name) const {
  return format("{}/{}", path_, name);
}

bool Folder::exists() const {
  return berth::exists(AT_FDCWD, path_);
}

bool Folder::has(std::string_view name) const {
  return berth::exists(AT_FDCWD, path_of(name));
}

Result<Folder> Folder::begin() const {
  TRY(remove_tree(AT_FDCWD, draft().path_));
  TRY(make_directories(AT_FDCWD, draft().path_, 0700));
  return draft();
}

Result<> Folder::finish() const {
  TRY(draft().sync());
  TRY(move(draft().path_, path_));
  return sync("..");
}

Result<> Folder::remove() const {
  TRY(remove_tree(AT_FDCWD, draft().path_));
  if (!exists()) return {};
  TRY(move(path_, draft().path_));
  return remove_tree(AT_FDCWD, draft().path_);
}

Result<Record> Folder::record() const {
  const auto bytes = read_file(AT_FDCWD, path_of("record"));
  if (!bytes && bytes.error().code != Errc::file_not_found) return Failure(bytes.error());
  auto record = wire::decode<Record>(bytes.value_or(""));
  if (!record) return fail(Errc::damaged, "the VM's record is damaged");
  if (record->version == Record{}.version) return record;
  return fail(Errc::unsupported, "a newer berth saved this VM; upgrade berth");
}

Result<> Folder::put(const Record& record) const {
  return write_file(AT_FDCWD, path_of("record"), wire::encode(record), 0600);
}

Result<> Folder::mark(std::string_view name) const {
  return write_file(AT_FDCWD, path_of(name), "", 0600);
}

Result<> Folder::erase(std::string_view name) const {
  return remove_tree(AT_FDCWD, path_of(name));
}

Result<UniqueFd> Folder::create(std::string_view name) const {
  TRY(erase(name));
  return open_at(AT_FDCWD, path_of(name), O_RDWR | O_CREAT | O_EXCL, 0600);
}

Result<> Folder::link(std::string_view name, const std::string& source) const {
  TRY(erase(name));
  TRY(check(::link(source.c_str(), path_of(name).c_str()), "link {}", source));
  return {};
}

Result<> Folder::copy(std::string_view name, const Folder& source) const {
  const auto original = TRY(open_at(AT_FDCWD, source.path_of(name), O_RDONLY));
  struct stat status{};
  TRY(check(::fstat(original.get(), &status), "inspect the VM's {}", name));
  return copy_data(original.get(), status, TRY(create(name)).get());
}

Result<> Folder::publish(std::string_view name, std::string_view new_name) const {
  TRY(sync(name));
  TRY(move(path_of(name), path_of(new_name)));
  return sync();
}

Result<> Folder::sync(std::string_view name) const {
  TRY(check(::fsync(TRY(open_at(AT_FDCWD, path_of(name), O_RDONLY)).get()), "write {}",
            path_of(name)));
  return {};
}

std::uint64_t Folder::bytes() const {
  std::uint64_t total = 0;
  for (const char* name : {"disk", "swap", memory_file}) total += disk_use(AT_FDCWD, path_of(name));
  return total;
}

}  // namespace berth::provider::vm
