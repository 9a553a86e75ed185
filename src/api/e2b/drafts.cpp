#include "api/e2b/drafts.hpp"

#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::api::e2b {
namespace {

constexpr std::int64_t lifetime_ms = 3'600'000;
constexpr std::size_t max_builds = 100;
constexpr std::size_t max_uploads = 1000;
constexpr std::size_t max_bookmarks = 1000;

}  // namespace

void Drafts::drop_stale() {
  const std::int64_t oldest = unix_time_ms() - lifetime_ms;
  for (auto& [owner, builds] : builds_)
    std::erase_if(builds,
                  [&](const auto& entry) { return entry.second.record.tagged_ms < oldest; });
  for (auto& [owner, uploads] : uploads_)
    std::erase_if(uploads, [&](const auto& entry) { return entry.second.claimed_ms < oldest; });
  if (bookmarks.size() > max_bookmarks) bookmarks.clear();
}

Result<> Drafts::add(Build build) {
  drop_stale();
  auto& builds = builds_[build.record.owner];
  if (builds.size() == max_builds) {
    return fail(Errc::busy, "{} builds are waiting for their steps, and each does so for an hour",
                max_builds);
  }
  const std::string id = build.record.id;
  builds[id] = std::move(build);
  return {};
}

const Drafts::Build* Drafts::find(const std::string& owner, const std::string& id) const {
  const auto builds = builds_.find(owner);
  return builds != builds_.end() && builds->second.contains(id) ? &builds->second.at(id) : nullptr;
}

Result<Drafts::Build> Drafts::take(const std::string& owner, const std::string& id) {
  if (auto node = builds_[owner].extract(id)) return std::move(node.mapped());
  return fail(Errc::not_found,
              "no build {} is waiting for its steps; if the broker has restarted, build again",
              quote(id));
}

Result<std::string> Drafts::claim_upload(const std::string& owner, const std::string& hash) {
  drop_stale();
  auto& uploads = uploads_[owner];
  if (uploads.size() == max_uploads && !uploads.contains(hash))
    return fail(Errc::busy, "{} uploads are waiting for their builds; copy folders", max_uploads);
  Upload& upload = uploads[hash];
  if (upload.claims++ == 0) upload.token = random_hex(24);
  upload.claimed_ms = unix_time_ms();
  return upload.token;
}

Result<Drafts::Upload> Drafts::take_upload(const std::string& owner, const std::string& hash) {
  auto& uploads = uploads_[owner];
  const auto found = uploads.find(hash);
  if (found == uploads.end() || !found->second.scratch)
    return fail(Errc::invalid_request, "the files of a COPY step have not been uploaded");
  Upload upload = found->second;
  if (--found->second.claims == 0) uploads.erase(found);
  return upload;
}

Result<Drafts::Awaited> Drafts::with_token(std::string_view token) {
  for (auto& [owner, uploads] : uploads_) {
    Awaited awaited{nullptr, arriving_[owner], &arriving_[owner]};
    for (auto& [hash, upload] : uploads) {
      awaited.owners_bytes += upload.size;
      if (equal_in_constant_time(upload.token, token)) awaited.upload = &upload;
    }
    if (awaited.upload != nullptr) return awaited;
  }
  return fail(Errc::unauthorized, "this upload is not awaited; ask for its URL again");
}

}  // namespace berth::api::e2b
