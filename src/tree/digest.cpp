#include "tree/digest.hpp"

#include <cstring>

// The EVP interface would bring megabytes of libcrypto into the static guest.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/encoding.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::tree {

std::string Digest::hex() const {
  return to_hex(raw());
}

std::optional<Digest> Digest::from_hex(std::string_view text) {
  Digest digest;
  const auto decoded = berth::from_hex(text);
  if (!decoded || decoded->size() != digest.bytes.size()) return std::nullopt;
  std::memcpy(digest.bytes.data(), decoded->data(), digest.bytes.size());
  return digest;
}

Digester::Digester() {
  static_assert(sizeof state_ >= sizeof(SHA256_CTX));
  ::SHA256_Init(reinterpret_cast<SHA256_CTX*>(state_.data()));
}

void Digester::add(std::string_view bytes) {
  ::SHA256_Update(reinterpret_cast<SHA256_CTX*>(state_.data()), bytes.data(), bytes.size());
}

Digest Digester::finish() {
  Digest digest;
  ::SHA256_Final(digest.bytes.data(), reinterpret_cast<SHA256_CTX*>(state_.data()));
  return digest;
}

Digest digest_of(std::string_view bytes) {
  Digester digester;
  digester.add(bytes);
  return digester.finish();
}

std::size_t hash_value(const Digest& digest) {
  static const std::uint64_t key = parse_number<std::uint64_t>(random_hex(8), 16).value_or(0) | 1;
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), digest.bytes.data(), sizeof words);
  return (words[0] * key) + words[1];
}

}  // namespace berth::tree
