#include "provider/native/launcher_client.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "async/descriptor.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/unix_socket.hpp"
#include "wire/codec.hpp"

namespace berth::provider {
namespace {

bool has_hung_up(int socket) {
  pollfd probe{.fd = socket, .events = POLLRDHUP};
  return ::poll(&probe, 1, 0) == 1;
}

Async<Result<Packet>> await_packet(async::Descriptor& socket) {
  for (;;) {
    CO_TRY(co_await socket.wait_readable());
    auto packet = receive_packet(socket.get());
    if (packet || packet.error().code != Errc::busy) co_return packet;
  }
}

}  // namespace

LauncherClient::LauncherClient(std::string folder, std::string cgroup)
    : folder_(std::move(folder)), cgroup_(std::move(cgroup)), original_user_(::geteuid()) {}

Result<> LauncherClient::ensure_running() {
  if (requests_ && !has_hung_up(requests_.get())) return {};
  if (::geteuid() != original_user_) {
    return fail(Errc::unavailable,
                "the launcher is not running, and berthd has given up root; restart berthd");
  }
  const std::array argv{TRY(installed_program("libexec/berth/berth-launcher")), folder_,
                        TRY(installed_program("bin/berth-guest")), std::to_string(::getpid()),
                        cgroup_};
  auto [ours, theirs] = TRY(make_packet_pair());
  const auto null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  TRY(spawn(argv, {}, std::array{null.get(), null.get(), null.get(), theirs.get()}));
  TRY(set_nonblocking(ours.get()));
  requests_ = std::move(ours);
  ++generation_;
  return {};
}

void LauncherClient::dismiss() {
  if (::geteuid() == original_user_) requests_.reset();
}

Async<Result<launcher::Reply>> LauncherClient::call(const launcher::Request& request,
                                                    std::vector<int> fds) {
  auto [ours, theirs] = CO_TRY(make_packet_pair());
  fds.insert(fds.begin(), theirs.get());
  for (;;) {
    CO_TRY(ensure_running());
    const auto sent = send_packet(requests_.get(), wire::encode(request), fds);
    if (sent) break;
    if (sent.error().code != Errc::busy) CO_TRY(sent);
    co_await async::sleep(Milliseconds(2));  // Its queue is full.
  }
  theirs.reset();

  CO_TRY(set_nonblocking(ours.get()));
  async::Descriptor replies(std::move(ours));
  const auto packet = co_await await_packet(replies);
  if (!packet && request.action == launcher::Action::launch) co_return launcher::Reply{};
  if (!packet) co_return fail(Errc::unavailable, "the launcher ended without answering; try again");
  auto reply = CO_TRY(wire::decode<launcher::Reply>(packet->bytes));
  if (reply.error) co_return Failure(std::move(*reply.error));
  co_return reply;
}

}  // namespace berth::provider
