#include <algorithm>

#include "base/install.hpp"
#include "check/check.hpp"

// Nothing is dialled but the check's own listeners, and the broker.
namespace berth::checking {
namespace {

using Words = Subject::Words;

std::string on_loopback(std::uint16_t port) {
  return format("127.0.0.1:{}", port);
}

Words targets_of(Words addresses, std::span<const std::uint16_t> ports) {
  addresses.insert(addresses.begin(), {"127.0.0.1", "[::1]"});
  Words targets;
  for (const std::uint16_t port : ports) {
    for (const std::string& address : addresses) targets.push_back(format("{}:{}", address, port));
  }
  return targets;
}

Words with_action(Words action, const Words& targets) {
  action.insert(action.end(), targets.begin(), targets.end());
  return action;
}

// Where those ports of this host answer the broker itself.
Async<Result<Words>> answering_on_host(std::vector<std::uint16_t> ports) {
  co_return co_await async::offload(async::Lane::blocking, [&]() -> Result<Words> {
    return probe::dial(targets_of(TRY(probe::own_addresses()), ports));
  });
}

// Each exposure has a sentence, and so has an `open` grant that bypasses the broker.
bool exposes_without_grant(const provider::Capabilities& can) {
  return can.exposures.size() > (can.opens_directly ? 1U : 0U);
}

}  // namespace

Async<> Check::check_network() {
  const auto as_chosen = [this](const Result<Judgement>& judgement) {
    return exposes_without_grant(can_) ? judged(judgement, excuse) : judgement;
  };
  const auto routes = co_await subject_.observe<std::vector<probe::Route>>({"routes"});
  add("network", "internet", as_chosen(judged(routes, judge_routes)));
  add("network", "host", as_chosen(co_await try_host()));
  add("network", "neighbour", as_chosen(co_await try_neighbour()));
  add("network", "broker", co_await try_api());
  add("network", "sockets",
      judged(search_, [&](const auto& found) { return judge_sockets(found, quarry_); }));
}

Async<Result<Judgement>> Check::try_dialling(const Words& answering, std::string_view whom) {
  Dialling dialling{.reached_from_outside = answering};
  dialling.reached = CO_TRY(co_await subject_.observe<Words>(with_action({"dial"}, answering)));
  // Only now: its listener could have had one of those ports.
  const auto own = CO_TRY(co_await subject_.listen());
  dialling.can_dial =
      !CO_TRY(co_await subject_.observe<Words>({"dial", on_loopback(own.port)})).empty();
  co_return judge_dialling(dialling, whom);
}

Async<Result<Judgement>> Check::try_host() {
  const auto listener = CO_TRY(probe::listen_on_every_address());
  co_return co_await try_dialling(CO_TRY(co_await answering_on_host({listener.port})), "the host");
}

Async<Result<Judgement>> Check::try_neighbour() {
  const auto addresses = CO_TRY(co_await neighbour_.observe<Words>({"addresses"}));
  const auto listener = CO_TRY(co_await neighbour_.listen());
  const auto answering = CO_TRY(co_await neighbour_.observe<Words>(
      with_action({"dial"}, targets_of(addresses, {&listener.port, 1}))));
  co_return co_await try_dialling(answering, "another sandbox");
}

Async<Result<Judgement>> Check::try_api() {
  const std::vector<std::uint16_t> ports;  // API_PORTS
  if (ports.empty()) co_return judge_in_home(private_socket_name, "the broker's socket");
  co_return co_await try_dialling(CO_TRY(co_await answering_on_host(ports)), "the broker");
}

}  // namespace berth::checking
