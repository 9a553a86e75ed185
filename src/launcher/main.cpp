#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "launcher/images.hpp"
#include "launcher/launch.hpp"
#include "launcher/machine_folder.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

// An id becomes part of a path, and the broker may have less privilege than the launcher.
bool is_id(std::string_view text) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
  };
  return !text.empty() && text.size() <= 32 && std::ranges::all_of(text, is_plain);
}

bool is_known(const Supplied& folder) {
  return std::ranges::count(supplied_names, folder.name) > 0;
}

void send_reply(int socket, const Reply& reply) {
  ignore(send_packet(socket, wire::encode(reply)));
}

Result<> do_slow_work(Host& host, const Request& request, std::span<const UniqueFd> fds) {
  switch (request.action) {
    case Action::stop: return stop_machine(host, request.id);
    case Action::destroy: return destroy_machine(host, request.id);
    case Action::remove_image: return remove_tree(host.images.get(), request.id);
    case Action::unpack_image:
      host.machines.reset();
      host.guest_program.reset();
      return unpack_image(host, request.id, fds);
    default: return fail(Errc::protocol_error, "the launcher does not know this request");
  }
}

// Work that blocks is done in a child, so that it never delays a launch.
Result<> fork_for(Host& host, const Request& request, std::span<const UniqueFd> fds) {
  if (TRY(check(::fork(), "start a process")) > 0) return {};
  ::close(request_fd);
  const auto result = do_slow_work(host, request, fds.subspan(1));
  send_reply(fds[0].get(), result ? Reply{} : Reply{result.error()});
  ::_exit(EXIT_SUCCESS);
}

Result<> handle(Host& host, const Packet& packet) {
  const auto request = TRY(wire::decode<Request>(packet.bytes));
  const auto& fds = packet.fds;
  if (request.action == Action::describe) {
    send_reply(fds[0].get(), {.facts = host.facts});
    return {};
  }
  TRY(host.usable());
  if (request.action == Action::list_images) {
    send_reply(fds[0].get(), {.images = TRY(imported_images(host))});
    return {};
  }
  const bool is_launch = request.action == Action::launch;
  if (!is_id(request.id) || !(request.image.empty() || is_id(request.image)) ||
      !std::ranges::all_of(request.supplied, is_known) || (is_launch && fds.size() != 3)) {
    return fail(Errc::protocol_error, "the launcher was sent a malformed request");
  }
  if (is_launch) return launch(host, request, {fds[0].get(), fds[1].get(), fds[2].get()});
  return fork_for(host, request, fds);
}

// Serves until the broker has gone. The machines run on.
void serve(const Settings& settings) {
  ::umask(022);
  Host host = prepare_host(settings);
  std::signal(SIGCHLD, SIG_IGN);  // Children are reaped at once.
  for (;;) {
    const auto packet = receive_packet(request_fd);
    if (!packet && packet.error().code != Errc::busy) return;
    if (!packet || packet->fds.empty()) continue;
    if (const auto handled = handle(host, *packet); !handled) {
      send_reply(packet->fds[0].get(), {handled.error()});
    }
  }
}

}  // namespace
}  // namespace berth::launcher

int main(int argc, char** argv) {
  if (argc != 5) {
    berth::ignore(berth::write_all(STDERR_FILENO, "berth-launcher is started by berthd\n"));
    return 2;
  }
  berth::launcher::serve({.folder = argv[1],
                          .guest_program = argv[2],
                          .broker = berth::parse_number<pid_t>(argv[3]).value_or(0),
                          .cgroup = argv[4]});
}
