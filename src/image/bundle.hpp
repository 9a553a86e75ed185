#pragma once

#include <map>
#include <string>

#include "base/units.hpp"
#include "image/extent.hpp"
#include "json/json.hpp"

namespace berth::image {

// A file that a manifest refers to.
struct Blob {
  std::string name;
  std::string digest;  // Empty if none is stated.
};

// The members of an uncompressed tar, by name. They are read where they lie, so no name from the
// archive ever reaches the file system.
class Bundle {
 public:
  static constexpr std::size_t max_members = 4'000'000;
  static constexpr std::size_t max_image_members = 20'000;
  static constexpr std::size_t max_document_size = 4 * mib;

  static Result<Bundle> open(Extent tar);

  [[nodiscard]] bool contains(const std::string& name) const { return members_.contains(name); }

  // Fails if there are more members than `find` knows of, as there may be in a root file system.
  [[nodiscard]] Result<> require_all_known() const;

  // Follows links. These check the digest, if there is one.
  [[nodiscard]] Result<Extent> find(const Blob& blob) const;
  // As much as a document may have.
  [[nodiscard]] Result<std::string> read_start(const Blob& blob) const;
  [[nodiscard]] Result<json::Value> read_json(const Blob& blob) const;

 private:
  Result<> add(Member member);
  [[nodiscard]] Result<Extent> locate(const std::string& name) const;

  std::map<std::string, Member> members_;
  std::size_t count_ = 0;
};

// Fails, naming the file, unless the two digests are the same.
Result<> require_digest(std::string_view name, std::string_view stated, std::string_view actual);

}  // namespace berth::image
