#include "image/digest.hpp"

#include <cstdlib>

#include <openssl/evp.h>

#include "base/encoding.hpp"

namespace berth::image {
namespace {

constexpr std::string_view prefix = "sha256:";
constexpr std::size_t digest_bytes = 32;

// Hashing fails only where OpenSSL itself is broken, and then nothing can be verified.
void require(bool succeeded) {
  if (!succeeded) std::abort();
}

}  // namespace

bool is_digest(std::string_view text) {
  return text.starts_with(prefix) && text.size() == prefix.size() + (2 * digest_bytes) &&
         text.find_first_not_of("0123456789abcdef", prefix.size()) == std::string_view::npos;
}

Digester::Digester() : context_(::EVP_MD_CTX_new(), ::EVP_MD_CTX_free) {
  require(context_ && ::EVP_DigestInit_ex(context_.get(), ::EVP_sha256(), nullptr) == 1);
}

void Digester::add(std::string_view bytes) {
  require(::EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Digester::finish() {
  std::string raw(digest_bytes, '\0');
  auto* output = reinterpret_cast<unsigned char*>(raw.data());
  require(::EVP_DigestFinal_ex(context_.get(), output, nullptr) == 1);
  return std::string(prefix) + to_hex(raw);
}

}  // namespace berth::image
