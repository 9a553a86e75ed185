#include "broker/network.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/trust.hpp"
#include "broker/tunnel.hpp"
#include "egress/gateway.hpp"

namespace berth::broker {
namespace {

using provider::EgressPath;

constexpr std::size_t max_queries_under_way = 256;
constexpr std::size_t remembered_denials = 64;
constexpr std::size_t denials_of_a_command = 10;

}  // namespace

struct Network::Link {
  std::shared_ptr<GuestClient> guest;
  EgressPath path = EgressPath::direct;
  bool opens_directly = false;
  bool has_own_network = false;

  std::unique_ptr<egress::Gateway> gateway;  // Made for the first arrival.
  std::size_t queries = 0;
  std::size_t connections = 0;

  async::Mutex preparing;
  std::optional<Result<>> routes;  // Each is nothing until it has been tried.
  std::optional<Result<>> trust;

  [[nodiscard]] bool catches_everything() const { return routes && *routes; }
};

store::DecisionRecord record_of(const egress::Decision& decision, std::int64_t time_ms) {
  return {decision.target.host,
          decision.target.port,
          std::string(name_of(decision.verdict)),
          decision.address,
          decision.detail,
          1,
          time_ms,
          time_ms};
}

egress::Decision decision_of(const store::DecisionRecord& record) {
  return {{record.host, static_cast<std::uint16_t>(record.port)},
          egress::parse_verdict(record.verdict).value_or(egress::Verdict::failed),
          record.address,
          record.detail};
}

Network::Network(Context& context, const store::SandboxRecord& record)
    : context_(context),
      key_(record.key()),
      holder_(Secrets::holder(record)),
      user_(record.spec.user),
      granting_(granting(record)),
      grant_(record.spec.egress),
      secrets_(record.spec.secrets),
      given_secrets_(secrets_) {
  if (const auto provider = context.provider(record.spec.provider)) {
    for (const auto& [name, value] : (*provider)->variables()) {
      if (std::ranges::count(secrets_, name) == 0) given_secrets_.push_back(name);
    }
  }
}

std::string Network::granting(const store::SandboxRecord& record) {
  if (record.ephemeral) return "berth run --egress {}";
  const std::string whose =
      record.owner == operator_owner ? "" : format("--owner {} ", record.owner);
  return format("berth {}egress {} allow {{}} --add", whose, record.name);
}

void Network::attach(const std::shared_ptr<GuestClient>& guest, const provider::Capabilities& can) {
  if (can.egress_path == EgressPath::direct) return;
  const auto link = std::make_shared<Link>();
  link->guest = guest;
  link->path = can.egress_path;
  link->opens_directly = can.opens_directly;
  link->has_own_network = can.exposes_without_grant();
  link_ = link;
  // Even with no grant, so that a denied name is logged, and a later grant reaches running
  // programs.
  guest->send_aside(wire::OpenGateway{link->path == EgressPath::proxy ? wire::Reach::proxy
                                                                      : wire::Reach::resolver});
  async::spawn(take_arrivals(shared_from_this(), link));
}

void Network::set_grant(const EgressGrant& grant) {
  grant_ = grant;
  if (const auto link = link_.lock(); link && link->gateway) link->gateway->set_grant(grant);
}

bool Network::lacks_routes(const Link& link) const {
  return !link.routes && link.path == EgressPath::transparent && grant_.mode != EgressMode::off;
}

bool Network::wants_trust() const {
  return (grant_.mode != EgressMode::off && !context_.dialer.options().authorities.empty()) ||
         context_.secrets.any_is_bound(holder_, given_secrets_);
}

bool Network::is_ready() const {
  const auto link = link_.lock();
  return !link || (!lacks_routes(*link) && (!wants_trust() || (link->trust && *link->trust)));
}

Async<> Network::prepare() {
  const auto link = link_.lock();
  if (!link) co_return;
  const auto turn = co_await link->preparing.lock();
  if (lacks_routes(*link)) {
    const auto opened = co_await reply_to<wire::Done>(
        link->guest->send_aside(wire::OpenGateway{wire::Reach::everything}));
    link->routes = opened ? Result<>{} : Failure(opened.error());
  }
  if (wants_trust() && !(link->trust && *link->trust))
    link->trust = co_await give_trust(link->guest);
  for (const std::string& note : notes())
    log::warning("network_limited", {{"sandbox", key_.name}, {"detail", note}});
}

Async<Result<>> Network::give_trust(std::shared_ptr<GuestClient> guest) {
  const crypto::Authority* own = CO_TRY(co_await context_.secrets.authority());
  co_return co_await write_trust_file(
      std::move(guest), user_, context_.dialer.options().authorities + "\n" + own->certificate());
}

std::vector<std::string> Network::notes() const {
  std::vector<std::string> notes;
  if (const auto usable = context_.secrets.check_usable(holder_, secrets_); !usable) {
    notes.push_back(format("commands lack a variable: {}", usable.error().message));
  }
  const auto link = link_.lock();
  if (!link || link->guest->why_closed()) return notes;
  if (link->routes && !*link->routes) {
    notes.push_back(
        format("egress works only through the proxy variables ({}); for the rest, load the "
               "kernel's modules nf_tables, nft_nat and nft_chain_nat",
               link->routes->error().message));
  }
  if (link->trust && !*link->trust) {
    notes.push_back(
        format("{} could not be written: {}", trust_file, link->trust->error().message));
  }
  return notes;
}

StringMap Network::variables() const {
  const auto link = link_.lock();
  if (!link) return {};
  StringMap variables = link->trust && *link->trust ? trust_variables() : StringMap{};
  const bool goes_its_own_way = grant_.mode == EgressMode::off
                                    ? link->has_own_network
                                    : grant_.mode == EgressMode::open && link->opens_directly &&
                                          !context_.secrets.any_is_bound(holder_, given_secrets_);
  if (link->path == EgressPath::proxy ? goes_its_own_way : !link->routes || *link->routes)
    return variables;

  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}) {
    variables[name] = format("http://{}:{}", wire::gateway_address, wire::proxy_port);
  }
  variables["NO_PROXY"] = variables["no_proxy"] = "localhost,127.0.0.1,::1";
  variables["NODE_USE_ENV_PROXY"] = "1";
  return variables;
}

