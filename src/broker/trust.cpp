#include "broker/trust.hpp"

#include "base/files.hpp"
#include "base/random.hpp"
#include "broker/commands.hpp"
#include "broker/files.hpp"

namespace berth::broker {
namespace {

constexpr std::array usual_bundles{"/etc/ssl/certs/ca-certificates.crt",
                                   "/etc/pki/tls/certs/ca-bundle.crt"};
constexpr std::size_t max_bundle_bytes = 4 * mib;

Async<std::string> usual_authorities(const std::shared_ptr<GuestClient>& guest,
                                     const std::string& user) {
  for (const char* path : usual_bundles) {
    Task job(guest, wire::StartFileJob{.id = random_hex(6),
                                       .action = wire::FileAction::read,
                                       .path = path,
                                       .user = user,
                                       .first = 0,
                                       .last = max_bundle_bytes - 1});
    if (!co_await job.started()) continue;
    if (const auto read = co_await collect(job, max_bundle_bytes))
      co_return std::string(read->out.kept());
  }
  for (const char* path : usual_bundles) {
    if (auto bundle = read_file(AT_FDCWD, path, max_bundle_bytes)) co_return std::move(*bundle);
  }
  co_return "";
}

}  // namespace

Async<Result<>> write_trust_file(std::shared_ptr<GuestClient> guest, std::string user,
                                 std::string more) {
  std::string bundle = format("{}\n{}", co_await usual_authorities(guest, user), more);
  Task job(guest, wire::StartFileJob{.id = random_hex(6),
                                     .action = wire::FileAction::write,
                                     .path = trust_file,
                                     .user = user,
                                     .mode = 0644});
  CO_TRY(co_await job.started());
  CO_TRY(co_await upload(
      job, [&]() -> Async<Result<std::string>> { co_return std::exchange(bundle, {}); }));
  co_return Result<>{};
}

StringMap trust_variables() {
  StringMap variables;
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                           "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "PIP_CERT",
                           "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO"}) {
    variables[name] = trust_file;
  }
  return variables;
}

}  // namespace berth::broker
