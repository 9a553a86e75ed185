#pragma once

#include <array>
#include <string>
#include <vector>

#include "launcher/snapshot_folder.hpp"

// A machine that was made from a snapshot has its folders as overlays on that snapshot's layers.
namespace berth::launcher {

inline constexpr std::array data_volumes{"workspace", "work"};

// Only the host's root may mount an overlay in which a folder of a lower layer can be renamed.
inline bool has_trusted_overlays(const Host& host) {
  return host.ids.kind == IdScheme::Kind::per_sandbox;
}

// "snapshots/A/PATH:snapshots/B/PATH:", for a lowerdir on the stage.
std::string layers_of(const Stack& stack, const std::string& path);

// One detached mount for each of `data_volumes`. It moves the calling process into a mount
// namespace of its own, so call it in a child. `first_id` is the sandbox's root on the host.
Result<std::vector<UniqueFd>> mount_data_volumes(const Host& host, const Request& request,
                                                 const Stack& stack, int machine, int snapshots,
                                                 std::uint32_t first_id);

}  // namespace berth::launcher
