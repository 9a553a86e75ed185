#pragma once

#include <map>

#include "crypto/tls.hpp"

namespace berth::crypto {

// A certificate authority that only this deployment's sandboxes trust.
class Authority {
 public:
  // A new one's key and certificate, as PEM.
  static Result<std::string> generate(const std::string& name);

  explicit Authority(std::string pem) : pem_(std::move(pem)) {}

  [[nodiscard]] std::string certificate() const;

  // Has a certificate for the name `host`.
  Result<TlsServer> server_for(const std::string& host);

 private:
  std::string pem_;
  std::map<std::string, TlsServer> servers_;
  std::int64_t first_issued_ms_ = 0;
};

}  // namespace berth::crypto
