#include "broker/builds/pulling.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "async/descriptor.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr std::uint16_t https_port = 443;
constexpr std::size_t kept_output = 2 * kib;
constexpr const char* auth_path = "/proc/self/fd/3";

Result<std::string> find_skopeo() {
  const std::string folders =
      environment_variable("PATH").value_or("") + ":/usr/local/bin:/usr/bin";
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = format("{}/skopeo", folder);
    if (folder.starts_with('/') && exists(AT_FDCWD, path)) return path;
  }
  return fail(
      Errc::unsupported,
      "skopeo is not installed on the broker's host; install it, as with `apt install skopeo`");
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && egress::Address::parse(host));
}

// The way out that the broker itself has, and where skopeo keeps its own logins.
Result<std::vector<std::string>> environment_for(const egress::Options& options,
                                                 const egress::Target& registry,
                                                 const std::string& scratch) {
  std::vector<std::string> environment{"TMPDIR=" + scratch};
  // Under `run_as` these may be root's, and skopeo gives up at a login file that it cannot read.
  for (const std::string name : {"HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"}) {
    const auto folder = environment_variable(name.c_str());
    if (folder && ::access(folder->c_str(), R_OK | X_OK) == 0) {
      environment.push_back(format("{}={}", name, *folder));
    } else if (name != "XDG_CONFIG_HOME" && ::geteuid() != 0) {
      environment.push_back(format("{}={}", name, scratch));
    }
  }
  if (const auto file = environment_variable("REGISTRY_AUTH_FILE"))
    environment.push_back("REGISTRY_AUTH_FILE=" + *file);
  if (options.proxy && options.proxy->serves(registry, std::nullopt)) {
    const std::string& header = options.proxy->authorization;
    const std::string account = from_base64(header.substr(header.find(' ') + 1)).value_or("");
    const auto colon = account.find(':');
    environment.push_back(format("HTTPS_PROXY=http://{}{}",
                                 account.empty()
                                     ? ""
                                     : format("{}:{}@", percent_encode(account.substr(0, colon)),
                                              percent_encode(account.substr(colon + 1))),
                                 options.proxy->server.text()));
  }
  if (!options.authorities.empty()) {
    TRY(make_directory(AT_FDCWD, scratch + "/authorities"));
    TRY(write_file(AT_FDCWD, scratch + "/authorities/company.crt", options.authorities));
    environment.push_back(format("SSL_CERT_DIR={}/authorities:/etc/ssl/certs", scratch));
  }
  return environment;
}

// skopeo ends with a line such as: time="…" level=fatal msg="REASON"
std::string reason_in(std::string_view output) {
  constexpr std::string_view start = "msg=\"";
  output = trim(output);
  output.remove_prefix(output.rfind('\n') + 1);
  if (output.contains(start) && output.ends_with('"')) {
    output = output.substr(output.find(start) + start.size());
    output.remove_suffix(1);
  }
  return printable(output);
}

Async<std::string> log_to_end(Build& build, UniqueFd pipe) {
  async::Descriptor output(std::move(pipe));
  std::string last;
  std::array<char, 4 * kib> buffer{};
  while (const auto count = co_await output.read_some(buffer)) {
    co_await build.log({buffer.data(), *count});
    last.append(buffer.data(), *count);
    last.erase(0, last.size() - std::min(last.size(), kept_output));
  }
  co_return last;
}

}  // namespace

std::string registry_of(std::string_view reference) {
  const std::string_view first = reference.substr(0, reference.find('/'));
  const bool is_host =
      first != reference && (first.contains('.') || first.contains(':') || first == "localhost");
  return std::string(is_host ? first : "docker.io");
}

Async<Result<std::string>> pull_archive(Context& context, Build& build,
                                        const std::string& reference, const std::string& scratch) {
  const std::string registry = registry_of(reference);
  const auto target = egress::Target::parse(registry, https_port);
  if (!target)
    co_return fail(Errc::invalid_request, "{} is not a registry's host", quote(registry));
  // berthd does not wait for its children, so this file is the sign of success.
  const std::string digest_file = scratch + "/digest";
  const std::string archive = scratch + "/image.tar";
  std::vector<std::string> argv{CO_TRY(find_skopeo()), "--tmpdir=" + scratch, "copy",
                                "--digestfile=" + digest_file};
  if (is_loopback(target->host)) argv.emplace_back("--src-tls-verify=false");

  const auto logins = CO_TRY(own(::memfd_create("logins", MFD_CLOEXEC), "make a memory file"));
  if (const auto account = context.secrets.account_for(std::string(operator_owner), *target)) {
    const json::Object auths{{registry, json::Object{{"auth", to_base64(*account)}}}};
    CO_TRY(write_all(logins.get(), json::serialize(json::Object{{"auths", auths}})));
    argv.push_back(format("--src-authfile={}", auth_path));
  }
  argv.insert(argv.end(), {"docker://" + reference, "oci-archive:" + archive});

  const auto null = CO_TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  Pipe output = CO_TRY(make_pipe());
  const std::array fds{null.get(), output.write.get(), output.write.get(), logins.get()};
  const auto environment = CO_TRY(environment_for(context.dialer.options(), *target, scratch));
  const auto skopeo = PidFd::open(CO_TRY(spawn(argv, environment, fds)));
  output.write.reset();
  const auto watch = build.on_abort([&] {
    if (skopeo) ignore(skopeo->signal(SIGKILL));
  });
  const std::string reason = reason_in(co_await log_to_end(build, std::move(output.read)));
  if (exists(AT_FDCWD, digest_file)) co_return archive;
  const bool is_refusal = reason.contains("unauthorized") || reason.contains("authentication") ||
                          reason.contains("denied");
  co_return fail(Errc::build_failed, "cannot pull {}: {}{}", quote(reference), reason,
                 is_refusal ? format("; if it needs a login, store one with `berth secret set "
                                     "REGISTRY_PASSWORD --host {} --username USER`",
                                     registry)
                            : "");
}

}  // namespace berth::broker
