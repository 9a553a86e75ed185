#pragma once

#include <map>
#include <string>

#include "archive/reader.hpp"
#include "archive/writer.hpp"
#include "profile/spec.hpp"
#include "tree/digest.hpp"

// A build's context, and its fingerprint; docs/profiles.md gives the bytes. These calls block.
namespace berth::image {

inline constexpr std::size_t max_context_entries = 500'000;
inline constexpr std::uint64_t max_context_bytes = 8 * gib;
inline constexpr std::size_t max_dockerfile_bytes = mib;
inline constexpr std::string_view dockerignore_name = ".dockerignore";

// All of a context that can change a build.
class Manifest {
 public:
  // Counts an entry against the limits, before its content is read.
  Result<> admit(const archive::Entry& entry);
  // `content` is for a file. The folders on the way to it need not be added.
  Result<> add(const archive::Entry& entry, const tree::Digest& content = {});

  [[nodiscard]] std::size_t entries() const { return items_.size(); }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::string fingerprint(const Environment& environment) const;

 private:
  std::map<std::string, std::string> items_;  // A letter for its kind, and its digest or target.
  std::uint64_t bytes_ = 0;
  std::uint64_t name_bytes_ = 0;
};

// With nothing of the machine that it came from: owner, time, or mode but for the executable bit.
archive::Entry neutral(archive::Entry entry);

struct ReceivedContext {
  Manifest manifest;
  std::string dockerfile;
};

// Hashes a tar of a context, and writes just what was hashed as another.
Result<ReceivedContext> receive_context(archive::Reader& input, const Environment& environment,
                                        archive::Writer& output);

}  // namespace berth::image
