#include "storage/storage.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "storage/s3_blobs.hpp"

namespace berth::storage {

std::string_view name_of(Place place) {
  return place == Place::s3 ? "s3" : "local";
}

std::optional<Place> parse_place(std::string_view name) {
  for (const Place place : {Place::local, Place::s3}) {
    if (name_of(place) == name) return place;
  }
  return std::nullopt;
}

Storage::Storage() = default;
Storage::~Storage() = default;

Result<> Storage::open(const std::string& home, store::Catalog catalog,
                       const std::optional<S3Settings>& settings, const egress::Options& way_out) {
  catalog_.emplace(catalog);
  const store::Placement placement = TRY(catalog.placement());
  if (const auto recorded = parse_place(placement.place)) {
    place_ = *recorded;
    has_leftovers_ = placement.has_leftovers;
  } else {
    TRY(record(settings ? Place::s3 : Place::local, false));
  }
  if (place_ == Place::s3 && !settings) {
    return fail(Errc::invalid_request,
                "refusing to start: this broker's packs are in S3, in a folder named {}, and the "
                "configuration has no store.s3. Put that back; `berth store move local` can then "
                "bring them here",
                placement.id);
  }
  local_ = TRY(workspace::open_folder_blobs(home + "/store"));
  if (settings) {
    s3_ = std::make_unique<S3Blobs>(*settings, way_out, catalog, placement, home + "/store-cache");
  }
  return place_ == Place::local ? doubt_local_if_empty() : Result<>{};
}

// As when its volume is not mounted. A pool has a folder for as long as it has a pack.
Result<> Storage::doubt_local_if_empty() {
  const auto pools = TRY(catalog_->pools(false));
  is_local_doubted_ = !pools.empty() && std::ranges::none_of(pools, [&](const std::string& pool) {
    return exists(AT_FDCWD, local_->describe(pool));
  });
  return {};
}

Result<> Storage::check_local() const {
  if (!is_local_doubted_) return {};
  return fail(Errc::unavailable,
              "{} is not this broker's store: it has none of the workspaces in the database. Put "
              "the right folder there, and restart berthd. If the packs are lost for good, `berth "
              "store claim` goes on without them",
              location_of(Place::local));
}

Result<> Storage::record(Place place, bool has_leftovers) {
  TRY(catalog_->put_place(std::string(name_of(place)), has_leftovers));
  has_leftovers_ = has_leftovers;
  if (place_.exchange(place) != place) ++switches_;
  return {};
}

BlobStore& Storage::store_at(Place place) const {
  return place == Place::s3 ? *s3_ : *local_;
}

std::string Storage::location_of(Place place) const {
  if (place == Place::local) {
    const std::string folder = local_->describe("");
    return folder.substr(0, folder.size() - 1);
  }
  return format("{} at {}", s3_->describe(""), s3_->settings().endpoint.url());
}

// Reads take no lock. One that a move overtook may have looked where the packs no longer are.
template <typename Read>
auto Storage::reading(Read read) -> std::invoke_result_t<Read, BlobStore&> {
  TRY(check_local());
  for (;;) {
    const std::uint64_t switches = switches_;
    auto result = read(store_at(place_));
    if (switches == switches_) return result;
  }
}

template <typename Write>
Result<> Storage::writing(const std::string& key, Write write) {
  TRY(check_local());
  std::unique_lock passing(turnstile_);
  const std::shared_lock lock(writes_);
  passing.unlock();
  const auto written = write(store_at(place_));
  const std::scoped_lock noting(changes_mutex_);
  if (changes_) changes_->insert(key);
  return written;
}

Result<> Storage::put(const std::string& key, std::string_view bytes) {
  return writing(key, [&](BlobStore& store) { return store.put(key, bytes); });
}

Result<> Storage::remove(const std::string& key) {
  return writing(key, [&](BlobStore& store) { return store.remove(key); });
}

Result<std::string> Storage::read(const std::string& key, std::uint64_t offset, std::size_t size) {
  return reading([&](BlobStore& store) { return store.read(key, offset, size); });
}

Result<std::string> Storage::read_cached(const std::string& key, std::uint64_t blob_size,
                                         std::uint64_t offset, std::size_t size) {
  return reading([&](BlobStore& store) { return store.read_cached(key, blob_size, offset, size); });
}

Result<std::vector<BlobInfo>> Storage::list(const std::string& folder) {
  auto blobs = reading([&](BlobStore& store) { return store.list(folder); });
  if (blobs) has_listed_ = true;
  return blobs;
}

Result<std::vector<BlobInfo>> Storage::list_all() {
  return reading([](BlobStore& store) { return store.list_all(); });
}

void Storage::drop_cached(const std::string& key) {
  store_at(place_).drop_cached(key);
}

std::size_t Storage::useful_threads() const {
  return store_at(place_).useful_threads();
}

std::string Storage::describe(const std::string& key) const {
  return store_at(place_).describe(key);
}

Status Storage::status() const {
  const Place place = place_;
  return {place, location_of(place), has_leftovers_, is_moving_};
}

Result<> Storage::check() {
  return place_ == Place::s3 ? s3_->claim().check() : check_local();
}

Result<> Storage::claim() {
  const Result<> usable = check();
  const bool was_refused = !usable;
  // With what it remembers of packs that are gone, it would acknowledge versions that lack them.
  if (was_refused && has_listed_) {
    return fail(Errc::conflict,
                "berthd has used the store as it was before, so restart it first ({})",
                usable.error().message);
  }
  const bool uses_s3 = s3_ && (place_ == Place::s3 || has_leftovers_);
  if (uses_s3 && !s3_->claim().check()) TRY(s3_->claim().take());
  is_local_doubted_ = false;
  return was_refused && has_leftovers_ && s3_ ? salvage_leftovers() : Result<>{};
}

std::vector<Finding> Storage::examine() {
  using Verdict = Finding::Verdict;
  const Status now = status();
  const auto works = now.place == Place::s3 ? s3_->try_requests() : check_local();
  std::vector findings{works ? Finding{"store", Verdict::ok, "packs are in " + now.location}
                             : Finding{"store", Verdict::failed, works.error().message}};
  const auto warn = [&](std::string detail, std::string fix) {
    findings.push_back({"store", Verdict::warning, std::move(detail), std::move(fix)});
  };
  if (now.has_leftovers && !now.is_moving) {
    warn("a move was cut short, and may have left packs in the other place",
         "run `berth store move` again, with the place that they should be in");
  } else if (s3_ && now.place == Place::local && !now.is_moving) {
    const auto usable = s3_->try_requests();
    warn(usable ? "store.s3 works, but is not in use" : usable.error().message,
         "run `berth store move s3` once it is wanted and works, or remove store.s3");
  }
  if (s3_ && !s3_->settings().endpoint.is_secure && !s3_->settings().endpoint.is_loopback()) {
    warn("files go to S3 unencrypted", "give store.s3.endpoint as https://");
  }
  return findings;
}

}  // namespace berth::storage
