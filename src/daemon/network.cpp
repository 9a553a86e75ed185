#include "daemon/network.hpp"

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace berth::daemon {
namespace {

std::string first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = environment_variable(name)) return std::string(trim(*value));
  }
  return "";
}

template <typename T>
Result<T> under_key(std::string_view key, Result<T> result) {
  if (result) return result;
  return fail(Errc::invalid_request, "{}: {}", key, result.error().message);
}

}  // namespace

Result<std::optional<crypto::TlsServer>> load_tls(const Config& config) {
  if (config.tls_certificate.empty() && config.tls_key.empty()) return std::nullopt;
  if (config.tls_certificate.empty() || config.tls_key.empty()) {
    return fail(Errc::invalid_request, "tls needs both `certificate` and `key`, each a PEM file");
  }
  const std::string chain =
      TRY(under_key("tls.certificate", read_file(AT_FDCWD, config.tls_certificate)));
  const std::string key = TRY(under_key("tls.key", read_file(AT_FDCWD, config.tls_key)));
  return TRY(under_key("tls", crypto::TlsServer::make(chain, key)));
}

Result<egress::Options> load_egress_options(const Config& config) {
  egress::Options options;
  if (!config.ca_file.empty()) {
    options.authorities =
        TRY(under_key("egress.ca_file", read_file(AT_FDCWD, config.ca_file, 4 * mib)));
    // It is copied into sandboxes.
    if (options.authorities.contains("PRIVATE KEY")) {
      return fail(Errc::invalid_request,
                  "egress.ca_file holds a private key; give only the certificates");
    }
    TRY(under_key("egress.ca_file", crypto::TlsClient::make(options.authorities)));
  }

  const std::string url =
      config.proxy.empty() ? first_set({"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"})
                           : config.proxy;
  if (url.empty() || url == "none" || url == "off" || url == "false") return options;
  auto proxy =
      egress::CompanyProxy::parse(url, config.no_proxy.empty() ? first_set({"NO_PROXY", "no_proxy"})
                                                               : join(config.no_proxy, ","));
  if (proxy || !config.proxy.empty()) {
    options.proxy = TRY(under_key("egress.proxy", std::move(proxy)));
  } else {
    log::warning("proxy_ignored", {{"detail", proxy.error().message}});
  }
  return options;
}

}  // namespace berth::daemon
