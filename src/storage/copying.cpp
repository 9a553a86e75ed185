#include "storage/copying.hpp"

#include "workspace/pack.hpp"

namespace berth::storage {

Result<std::optional<WholePack>> read_whole(workspace::BlobStore& store,
                                            const workspace::BlobInfo& pack) {
  if (pack.size > max_pack_size) {
    return fail(Errc::too_large, "{} is too large to be a pack; remove it from the store",
                store.describe(pack.name));
  }
  constexpr int most_readings = 3;
  std::optional<std::string> earlier;
  for (int reading = 0; reading < most_readings; ++reading) {
    auto bytes = store.read(pack.name, 0, pack.size);
    if (!bytes && bytes.error().code == Errc::file_not_found) return std::nullopt;
    if (!bytes) return Failure(bytes.error());
    const bool is_intact = workspace::is_intact(*bytes);
    if (is_intact || *bytes == earlier) return WholePack{std::move(*bytes), is_intact};
    earlier = std::move(*bytes);
  }
  return fail(Errc::unavailable, "{} gives other bytes each time; check the disk or the network",
              store.describe(pack.name));
}

Result<> put_proven(workspace::BlobStore& to, const std::string& key, std::string_view bytes,
                    bool may_be_there) {
  const auto is_there = [&]() -> Result<bool> {
    const auto found = to.read(key, 0, bytes.size() + 1);
    if (!found && found.error().code != Errc::file_not_found) return Failure(found.error());
    return found && *found == bytes;
  };
  if (may_be_there && TRY(is_there())) return {};
  TRY(to.put(key, bytes));
  if (TRY(is_there())) return {};
  return fail(Errc::unavailable,
              "{} does not read back as it was written; check that store, and try again",
              to.describe(key));
}

}  // namespace berth::storage
