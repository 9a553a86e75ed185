#include "provider/docker/shortcut.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/unix_socket.hpp"

namespace berth::provider::docker {

Result<UniqueFd> take_shortcut(Engine& engine, const json::Value& container,
                               std::string_view state_volume) {
  const json::Array& mounts = list_at(container, {"Mounts"});
  const auto* mount = std::ranges::find_if(
      mounts, [&](const json::Value& each) { return text_at(each, {"Name"}) == state_volume; });
  if (mount == mounts.end()) return fail(Errc::not_found, "the container has no state volume");

  // The engine may have mounts of its own, so its paths are taken from its root.
  ucred peer{};
  socklen_t size = sizeof peer;
  TRY(check(::getsockopt(TRY(engine.connect()).get(), SOL_SOCKET, SO_PEERCRED, &peer, &size),
            "find the engine's process"));
  const std::string path =
      format("/proc/{}/root{}/{}", peer.pid, text_at(*mount, {"Source"}), shortcut_name);

  // The guest could have put a link there, to another socket of the host's.
  const auto file = TRY(open_at(AT_FDCWD, path, O_PATH | O_NOFOLLOW));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISSOCK(status.st_mode)) {
    return fail(Errc::not_found, "the guest has no socket");
  }
  return connect_unix(path_of(file.get()));
}

}  // namespace berth::provider::docker