void Network::note(const egress::Decision& decision) {
  const store::DecisionRecord record = record_of(decision, unix_time_ms());
  log::info("egress", {{"sandbox", key_.name},
                       {"owner", key_.owner},
                       {"host", record.host},
                       {"port", record.port},
                       {"verdict", record.verdict},
                       {"address", record.address},
                       {"detail", record.detail}});
  context_.metrics.add(Metrics::Name::egress_decisions, {{"verdict", record.verdict}});
  context_.journal.note_decision(key_, record);
  if (!decision.is_denial() && decision.verdict != egress::Verdict::failed) return;
  if (denials_.size() == remembered_denials) denials_.erase(denials_.begin());
  denials_.push_back(record);
}

std::vector<store::DecisionRecord> Network::denials(std::int64_t from_ms,
                                                    std::uint64_t duration_ms) const {
  constexpr std::uint64_t time_to_start_ms = 1000;
  std::vector<store::DecisionRecord> found;
  for (const store::DecisionRecord& denial : denials_) {
    if (denial.first_ms < from_ms || found.size() == denials_of_a_command) continue;
    if (std::cmp_greater(denial.first_ms - from_ms, duration_ms + time_to_start_ms)) break;
    if (std::ranges::count(found, denial.host, &store::DecisionRecord::host) == 0)
      found.push_back(denial);
  }
  return found;
}

std::string Network::advise_on_denials(std::int64_t from_ms) const {
  std::vector<std::string> rules;
  for (const store::DecisionRecord& denial : denials(from_ms, longest_period_ms)) {
    if (std::string rule = decision_of(denial).missing_rule(); !rule.empty())
      rules.push_back(std::move(rule));
  }
  if (rules.empty()) return "";
  return format(", and was denied {}, which a profile's `allow` or --egress can grant",
                join(rules, ", "));
}

std::string Network::explain_denials(std::int64_t from_ms) const {
  std::string lines;
  for (const store::DecisionRecord& denial : denials(from_ms, longest_period_ms))
    lines += format("berth: {}\n", decision_of(denial).sentence(granting_));
  return lines;
}

std::unique_ptr<egress::Gateway> Network::make_gateway() {
  const auto impersonate = [this](const std::string& host) -> Async<Result<crypto::TlsServer>> {
    co_return CO_TRY(co_await context_.secrets.authority())->server_for(host);
  };
  return std::make_unique<egress::Gateway>(
      context_.dialer, context_.share_of(key_.owner).lookups, grant_,
      egress::Gateway::Setup{
          .on_decision = [this](const egress::Decision& decision) { note(decision); },
          .credentials_for =
              [this](const egress::Target& target) {
                return context_.secrets.credentials(holder_, given_secrets_, target);
              },
          .impersonate = impersonate,
          .granting = granting_});
}

Async<> Network::serve(std::shared_ptr<Network> self, std::shared_ptr<Link> link,
                       wire::Arrival arrival) {
  if (!link->gateway) link->gateway = self->make_gateway();
  if (arrival.kind == wire::Arrival::Kind::query) {
    if (link->queries == max_queries_under_way) co_return;
    ++link->queries;
    std::string answer =
        co_await link->gateway->answer(std::move(arrival.query), link->catches_everything());
    --link->queries;
    if (!answer.empty())
      link->guest->send_aside(
          wire::Answer{arrival.address.substr(0, sizeof(sockaddr)), std::move(answer)});
    co_return;
  }

  const auto tunnel = std::make_shared<Tunnel>(link->guest, arrival.tunnel);
  Context& context = self->context_;
  std::size_t& room = context.share_of(self->key_.owner).room_for_connections;
  if (link->connections == wire::max_tunnels || room == 0 ||
      context.connections == context.max_connections) {
    co_return log::warning("egress_full", {{"sandbox", self->key_.name}});
  }
  ++link->connections;
  ++context.connections;
  --room;
  const Defer end([&] {
    --link->connections;
    --context.connections;
    ++room;
  });
  if (arrival.kind == wire::Arrival::Kind::proxied) {
    co_await link->gateway->serve_proxied(tunnel);
  } else if (const auto address = egress::Address::from_bytes(arrival.address);
             address && arrival.port != 0) {
    co_await link->gateway->serve_redirected(tunnel, *address, arrival.port);
  }
}

Async<> Network::take_arrivals(std::shared_ptr<Network> self, std::shared_ptr<Link> link) {
  if (!self->is_ready()) co_await self->prepare();
  for (async::Pace pace = egress::Gateway::usual_pace();;) {
    auto taken =
        co_await reply_to<wire::Arrivals>(link->guest->send_aside(wire::Accept{}), async::never);
    if (!taken) break;
    for (wire::Arrival& arrival : taken->arrivals)
      async::spawn(serve(self, link, std::move(arrival)));
    co_await pace.take(taken->arrivals.size() + 1);
    while (!link->guest->why_closed() && !link->guest->check_room())
      co_await async::sleep(Milliseconds(20));
  }
  if (link->gateway) link->gateway->hang_up();
}

}  // namespace berth::broker
