#pragma once

#include <map>

#include "store/store.hpp"

namespace berth::api::e2b {

// A template's build has its id and its files before it has its steps. Until then they are kept
// here, for an hour at most, and not across a restart.
class Drafts {
 public:
  struct Build {
    store::TemplateRecord record;
    std::vector<std::string> tags;
  };

  // The tar for one COPY step. Builds that name the same hash share it.
  struct Upload {
    std::string token;  // Its URL has no other credential.
    std::shared_ptr<const std::string> scratch;
    std::uint64_t size = 0;
    int claims = 0;
    std::int64_t claimed_ms = 0;

    [[nodiscard]] std::string path() const { return *scratch + "/upload"; }
  };

  Result<> add(Build build);
  [[nodiscard]] const Build* find(const std::string& owner, const std::string& id) const;
  Result<Build> take(const std::string& owner, const std::string& id);

  // Returns the token.
  Result<std::string> claim_upload(const std::string& owner, const std::string& hash);
  // Gives up a claim. Fails if nothing has been uploaded.
  Result<Upload> take_upload(const std::string& owner, const std::string& hash);

  struct Awaited {
    Upload* upload;  // Until the next suspension.
    std::uint64_t owners_bytes;
    std::uint64_t* arriving;  // Those of them that belong to uploads still under way.
  };
  Result<Awaited> with_token(std::string_view token);

  // By a build's id: how many lines of its log were read last, and their bytes.
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> bookmarks;

 private:
  void drop_stale();

  std::map<std::string, std::map<std::string, Build>> builds_;
  std::map<std::string, std::map<std::string, Upload>> uploads_;
  std::map<std::string, std::uint64_t> arriving_;
};

}  // namespace berth::api::e2b
