#pragma once

#include <deque>

#include "async/stream.hpp"
#include "broker/guest_client.hpp"
#include "wire/network.hpp"

namespace berth::broker {

// A TCP connection in a sandbox, whichever side began it.
class Tunnel final : public async::Stream {
 public:
  // To a port of the sandbox's loopback.
  static Async<Result<async::SharedStream>> dial(std::shared_ptr<GuestClient> guest,
                                                 std::uint16_t port);

  Tunnel(std::shared_ptr<GuestClient> guest, wire::TunnelId id)
      : guest_(std::move(guest)), id_(id) {}
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel() override { abort(); }

  Async<Result<std::string>> read(std::size_t most) override;
  Async<Result<>> write(std::string bytes) override;
  Async<Result<>> forward(async::Parcel parcel) override;
  Async<Result<>> finish() override;
  void abort() override;
  [[nodiscard]] std::size_t appetite() const override;

 private:
  [[nodiscard]] bool is_congested() const;
  Async<Result<>> await_sends(std::size_t leave);
  Async<Result<>> await_room();

  std::shared_ptr<GuestClient> guest_;
  wire::TunnelId id_;
  Call receive_;
  std::deque<Call> sends_;
  bool is_aborted_ = false;
};

}  // namespace berth::broker
