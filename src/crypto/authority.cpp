#include "crypto/authority.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "crypto/openssl.hpp"

namespace berth::crypto {
namespace {

using Certificate = Owned<X509, ::X509_free>;
using PrivateKey = Owned<EVP_PKEY, ::EVP_PKEY_free>;

constexpr std::size_t max_servers = 256;
constexpr std::int64_t day_ms = 24LL * 60 * 60 * 1000;

struct Subject {
  std::string name;
  int days = 0;
  std::vector<std::pair<int, std::string>> extensions;
};

bool describe(X509* certificate, X509* issuer, const Subject& subject) {
  const Owned<BIGNUM, ::BN_free> serial(::BN_new());
  bool is_whole =
      ::X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ::BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
      ::BN_to_ASN1_INTEGER(serial.get(), ::X509_get_serialNumber(certificate)) != nullptr &&
      ::X509_time_adj_ex(::X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
      ::X509_time_adj_ex(::X509_getm_notAfter(certificate), subject.days, 0, nullptr) != nullptr &&
      ::X509_NAME_add_entry_by_txt(::X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   bytes_of(subject.name), -1, -1, 0) == 1 &&
      ::X509_set_issuer_name(certificate, ::X509_get_subject_name(issuer)) == 1;
  X509V3_CTX context{};
  ::X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : subject.extensions) {
    const Owned<X509_EXTENSION, ::X509_EXTENSION_free> extension(
        ::X509V3_EXT_nconf_nid(nullptr, &context, id, value.c_str()));
    is_whole = is_whole && extension && ::X509_add_ext(certificate, extension.get(), -1) == 1;
  }
  return is_whole;
}

// A new key and its certificate, as PEM. With no issuer, it signs itself.
Result<std::string> issue(const Subject& subject, X509* issuer, EVP_PKEY* issuers_key) {
  const PrivateKey key(::EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate certificate(::X509_new());
  const Bio text(::BIO_new(::BIO_s_mem()));
  if (!key || ::X509_set_pubkey(certificate.get(), key.get()) != 1 ||
      !describe(certificate.get(), issuer != nullptr ? issuer : certificate.get(), subject) ||
      ::X509_sign(certificate.get(), issuer != nullptr ? issuers_key : key.get(), ::EVP_sha256()) <=
          0 ||
      ::PEM_write_bio_PrivateKey(text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) !=
          1 ||
      ::PEM_write_bio_X509(text.get(), certificate.get()) != 1) {
    return fail_openssl("make a certificate");
  }
  return drain(text.get());
}

}  // namespace

Result<std::string> Authority::generate(const std::string& name) {
  return issue({name,
                30 * 365,
                {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                 {NID_key_usage, "critical,keyCertSign"},
                 {NID_subject_key_identifier, "hash"}}},
               nullptr, nullptr);
}

std::string Authority::certificate() const {
  return pem_.substr(pem_.find("-----BEGIN CERTIFICATE-----"));
}

Result<TlsServer> Authority::server_for(const std::string& host) {
  if (servers_.size() >= max_servers || unix_time_ms() > first_issued_ms_ + day_ms) {
    servers_.clear();
    first_issued_ms_ = unix_time_ms();
  }
  if (const auto found = servers_.find(host); found != servers_.end()) return found->second;

  const Certificate own(::PEM_read_bio_X509(reader_of(pem_).get(), nullptr, nullptr, nullptr));
  const PrivateKey key(::PEM_read_bio_PrivateKey(reader_of(pem_).get(), nullptr, nullptr, nullptr));
  if (!own || !key) return fail_openssl("read the certificate authority");
  constexpr std::size_t longest_common_name = 64;
  const std::string leaf = TRY(issue({host.substr(0, longest_common_name),
                                      7,
                                      {{NID_basic_constraints, "critical,CA:FALSE"},
                                       {NID_key_usage, "critical,digitalSignature"},
                                       {NID_ext_key_usage, "serverAuth"},
                                       {NID_authority_key_identifier, "keyid"},
                                       {NID_subject_alt_name, "DNS:" + host}}},
                                     own.get(), key.get()));
  return servers_.emplace(host, TRY(TlsServer::make(leaf, leaf))).first->second;
}

}  // namespace berth::crypto
