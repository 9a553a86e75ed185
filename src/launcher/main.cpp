#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "launcher/disk.hpp"
#include "launcher/images.hpp"
#include "launcher/launch.hpp"
#include "launcher/machine_folder.hpp"
#include "launcher/snapshot_folder.hpp"
#include "launcher/snapshots.hpp"
#include "launcher/survey.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

bool is_known(const Supplied& folder) {
  return std::ranges::count(supplied_names, folder.name) > 0;
}

void send_reply(int socket, const Reply& reply) {
  ignore(send_packet(socket, wire::encode(reply)));
}

// An id becomes part of a path, and the broker may have less privilege than the launcher.
bool is_well_formed(const Request& request, std::size_t fd_count) {
  const bool needs_snapshot = request.action == Action::take_snapshot ||
                              request.action == Action::restore_snapshot ||
                              request.action == Action::turn_into_snapshot;
  if (request.action == Action::inventory || request.action == Action::format_disk)
    return fd_count == 2;
  if (request.action == Action::try_disk) return true;
  return is_id(request.id) && (request.image.empty() || is_id(request.image)) &&
         (!needs_snapshot || is_id(request.snapshot)) &&
         std::ranges::all_of(request.supplied, is_known) && request.bases.size() <= max_bases &&
         std::ranges::all_of(request.bases, is_id) &&
         (request.action != Action::launch ||
          (request.program.empty() ? fd_count == 3 : fd_count > 3));
}

Result<> do_slow_work(Host& host, const Request& request, std::span<const UniqueFd> fds,
                      Reply& reply) {
  switch (request.action) {
    case Action::stop: return stop_machine(host, request.id);
    case Action::destroy: return destroy_machine(host, request.id);
    case Action::pause: return pause_machine(host, request.id);
    case Action::take_snapshot: return take_snapshot(host, request);
    case Action::turn_into_snapshot: return turn_into_snapshot(host, request);
    case Action::restore_snapshot: return restore_snapshot(host, request);
    case Action::remove_snapshot: return remove_snapshot(host, request.id);
    case Action::inventory: return write_all(fds[0].get(), wire::encode(TRY(take_inventory(host))));
    case Action::measure: reply.usage = TRY(measure_machine(host, request)); return {};
    case Action::try_disk: reply.facts = try_disk(host); return {};
    case Action::format_disk: return format_image(fds[0].get(), {request.limits.disk_bytes});
    case Action::remove_image: return remove_tree(host.images.get(), request.id);
    case Action::unpack_image:
      host.machines.reset();
      host.snapshots.reset();
      host.guest_program.reset();
      return unpack_image(host, request.id, fds);
    default: return fail(Errc::protocol_error, "the launcher does not know this request");
  }
}

// Work that blocks is done in a child, so that it never delays a launch. The child ends with the
// launcher, so that it cannot cross the work of the next.
Result<> fork_for(Host& host, const Request& request, std::span<const UniqueFd> fds) {
  if (TRY(check(::fork(), "start a process")) > 0) return {};
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::close(request_fd);
  Reply reply;
  if (const auto done = do_slow_work(host, request, fds.subspan(1), reply); !done) {
    reply.error = done.error();
  }
  send_reply(fds[0].get(), reply);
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
  if (request.action != Action::list_images && !is_well_formed(request, fds.size())) {
    return fail(Errc::protocol_error, "the launcher was sent a malformed request");
  }
  Reply reply;
  switch (request.action) {
    case Action::launch: return launch(host, request, {fds[0].get(), std::span(fds).subspan(1)});
    case Action::list_images: reply.images = TRY(imported_images(host)); break;
    case Action::probe: reply.machine = TRY(probe_machine(host, request.id)); break;
    case Action::unpause: TRY(unpause_machine(host, request.id)); break;
    default: return fork_for(host, request, fds);
  }
  send_reply(fds[0].get(), reply);
  return {};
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
