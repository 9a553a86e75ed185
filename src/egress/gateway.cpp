#include "egress/gateway.hpp"

#include <algorithm>

#include "async/alarm.hpp"
#include "egress/dns.hpp"

namespace berth::egress {
namespace {

constexpr std::uint16_t dns_port = 53;
constexpr std::uint16_t http_port = 80;

std::optional<Address> first_of(std::span<const Address> addresses) {
  return addresses.empty() ? std::nullopt : std::optional(addresses.front());
}

std::string text_of(const std::optional<Address>& address) {
  return address ? address->text() : "";
}

}  // namespace

Gateway::Flow::Flow(Gateway& gateway, async::SharedStream from)
    : client(std::move(from)), flows_(gateway.flows_), place_(flows_.insert(flows_.end(), this)) {}

Gateway::Flow::~Flow() {
  flows_.erase(place_);
}

void Gateway::Flow::abort() {
  is_aborted = true;
  client->abort();
  if (line.stream) line.stream->abort();
}

bool Gateway::allows(const Target& target, const std::optional<Address>& address) const {
  return grant_.includes(target) &&
         (!address || !grant_.closes(*address, target.port, dialer_.surroundings()));
}

void Gateway::set_grant(const EgressGrant& grant) {
  grant_ = Grant(grant);
  for (Flow* flow : flows_) {
    if (flow->is_aborted || !flow->target || allows(*flow->target, flow->line.address)) continue;
    setup_.on_decision({*flow->target, Verdict::withdrawn, text_of(flow->line.address)});
    flow->abort();
  }
}

void Gateway::hang_up() {
  for (Flow* flow : flows_) flow->abort();
}

std::unexpected<Decision> Gateway::refuse(Decision decision) const {
  setup_.on_decision(decision);
  return std::unexpected(std::move(decision));
}

Async<Result<std::vector<Address>>> Gateway::resolve(const std::string& host) {
  const auto own_place = co_await lookups_.enter();
  const auto owners_place = co_await owners_lookups_.enter();
  co_return co_await dialer_.resolve(host);
}

Async<Gateway::Decided<std::vector<Address>>> Gateway::judge(const Target& target) {
  co_await pace_.take();
  if (!grant_.includes(target)) co_return refuse({target, Verdict::not_granted});
  auto addresses = co_await resolve(target.host);
  if (const auto& proxy = dialer_.options().proxy;
      !addresses && proxy && proxy->serves(target, {})) {
    co_return std::vector<Address>{};
  }
  if (!addresses) co_return refuse({target, Verdict::failed, "", addresses.error().message});

  Decision closed{target, Verdict::closed_address};
  std::erase_if(*addresses, [&](const Address& address) {
    const auto what = grant_.closes(address, target.port, dialer_.surroundings());
    if (what && closed.address.empty())
      closed = {target, closed.verdict, address.text(), std::string(*what)};
    return what.has_value();
  });
  if (addresses->empty()) co_return refuse(closed);
  co_return std::move(*addresses);
}

Async<Result<>> Gateway::reach(Flow& flow, const Target& target, std::span<const Address> addresses,
                               Protocol protocol) {
  const auto& proxy = dialer_.options().proxy;
  const bool is_proxied = proxy && proxy->serves(target, first_of(addresses));
  flow.wants_whole_urls = is_proxied && protocol == Protocol::http;
  if (!is_proxied) {
    flow.line = CO_TRY(co_await Dialer::connect(addresses, target.port));
    co_return Result<>{};
  }
  const async::SharedStream connection = CO_TRY(co_await dialer_.connect_to_proxy());
  const async::Alarm alarm(connect_patience, [&] { connection->abort(); });
  flow.line = {connection, first_of(addresses)};
  if (!flow.wants_whole_urls) flow.line.stream = CO_TRY(co_await proxy->tunnel(connection, target));
  co_return Result<>{};
}

Async<Gateway::Decided<void>> Gateway::dial(Flow& flow, const Target& target, Protocol protocol) {
  flow.target.reset();
  const auto addresses = co_await judge(target);
  if (!addresses) co_return std::unexpected(addresses.error());
  if (const auto reached = co_await reach(flow, target, *addresses, protocol); !reached) {
    co_return refuse(
        {target, Verdict::failed, text_of(first_of(*addresses)), reached.error().message});
  }
  // The grant may have changed meanwhile.
  if (flow.is_aborted || !allows(target, flow.line.address)) {
    co_return refuse({target, Verdict::withdrawn, text_of(flow.line.address)});
  }
  flow.target = target;
  setup_.on_decision({target, Verdict::allowed, text_of(flow.line.address)});
  co_return Decided<void>{};
}

Async<std::string> Gateway::answer(std::string packet, bool catches_everything) {
  const auto query = dns::parse(packet);
  if (!query) co_return "";
  const Target target{query->name};
  if (target.host == "localhost" || target.host.ends_with(".localhost")) {
    co_return dns::answer(*query, dns::Code::ok, std::array{*Address::parse("127.0.0.1")});
  }
  if (target.host.empty() || target.host.ends_with(".arpa"))
    co_return dns::answer(*query, dns::Code::no_such_name);
  if (!query->wants_ipv4 && grant_.includes(target)) co_return dns::answer(*query, dns::Code::ok);

  auto addresses = co_await judge(target);
  if (!addresses) co_return dns::answer(*query, dns::Code::no_such_name);
  setup_.on_decision({target, Verdict::allowed, text_of(first_of(*addresses))});
  if (catches_everything) *addresses = {names_.stand_in_for(target.host)};
  co_return dns::answer(*query, dns::Code::ok, *addresses);
}

// Each message comes after its length, in two bytes.
Async<> Gateway::answer_over_tcp(async::Stream& client) {
  for (std::string received;;) {
    const std::size_t size = received.size() < 2 ? 0
                                                 : (static_cast<std::uint8_t>(received[0]) << 8U) |
                                                       static_cast<std::uint8_t>(received[1]);
    if (received.size() < 2 + size) {
      const std::string piece = (co_await client.read(async::small_piece)).value_or("");
      if (piece.empty()) break;
      received += piece;
      continue;
    }
    const std::string reply = co_await answer(received.substr(2, size), true);
    received.erase(0, 2 + size);
    const std::string length{static_cast<char>(reply.size() >> 8U),
                             static_cast<char>(reply.size())};
    if (reply.empty() || !co_await client.write(length + reply)) break;
  }
  ignore(co_await client.finish());
}

Async<> Gateway::carry(Flow& flow) {
  if (setup_.credentials_for(*flow.target).empty()) {
    co_await async::join(flow.client, flow.line.stream);
  } else if (!co_await intercept(flow)) {
    flow.abort();
  }
}

Async<> Gateway::serve_redirected(async::SharedStream client, Address address, std::uint16_t port) {
  Flow flow(*this, std::move(client));
  const Target target{names_.name_at(address).value_or(address.text()), port};
  if (port == dns_port && (is_loopback(address) || !allows(target, address))) {
    co_return co_await answer_over_tcp(*flow.client);
  }
  // Many companies' proxies make tunnels only to port 443.
  if (const auto& proxy = dialer_.options().proxy;
      port == http_port && proxy && grant_.includes(target) && proxy->serves(target, {})) {
    co_return co_await serve_plain_http(flow, target);
  }
  if (co_await dial(flow, target, Protocol::any)) co_await carry(flow);
}

}  // namespace berth::egress
