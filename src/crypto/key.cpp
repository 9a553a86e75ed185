#include "crypto/key.hpp"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/encoding.hpp"
#include "crypto/openssl.hpp"

namespace berth::crypto {
namespace {

constexpr std::string_view format_mark = "1:";
constexpr int nonce_size = 12;
constexpr int tag_size = 16;

std::string hmac(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  ::HMAC(::EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(message),
         message.size(), room_in(digest), nullptr);
  return digest;
}

enum class Direction : std::uint8_t { open, seal };

// Works in place. Sealing writes the tag, and opening checks it.
bool run_gcm(Direction direction, const std::string& key, std::string_view nonce,
             std::string_view context, std::string& text, std::string& tag) {
  const Owned<EVP_CIPHER_CTX, ::EVP_CIPHER_CTX_free> owner(::EVP_CIPHER_CTX_new());
  EVP_CIPHER_CTX* cipher = owner.get();
  const bool seals = direction == Direction::seal;
  int size = 0;
  return ::EVP_CipherInit(cipher, ::EVP_aes_256_gcm(), bytes_of(key), bytes_of(nonce), seals) ==
             1 &&
         ::EVP_CipherUpdate(cipher, nullptr, &size, bytes_of(context),
                            static_cast<int>(context.size())) == 1 &&
         ::EVP_CipherUpdate(cipher, room_in(text), &size, bytes_of(text),
                            static_cast<int>(text.size())) == 1 &&
         (seals ||
          ::EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, tag_size, tag.data()) == 1) &&
         ::EVP_CipherFinal_ex(cipher, room_in(text, text.size()), &size) == 1 &&
         (!seals || ::EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, tag_size, tag.data()) == 1);
}

}  // namespace

std::string sha256_hex(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  ::SHA256(bytes_of(bytes), bytes.size(), room_in(digest));
  return to_hex(digest);
}

Result<std::string> Key::seal(std::string_view plain, std::string_view context) const {
  std::string nonce(nonce_size, '\0');
  std::string text(plain);
  std::string tag(tag_size, '\0');
  if (::RAND_bytes(room_in(nonce), nonce_size) != 1 ||
      !run_gcm(Direction::seal, hmac(material_, "seal"), nonce, context, text, tag)) {
    return fail_openssl("encrypt");
  }
  return format("{}{}", format_mark, to_base64(nonce + text + tag));
}

Result<std::string> Key::unseal(std::string_view sealed, std::string_view context) const {
  const auto bytes =
      sealed.starts_with(format_mark) ? from_base64(sealed.substr(format_mark.size())) : "";
  if (bytes && bytes->size() >= nonce_size + tag_size) {
    std::string text = bytes->substr(nonce_size, bytes->size() - nonce_size - tag_size);
    std::string tag = bytes->substr(bytes->size() - tag_size);
    if (run_gcm(Direction::open, hmac(material_, "seal"), *bytes, context, text, tag)) return text;
  }
  return fail(Errc::damaged, "it was encrypted with another key, or has been altered");
}

std::string Key::sign(std::string_view message) const {
  return to_hex(hmac(hmac(material_, "sign"), message).substr(0, 16));
}

}  // namespace berth::crypto
