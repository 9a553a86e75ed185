#pragma once

#include <array>

#include "guest/tunnels.hpp"

namespace berth::guest {

// The sockets at which the workload's lookups and connections arrive, on their way to the broker.
// While the broker is not asking for them, they wait in the kernel's queues.
class Gateway {
 public:
  // `netfilter` is a netlink socket, if the provider gave one. A machine that `forwards` may
  // have networks within it.
  Gateway(Link& link, Tunnels& tunnels, UniqueFd netfilter, bool forwards)
      : link_(link), tunnels_(tunnels), netfilter_(std::move(netfilter)), forwards_(forwards) {}

  Result<> open(wire::Reach reach);
  void accept(wire::RequestId request) { accepting_ = request; }
  void forget_request() { accepting_.reset(); }
  void answer(const wire::Answer& answer) const;

  void watch(PollSet& set);

 private:
  Result<> catch_everything();
  void take_queries(wire::Arrivals& taken) const;
  void take_connections(int listener, wire::Arrivals& taken);
  void pass_on();

  Link& link_;
  Tunnels& tunnels_;
  UniqueFd netfilter_;
  bool forwards_;
  UniqueFd resolver_;
  UniqueFd proxy_;
  std::array<UniqueFd, 2> catchers_;  // For IPv4 and IPv6.
  std::optional<wire::RequestId> accepting_;
};

}  // namespace berth::guest
