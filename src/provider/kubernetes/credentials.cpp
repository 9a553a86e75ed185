#include "provider/kubernetes/credentials.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "provider/answers.hpp"
#include "provider/program.hpp"

namespace berth::provider::kubernetes {
namespace {

using json::Object;

constexpr Milliseconds file_lifetime = Seconds(60);
constexpr Milliseconds longest_lifetime = std::chrono::hours(1);
constexpr Milliseconds between_renewals = Seconds(1);
constexpr std::size_t longest_answer = mib;

std::vector<std::string> environment_for(const Access& access, const Plugin& plugin) {
  Object spec{{"interactive", false}};
  if (plugin.wants_cluster) {
    spec["cluster"] = Object{{"server", access.address},
                             {"tls-server-name", access.server_name},
                             {"certificate-authority-data", to_base64(access.authorities)}};
  }
  const Object info{{"apiVersion", plugin.api_version}, {"kind", "ExecCredential"}, {"spec", spec}};

  StringMap variables;
  const auto set = [&](std::string_view entry) {
    variables[std::string(entry.substr(0, entry.find('=')))] = entry;
  };
  for (char** entry = environ; *entry != nullptr; ++entry) set(*entry);
  variables.erase("SANDBOX_BROKER_TOKEN");
  std::ranges::for_each(plugin.environment, set);
  set("KUBERNETES_EXEC_INFO=" + json::serialize(info));
  std::vector<std::string> environment;
  for (const auto& [name, entry] : variables) environment.push_back(entry);
  return environment;
}

// Puts the credential in `access`, and says for how long it is good.
Async<Result<Milliseconds>> run_plugin(Access& access, const Plugin& plugin,
                                       Milliseconds patience) {
  const std::string& command = plugin.argv.front();
  const auto path = command.starts_with('/') ? command : find_program(command);
  if (!path) {
    co_return fail(Errc::unsupported,
                   "the kubeconfig's exec plugin {} is not on berthd's PATH; install it. {}",
                   quote(command), printable(trim(plugin.install_hint)));
  }
  const auto errors = CO_TRY(own(::memfd_create("errors", MFD_CLOEXEC), "make a memory file"));
  std::string output;
  Program program{.argv = plugin.argv,
                  .environment = environment_for(access, plugin),
                  .errors_fd = errors.get(),
                  .on_output = [&](std::string_view bytes) -> Async<> {
                    output += bytes.substr(0, longest_answer - output.size());
                    co_return;
                  },
                  .watch = kill_after(patience)};
  program.argv.front() = *path;
  CO_TRY(co_await run_program(program));
  if (output.size() == longest_answer) {
    co_return fail(Errc::unsupported, "the kubeconfig's exec plugin {} printed {} or more",
                   quote(command), human_size(longest_answer));
  }

  const json::Value answer = json::parse(output).value_or(nullptr);
  access.token = text_at(answer, {"status", "token"});
  if (const std::string given = text_at(answer, {"status", "clientCertificateData"});
      !given.empty()) {
    access.certificate = given;
    access.key = text_at(answer, {"status", "clientKeyData"});
  } else if (access.token.empty()) {
    std::string said(kib, '\0');
    said.resize(std::max<ssize_t>(::pread(errors.get(), said.data(), said.size(), 0), 0));
    // Not in the error, which members see: it may tell how to sign in.
    log::warning("kubernetes_plugin_failed", {{"said", printable(trim(said))}});
    co_return fail(
        Errc::unsupported,
        "the kubeconfig's exec plugin {} gave no credential; berthd's log has what it said",
        quote(command));
  }
  const auto expiry = parse_time(text_at(answer, {"status", "expirationTimestamp"}));
  if (!expiry) co_return longest_lifetime;
  co_return std::min(Milliseconds(*expiry - unix_time_ms()) * 9 / 10, longest_lifetime);
}

}  // namespace

Credentials::Credentials(const Choices& choices) : choices_(choices), access_(read()) {}

Result<Access> Credentials::read() const {
  TRY(choices_.check_names_cluster());
  Access access =
      TRY(choices_.kubeconfig.empty() ? read_service_account()
                                      : read_kubeconfig(choices_.kubeconfig, choices_.context));
  if (!choices_.namespace_name.empty()) access.namespace_name = choices_.namespace_name;
  if (access.namespace_name.empty()) access.namespace_name = "default";
  return access;
}

Async<Result<std::shared_ptr<const Pass>>> Credentials::get() {
  const auto turn = co_await renewing_.lock();
  const bool is_good = pass_ && !is_doubted_ && Clock::now() < pass_->stale_at;
  if (!is_good && (!failure_ || Clock::now() >= next_renewal_)) {
    const Result<> renewed = co_await renew();
    failure_ = renewed ? std::nullopt : std::optional(renewed.error());
    next_renewal_ = Clock::now() + between_renewals;
  }
  // One that could not be renewed may still work.
  if (failure_ && (!pass_ || is_doubted_)) co_return Failure(*failure_);
  co_return pass_;
}

void Credentials::doubt(const std::shared_ptr<const Pass>& pass) {
  if (pass == pass_) is_doubted_ = true;
}

Async<Result<>> Credentials::renew() {
  auto fresh = co_await async::offload(async::Lane::blocking, [this] { return read(); });
  if (fresh && access_) {
    // Its pods are there, whatever the file's current context has become.
    const bool is_same =
        fresh->address == access_->address && fresh->namespace_name == access_->namespace_name;
    if (is_same || !pass_) access_ = std::move(fresh);
  } else if (!access_) {
    access_ = std::move(fresh);
  }
  Access access = CO_TRY(access_);
  Milliseconds lifetime = file_lifetime;
  if (const auto plugin = access.plugin)
    lifetime = CO_TRY(co_await run_plugin(access, *plugin, choices_.request_timeout));
  if (access.token.find_first_of("\r\n") != std::string::npos)
    co_return fail(Errc::invalid_request, "the token for Kubernetes has a line break in it");

  const auto tls = co_await async::offload(async::Lane::blocking, [&] {
    return crypto::TlsClient::make_private(access.authorities, access.certificate, access.key);
  });
  if (!tls) {
    co_return fail(Errc::invalid_request, "cannot use the certificates for Kubernetes: {}",
                   tls.error().message);
  }
  pass_ = std::make_shared<const Pass>(std::move(access), *tls, Clock::now() + lifetime);
  is_doubted_ = false;
  co_return Result<>{};
}

}  // namespace berth::provider::kubernetes
