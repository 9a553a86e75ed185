#include "image/digest.hpp"

namespace berth::image {
namespace {

constexpr std::string_view prefix = "sha256:";
constexpr std::size_t digest_bytes = 32;

}  // namespace

bool is_digest(std::string_view text) {
  return text.starts_with(prefix) && text.size() == prefix.size() + (2 * digest_bytes) &&
         text.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

std::string Digester::finish() {
  return std::string(prefix) + sha256_.finish().hex();
}

}  // namespace berth::image
