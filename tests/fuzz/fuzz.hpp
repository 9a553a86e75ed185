#pragma once

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace berth::fuzz {

// Each fuzzer defines these two. An input that has found a fault stays among the seeds.
std::vector<std::string> seeds();
void feed(std::string_view input);

inline void require(bool condition) {
  if (!condition) std::abort();
}

}  // namespace berth::fuzz
