#include "crypto/openssl.hpp"

#include <openssl/err.h>

#include "base/text.hpp"

namespace berth::crypto {

Bio reader_of(std::string_view text) {
  return Bio(::BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string drain(BIO* memory) {
  std::string bytes;
  resize_unfilled(bytes, ::BIO_ctrl_pending(memory));
  ::BIO_read(memory, bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

Failure fail_openssl(std::string_view action, Errc code) {
  const char* reason = ::ERR_reason_error_string(::ERR_get_error());
  ::ERR_clear_error();
  return fail(code, "cannot {}: {}", action, reason != nullptr ? reason : "OpenSSL gave no reason");
}

}  // namespace berth::crypto
