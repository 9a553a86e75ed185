#pragma once

#include <cstddef>
#include <string_view>

namespace berth::tree {

// The length of the first chunk of `bytes`, which must hold `max_chunk_size` bytes or else all that
// is left. Cuts depend on the content near them, so an insertion moves only the cuts around it.
std::size_t first_chunk_size(std::string_view bytes);

}  // namespace berth::tree
