#include <cstdint>
#include <fstream>

#include "fuzz.hpp"

// The last argument is the corpus's folder, unless it is an input that is to be tried again.
// NOLINTNEXTLINE(readability-identifier-naming,readability-non-const-parameter): libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::string corpus = (*argv)[*argc - 1];
  for (int number = 0; const std::string& seed : berth::fuzz::seeds())
    std::ofstream(corpus + "/seed-" + std::to_string(number++)) << seed;
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  berth::fuzz::feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
