#include "daemon/daemon.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "api/service.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/log.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "daemon/config.hpp"
#include "daemon/home.hpp"
#include "daemon/network.hpp"
#include "http/tcp.hpp"
#include "storage/restore.hpp"

namespace berth::daemon {
namespace {

constexpr std::size_t shortest_token = 16;

struct Endpoint {
  UniqueFd listener;
  std::string url;
  std::string socket_path;  // To remove at exit.
  std::string token;
  std::uint16_t port = 0;
};

Result<std::string> operator_token() {
  std::string token(trim(environment_variable("SANDBOX_BROKER_TOKEN").value_or("")));
  if (token.size() >= shortest_token) return token;
  return fail(
      Errc::invalid_request,
      "refusing to start: SANDBOX_BROKER_TOKEN {}, and it must have at least {} characters, "
      "since whoever has it can run code here. Make one with: export "
      "SANDBOX_BROKER_TOKEN=$(openssl rand -hex 32)",
      token.empty() ? "is not set" : "is too short", shortest_token);
}

Result<Config> load_config(const Arguments& arguments, const std::string& home) {
  const std::string file = arguments.config_file.value_or(home + "/berth.yaml");
  const bool is_there = arguments.config_file || exists(AT_FDCWD, file);
  const std::string text = is_there ? TRY(read_file(AT_FDCWD, file)) : "";
  Config config = TRY(parse_config(text, file, arguments.is_private));
  if (const auto minutes = environment_variable("SANDBOX_IDLE_MINUTES")) {
    config.lifecycle.idle_ms = TRY(parse_idle_minutes(*minutes));
  }
  return config;
}

// Returns how many descriptors the process may have.
std::size_t prepare_process() {
  ::umask(077);
  ignore(::chdir("/"));
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_IGN);  // The launcher and local guests are reaped at once.
  reuse_large_buffers();
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
  return descriptors.rlim_cur;
}

Result<Endpoint> open_private_endpoint(const std::string& home, int home_fd) {
  const std::string path = format("{}/{}", home, private_socket_name);
  std::string token = TRY(private_token(home_fd));
  return Endpoint{TRY(listen_unix(path)), "unix://" + path, path, std::move(token)};
}

Result<Endpoint> open_tcp_endpoint(const std::string& address, std::string token, bool is_secure) {
  auto listener = http::listen_tcp(address);
  if (!listener)
    return fail(listener.error().code, "{}; choose another address with --listen",
                listener.error().message);
  const auto port =
      parse_number<std::uint16_t>(listener->address.substr(listener->address.rfind(':') + 1));
  return Endpoint{std::move(listener->socket),
                  (is_secure ? "https://" : "http://") + listener->address, "", std::move(token),
                  *port};
}

// A private broker has no port until it is asked for a preview, the console or the E2B protocol.
Result<> open_side_port(broker::Context& context, http::Service service) {
  // The last one if it is free, since a browser's session belongs to the port.
  const std::string noted = context.home + "/port";
  const auto last = parse_number<std::uint16_t>(read_file(AT_FDCWD, noted).value_or(""));
  auto opened = open_tcp_endpoint(format("127.0.0.1:{}", last.value_or(0)), "", false);
  Endpoint endpoint = TRY(opened ? std::move(opened) : open_tcp_endpoint("127.0.0.1:0", "", false));
  ignore(write_file(AT_FDCWD, noted, std::to_string(endpoint.port), 0600));
  static async::Descriptor listener(std::move(endpoint.listener));
  async::spawn(http::serve(listener, std::move(service)));
  context.side_port = endpoint.port;
  if (context.preview_site.port == 0) context.preview_site.port = endpoint.port;
  context.dialer.note_api_port(endpoint.port);
  return {};
}

provider::Providers make_providers(Config& config, const std::string& home,
                                   const egress::Options& way_out) {
  provider::Providers providers;
  for (const auto& kind : provider::kinds()) {
    const std::string name(kind.name);
    const auto base = providers.find(kind.built_on.empty() ? kind.builds_on : kind.built_on);
    providers[name] =
        kind.make({.home = home,
                   .options = config.provider_options[name],
                   .eager = std::ranges::count(config.policy.allowed_providers, name) > 0,
                   .way_out = &way_out,
                   .base = base != providers.end() ? base->second.get() : nullptr});
  }
  return providers;
}

Async<> log_findings_of(provider::Provider* provider, std::string name) {
  for (const Finding& finding : (co_await provider->describe()).findings) {
    if (finding.verdict == Finding::Verdict::ok) continue;
    log::warning("provider_limited", {{"provider", name}, {"detail", finding.sentence()}});
  }
}

// The start waits only for the default provider: another may be slow to answer, and never be used.
Async<> log_findings(broker::Context& context) {
  const std::string& usual = context.policy.default_provider;
  co_await log_findings_of(context.providers.at(usual).get(), usual);
  for (const std::string& name : context.policy.allowed_providers) {
    if (name != usual) async::spawn(log_findings_of(context.providers.at(name).get(), name));
  }
}

// The start does not wait for S3, which much of the API can do without.
Async<> log_state_of(storage::Storage& storage) {
  const auto usable =
      co_await async::offload(async::Lane::blocking, [&] { return storage.check(); });
  if (!usable) log::error("store_unusable", {{"detail", usable.error().message}});
}

// Whoever started berthd may be waiting for this line, and for the end of its output.
void announce(const std::string& url) {
  log::info("listening", {{"url", url}, {"version", version()}});
  ignore(write_all(STDOUT_FILENO, format("listening on {}\n", url)));
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
}

Async<> serve(broker::Broker& broker, Endpoint& endpoint, http::Service service, Result<>& result) {
  static async::Event signalled;
  static bool stopping = false;
  for (const int number : {SIGTERM, SIGINT}) {
    async::on_signal(number, [&broker] {
      if (std::exchange(stopping, true)) broker.hurry();
      signalled.notify();
    });
  }
  async::spawn(log_state_of(*broker.context.storage));
  co_await log_findings(broker.context);
  result = co_await broker.recover();
  if (!result) co_return;

  broker.start_rounds();
  static async::Descriptor listener(std::move(endpoint.listener));
  async::spawn(http::serve(listener, std::move(service)));
  announce(endpoint.url);
  co_await signalled.until([] { return stopping; });

  if (!endpoint.socket_path.empty()) ::unlink(endpoint.socket_path.c_str());
  listener.close();
  log::info("draining");
  co_await broker.drain();
  log::info("stopped");
}

}  // namespace

