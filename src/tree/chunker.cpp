#include "tree/chunker.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "tree/folder.hpp"

// A gear hash with normalised chunking, as in the FastCDC paper. Other constants would still read
// every stored tree, but would share no chunks with them.
namespace berth::tree {
namespace {

constexpr std::size_t min_size = 64 * kib;
constexpr std::size_t usual_size = 256 * kib;
constexpr std::uint64_t strict_mask = ~0ULL << (64 - 20);  // Before the usual size.
constexpr std::uint64_t loose_mask = ~0ULL << (64 - 16);

// The first outputs of SplitMix64 from the seed 0.
constexpr auto gear = [] {
  std::array<std::uint64_t, 256> table{};
  std::uint64_t state = 0;
  for (std::uint64_t& value : table) {
    value = state += 0x9E37'79B9'7F4A'7C15;
    value = (value ^ (value >> 30)) * 0xBF58'476D'1CE4'E5B9;
    value = (value ^ (value >> 27)) * 0x94D0'49BB'1331'11EB;
    value ^= value >> 31;
  }
  return table;
}();

}  // namespace

std::size_t first_chunk_size(std::string_view bytes) {
  const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
  const std::size_t end = std::min(bytes.size(), max_chunk_size);
  std::uint64_t hash = 0;
  std::size_t size = std::min(min_size, end);
  for (const auto& [limit, mask] :
       {std::pair(std::min(usual_size, end), strict_mask), std::pair(end, loose_mask)}) {
#pragma unroll 8
    for (; size < limit; ++size) {
      hash = (hash << 1) + gear[data[size]];
      if ((hash & mask) == 0) return size + 1;
    }
  }
  return end;
}

}  // namespace berth::tree
