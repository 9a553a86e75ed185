#pragma once

#include <array>

#include "guest/tunnels.hpp"

namespace berth::guest {

// The sockets at which the workload's lookups and connections arrive, on their way to the broker.
// While the broker is not asking for them, they wait in the kernel's queues.
class Gateway {
 public:
  Gateway(Link& link, Tunnels& tunnels, const Options& options)
      : link_(link),
        tunnels_(tunnels),
        netfilter_(options.netfilter_fd),
        forwards_(options.is_in_vm && options.allow_root),
        resolves_(!options.is_hosted()) {}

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
  bool forwards_;  // The machine may have networks within it.
  bool resolves_;  // A vendor has its own resolver, perhaps at the same address.
  UniqueFd resolver_;
  UniqueFd proxy_;
  std::array<UniqueFd, 2> catchers_;  // For IPv4 and IPv6.
  std::optional<wire::RequestId> accepting_;
};

}  // namespace berth::guest
