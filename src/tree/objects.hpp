#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "tree/digest.hpp"

namespace berth::tree {

// Folders and lists of extents are read far more often than chunks, so a store keeps them together.
enum class Role : std::uint8_t { chunk, structure };

// Where a tree's objects are kept.
class Objects {
 public:
  virtual ~Objects() = default;

  // The bytes, checked against their digest. Fails with `damaged` if they cannot be had.
  virtual Result<std::string> get(const Digest& digest) = 0;
  // Fails the same way, without reading the object.
  virtual Result<std::uint64_t> size_of(const Digest& digest) = 0;
  virtual Result<Digest> put(Role role, std::string_view bytes) = 0;
};

}  // namespace berth::tree
