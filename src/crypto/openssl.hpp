#pragma once

#include <memory>
#include <string_view>

#include <openssl/bio.h>

#include "base/error.hpp"

// What the files here share.
namespace berth::crypto {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, Freer<Free>>;

using Bio = Owned<BIO, ::BIO_free>;

// The text must outlive the result.
Bio reader_of(std::string_view text);
std::string drain(BIO* memory);

inline const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
inline unsigned char* room_in(std::string& text, std::size_t offset = 0) {
  return reinterpret_cast<unsigned char*>(text.data()) + offset;
}

// "cannot <action>: <OpenSSL's reason>". Empties this thread's queue of errors.
Failure fail_openssl(std::string_view action, Errc code = Errc::internal);

}  // namespace berth::crypto
