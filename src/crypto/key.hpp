#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace berth::crypto {

std::string sha256_hex(std::string_view bytes);

// The deployment's one secret. Sealing and signing each derive their own key from it.
class Key {
 public:
  explicit Key(std::string material) : material_(std::move(material)) {}

  // "1:" and, in base64, the nonce, ciphertext and tag of AES-256-GCM. It opens only with the same
  // `context`.
  [[nodiscard]] Result<std::string> seal(std::string_view plain, std::string_view context) const;
  [[nodiscard]] Result<std::string> unseal(std::string_view sealed, std::string_view context) const;

  // 32 hexadecimal digits.
  [[nodiscard]] std::string sign(std::string_view message) const;

 private:
  std::string material_;
};

}  // namespace berth::crypto
