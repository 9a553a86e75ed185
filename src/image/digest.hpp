#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <openssl/types.h>

namespace berth::image {

// Whether the text is "sha256:" and 64 lowercase hexadecimal digits.
bool is_digest(std::string_view text);

class Digester {
 public:
  Digester();

  void add(std::string_view bytes);

  // "sha256:...". Call once.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_;
};

}  // namespace berth::image
