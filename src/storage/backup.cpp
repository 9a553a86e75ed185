#include "storage/backup.hpp"

#include <sys/stat.h>

#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "storage/backup_format.hpp"
#include "storage/copying.hpp"
#include "tree/browse.hpp"
#include "tree/stat_cache.hpp"
#include "workspace/parallel.hpp"

namespace berth::storage {
namespace {

using workspace::BlobInfo;

// Of each pool in the database.
using Roots = std::map<std::string, std::vector<tree::Digest>, std::less<>>;

Result<Roots> roots_in(const std::string& database_path) {
  auto database = TRY(store::Database::open(database_path));
  store::Catalog catalog(database);
  Roots roots;
  for (const std::string& pool : TRY(catalog.pools(true)))
    roots[pool] = TRY(catalog.roots_in(pool));
  return roots;
}

// By an index of its own, since the broker's still has a pack that has vanished.
Result<> find_all_objects(workspace::BlobStore& blobs, const std::string& pool,
                          std::vector<tree::Digest> folders) {
  workspace::Session objects(std::make_shared<workspace::Pool>(blobs, pool),
                             workspace::Session::ForUpkeep{});
  tree::DigestSet seen{tree::empty_folder()};
  while (!folders.empty()) {
    const tree::Digest folder = folders.back();
    folders.pop_back();
    if (!seen.insert(folder).second) continue;
    for (const tree::Entry& entry : TRY(tree::read_folder(objects, folder))) {
      if (entry.is_folder()) folders.push_back(entry.tree.digest);
      for (const tree::Extent& extent : TRY(tree::extents_of(objects, entry.content))) {
        if (!extent.is_hole()) TRY(objects.size_of(extent.digest));
      }
    }
  }
  return {};
}

Result<> add_file(BackupWriter& writer, const std::string& name, int file) {
  std::string piece;
  resize_unfilled(piece, mib);
  for (bool is_first = true;; is_first = false) {
    const std::size_t size = TRY(read_some(file, piece));
    if (size > 0 || is_first) TRY(writer.write({EntryType::file, name, {piece.data(), size}}));
    if (size == 0) return {};
  }
}

// A file or a folder, if it is there. Records are replaced by renaming, so each is read whole.
Result<> write_from_home(BackupWriter& writer, const std::string& home, const std::string& name) {
  const auto opened = open_at(AT_FDCWD, format("{}/{}", home, name), O_RDONLY | O_NONBLOCK);
  if (!opened && opened.error().code == Errc::file_not_found) return {};
  if (!opened) return Failure(opened.error());
  struct stat status{};
  TRY(check(::fstat(opened->get(), &status), "inspect {}", quote(name)));
  if (S_ISREG(status.st_mode)) return add_file(writer, name, opened->get());
  if (!S_ISDIR(status.st_mode)) return {};
  for (const std::string& inner : TRY(sorted_names(opened->get()))) {
    if (!is_staging_name(inner)) TRY(write_from_home(writer, home, format("{}/{}", name, inner)));
  }
  return {};
}

Result<std::vector<BlobInfo>> packs_of(workspace::BlobStore& blobs, const Roots& roots) {
  auto packs = TRY(blobs.list_all());
  std::erase_if(packs, [&](const BlobInfo& pack) {
    return !pack.name.ends_with(".pack") || !roots.contains(split(pack.name, '/').front());
  });
  return packs;
}

Result<> write_packs(BackupWriter& writer, workspace::BlobStore& blobs,
                     const std::vector<BlobInfo>& packs, const Roots& roots) {
  const auto warn = [&](const std::string& problem) {
    return writer.write(
        {EntryType::note, "",
         problem + "; `berth workspace verify` names the versions that this costs"});
  };
  TRY(workspace::map_in_order(
      packs, std::min(copies_at_once, blobs.useful_threads()),
      [&](const BlobInfo& listed) { return read_whole(blobs, listed); },
      [&](const BlobInfo& listed, Result<std::optional<WholePack>> read) -> Result<> {
        const auto pack = TRY(std::move(read));
        if (!pack) return {};  // It was on its way out before the backup began.
        if (!pack->is_intact) TRY(warn(format("the pack {} is damaged", listed.name)));
        return writer.write({EntryType::pack, listed.name, pack->bytes});
      }));
  for (const auto& [pool, folders] : roots) {
    const Result<> found = find_all_objects(blobs, pool, folders);
    if (!found && found.error().code != Errc::damaged) return found;
    if (!found) TRY(warn(format("the pool {} is not whole: {}", pool, found.error().message)));
  }
  return {};
}

// From before the database is copied, no pack that it could refer to is removed.
Result<> write_all_entries(BackupWriter& writer, workspace::Repository& repository,
                           const std::string& home, const std::string& folder) {
  const auto kept = repository.pools.keep_all_packs();
  const std::string copy = format("{}/{}", folder, database_name);
  TRY(repository.catalog.copy_to(copy));
  const Roots roots = TRY(roots_in(copy));
  workspace::BlobStore& blobs = repository.pools.blobs();
  const auto packs = TRY(packs_of(blobs, roots));

  TRY(write_from_home(writer, folder, std::string(database_name)));
  for (const auto name : {key_name, config_name}) {
    TRY(write_from_home(writer, home, std::string(name)));
  }
  for (const auto name : record_folders) TRY(write_from_home(writer, home, std::string(name)));
  TRY(write_packs(writer, blobs, packs, roots));
  return writer.write({EntryType::end, "", ""});
}

}  // namespace

Result<> write_backup(workspace::Repository& repository, const std::string& home,
                      const std::string& scratch, const tree::Sink& sink) {
  const std::string folder = format("{}/backup-{}", scratch, random_hex(8));
  TRY(make_directories(AT_FDCWD, folder, 0700));
  const Defer tidy([&] { ignore(remove_tree(AT_FDCWD, folder)); });
  BackupWriter writer(sink);
  const auto written = write_all_entries(writer, repository, home, folder);
  if (written || !writer.has_begun()) return written;
  log::warning("backup_failed", {{"error", written.error().message}});
  ignore(writer.write({EntryType::failure, "", written.error().message}));
  return written;  // The response is cut short too, for a client that does not read the entries.
}

}  // namespace berth::storage
