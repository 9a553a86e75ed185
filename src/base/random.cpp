#include "base/random.hpp"

#include <unistd.h>

#include <cstdlib>

#include "base/encoding.hpp"

namespace berth {

std::string random_hex(std::size_t bytes) {
  std::string raw(bytes, '\0');
  if (::getentropy(raw.data(), raw.size()) != 0) std::abort();  // Secrets are made from this.
  return to_hex(raw);
}

}  // namespace berth