Result<> restore(const Arguments& arguments) {
  const std::string home = TRY(berth_home());
  const Config config = TRY(load_config(arguments, home));
  const egress::Options way_out = TRY(load_egress_options(config));
  const auto user = TRY(find_service_user(config.run_as));
  const UniqueFd backup = *arguments.backup == "-"
                              ? UniqueFd(STDIN_FILENO)
                              : TRY(open_at(AT_FDCWD, *arguments.backup, O_RDONLY | O_NOCTTY));
  TRY(storage::check_backup_if_seekable(backup.get()));
  prepare_process();
  const UniqueFd home_lock = TRY(claim_home(home, std::nullopt));
  TRY(storage::refuse_data(home));
  if (user) {
    TRY(check(::fchown(home_lock.get(), user->uid, user->gid), "hand over {}", quote(home)));
    TRY(become(*user));
  }

  auto restored =
      TRY(storage::restore({home, backup.get(), arguments.is_copy, config.s3}, way_out));
  // The backup may have brought a configuration, by which berthd will go.
  if (const auto brought = load_config(arguments, home); brought && !user) {
    if (brought->s3 && !config.s3)
      restored.notes.emplace_back(
          "its berth.yaml has store.s3; `berth store move s3` takes the packs there");
    const auto owner = find_service_user(brought->run_as);
    const Result<> given = owner && *owner ? hand_over_all(home + "/.", **owner) : Result<>{};
    if (!owner || !given)
      restored.notes.push_back(owner ? given.error().message : owner.error().message);
  }
  for (const std::string& note : restored.notes) {
    ignore(write_all(STDERR_FILENO, format("berthd: {}\n", printable(note))));
  }
  return write_all(STDOUT_FILENO, format("restored {}, with {} of packs{}\n", printable(home),
                                         human_size(restored.bytes), config.s3 ? " in S3" : ""));
}

