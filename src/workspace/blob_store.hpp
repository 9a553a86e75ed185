#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace berth::workspace {

struct BlobInfo {
  std::string name;
  std::uint64_t size = 0;
};

// Holds blobs that never change, under keys of the form FOLDER/NAME. Calls block, and may come from
// several threads.
class BlobStore {
 public:
  virtual ~BlobStore() = default;

  // The blob appears whole or not at all. Once this succeeds it survives a loss of power.
  virtual Result<> put(const std::string& key, std::string_view bytes) = 0;
  // Gives fewer bytes only at the blob's end. Fails with `file_not_found` if there is no such blob.
  virtual Result<std::string> read(const std::string& key, std::uint64_t offset,
                                   std::size_t size) = 0;
  // In the order of their names. Only blobs that would survive a loss of power.
  virtual Result<std::vector<BlobInfo>> list(const std::string& folder) = 0;
  // Succeeds if there is no such blob.
  virtual Result<> remove(const std::string& key) = 0;

  // Where the blob is, for messages.
  [[nodiscard]] virtual std::string describe(const std::string& key) const = 0;
};

// Makes the folder if need be. One process may use it at a time.
Result<std::unique_ptr<BlobStore>> open_folder_blobs(const std::string& path);

}  // namespace berth::workspace
