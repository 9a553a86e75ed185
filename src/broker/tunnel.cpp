#include "broker/tunnel.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t sends_in_flight = 4;

// Past this, each of a sandbox's tunnels makes do with one small piece, so that a thousand which
// are not being read hold little.
constexpr std::size_t congestion_bytes = 8 * mib;

Failure aborted() {
  return fail(Errc::disconnected, "the connection was closed");
}

}  // namespace

Async<Result<async::SharedStream>> Tunnel::dial(std::shared_ptr<GuestClient> guest,
                                                std::uint16_t port) {
  static wire::TunnelId last_id = wire::TunnelId{1} << 63U;
  const wire::TunnelId id = ++last_id;
  const auto tunnel = std::make_shared<Tunnel>(guest, id);
  CO_TRY(co_await guest->ask(wire::Dial{id, port}));
  co_return tunnel;
}

Async<Result<std::string>> Tunnel::read(std::size_t most) {
  if (is_aborted_) co_return aborted();
  const Call call = receive_ =
      guest_->send_aside(wire::Receive{id_, static_cast<std::uint32_t>(most)});
  co_return CO_TRY(co_await call->reply(async::never)).data;
}

Async<Result<>> Tunnel::await_sends(std::size_t leave) {
  for (; sends_.size() > leave; sends_.pop_front())
    CO_TRY(co_await sends_.front()->reply(async::never));
  co_return Result<>{};
}

Async<Result<>> Tunnel::await_room() {
  return await_sends(is_congested() ? 0 : sends_in_flight - 1);
}

Async<Result<>> Tunnel::write(std::string bytes) {
  while (!bytes.empty()) {
    if (is_aborted_) co_return aborted();
    std::string rest = bytes.substr(std::min(bytes.size(), wire::max_data));
    bytes.resize(bytes.size() - rest.size());
    sends_.push_back(guest_->send_aside(wire::Send{id_}, std::exchange(bytes, std::move(rest))));
    CO_TRY(co_await await_room());
  }
  co_return Result<>{};
}

Async<Result<>> Tunnel::forward(async::Parcel parcel) {
  static_assert(async::large_piece <= wire::max_data);
  if (is_aborted_) co_return aborted();
  sends_.push_back(guest_->forward_aside(wire::Send{id_}, std::move(parcel)));
  co_return co_await await_room();
}

Async<Result<>> Tunnel::finish() {
  if (is_aborted_) co_return aborted();
  sends_.push_back(guest_->send_aside(wire::Send{id_}));
  co_return co_await await_sends(0);
}

void Tunnel::abort() {
  if (std::exchange(is_aborted_, true)) return;
  guest_->send_aside(wire::HangUp{id_});
  if (receive_) receive_->settle(aborted());
  for (const Call& send : sends_) send->settle(aborted());
}

bool Tunnel::is_congested() const {
  return guest_->unanswered_bytes() > congestion_bytes;
}

std::size_t Tunnel::appetite() const {
  return is_congested() ? async::small_piece : async::large_piece;
}

}  // namespace berth::broker