Result<> run(const Arguments& arguments) {
  const std::string token = arguments.is_private ? "" : TRY(operator_token());
  const std::string home = TRY(berth_home());
  Config config = TRY(load_config(arguments, home));
  // These files may be root's alone, and their paths relative.
  const auto tls = arguments.is_private ? std::nullopt : TRY(load_tls(config));
  egress::Options egress = TRY(load_egress_options(config));
  std::optional<crypto::Key> key;
  if (!config.secrets_key_file.empty()) key = TRY(load_key(AT_FDCWD, config.secrets_key_file));
  static const auto pages = api::console::Pages::load();
  const auto user = TRY(find_service_user(config.run_as));
  const std::size_t max_descriptors = prepare_process();
  UniqueFd home_lock = TRY(claim_home(home, user));
  TRY(storage::refuse_unfinished_restore(home));

  // Root is needed for no more than a low port and the launcher.
  Endpoint endpoint;
  if (!arguments.is_private)
    endpoint =
        TRY(open_tcp_endpoint(arguments.listen.value_or(config.listen), token, tls.has_value()));
  provider::Providers providers = make_providers(config, home, egress);
  if (user) TRY(become(*user));
  if (arguments.is_private) endpoint = TRY(open_private_endpoint(home, home_lock.get()));

  config.workspaces.reserve = workspace::Reserve::open(home + "/reserve");
  if (!key) key = TRY(load_key(home_lock.get(), ""));

  auto blobs = std::make_unique<storage::Storage>();
  storage::Storage& storage = *blobs;
  // Never destroyed, nor the lock let go: other threads may be using both until the process ends.
  static auto* const broker = new broker::Broker(
      {home, config.policy, std::move(providers), TRY(store::Store::open(home + "/berth.db")),
       std::move(blobs), config.workspaces, config.lifecycle, std::move(*key), std::move(egress),
       config.building});
  ignore(home_lock.release());

  // A connection can take several descriptors: with TLS, three.
  const auto limited = [&](http::Service service) {
    service.header_timeout = config.header_timeout;
    service.stall_timeout = config.stall_timeout;
    service.max_connections = std::min<std::size_t>(max_descriptors / (tls ? 6 : 2), 16'384);
    return service;
  };
  broker::Context& context = broker->context;
  TRY(storage.open(home, context.store.catalog(), config.s3, context.dialer.options()));
  context.storage = &storage;
  context.operator_token = endpoint.token;
  context.has_tls = tls.has_value();
  context.console_url = config.console_url;
  context.max_connections = max_descriptors / 8;
  context.preview_site = config.preview_site.value_or(
      broker::PreviewSite{.is_secure = tls.has_value(), .port = endpoint.port});
  context.open_side_port = [&] {
    if (endpoint.port != 0 || context.side_port != 0) return Result<>{};
    return open_side_port(context, limited(api::make_service(*broker, pages)));
  };
  if (endpoint.port != 0) context.dialer.note_api_port(endpoint.port);

  http::Service service = limited(api::make_service(*broker, pages));
  if (tls) {
    service.unwrap = [&](UniqueFd socket) {
      return async::socket_for(tls->accept(async::stream_of(std::move(socket))));
    };
  }
  Result<> result;
  async::run(serve(*broker, endpoint, std::move(service), result));
  return result;
}

}  // namespace berth::daemon
