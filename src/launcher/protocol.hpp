#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/finding.hpp"

// All that berthd can ask of the launcher. Each request is one packet, whose first descriptor is a
// socket for the reply, so that whichever process does the work can answer.
namespace berth::launcher {

// The launcher is started as: berth-launcher FOLDER GUEST BROKER_PID CGROUP
inline constexpr int request_fd = 3;

enum class Action : std::uint8_t {
  describe,      // What this host can do, having tried it.
  launch,        // Also takes the guest's listening socket and secret. Success sends no reply.
  stop,          // Ends a machine's processes and empties its /tmp. Keeps its other files.
  destroy,       // Removes all that there is of a machine.
  unpack_image,  // Also takes the layers, lowest first.
  remove_image,
  list_images,
  pause,
  unpause,
  take_snapshot,
  restore_snapshot,  // Makes the machine's folder, for a launch.
  remove_snapshot,
  probe,
  inventory,  // Also takes a file to write it to, since it may not fit a packet.
  measure,
  try_disk,            // The reply's facts have `limits_disk`, and one finding.
  format_disk,         // Also takes an empty file, and makes it a file system of `disk_bytes`.
  turn_into_snapshot,  // Stops a machine, and moves its files into one that is not yet durable.
};

// Zero is no limit.
struct Limits {
  std::uint64_t memory_bytes = 0;
  std::uint32_t cpu_millicores = 0;
  std::uint32_t processes = 0;
  std::uint64_t disk_bytes = 0;
  std::uint64_t reserved_memory_bytes = 0;  // Taken from it last, when the host is short.
  std::uint64_t swap_bytes = 0;             // Here zero is none.
};

// A folder that the guest fills, seen at /NAME.
struct Supplied {
  std::string name;  // One of `supplied_names`.
  bool is_read_only = false;
};

inline constexpr std::array supplied_names{"workspace", "memory", "skills", "history", "files"};

struct Request {
  Action action = Action::describe;
  std::string id;     // Of a machine, an image or a snapshot: letters and digits.
  std::string image;  // Empty for the host's programs.
  std::string user;   // Who owns /workspace and /work.
  bool writable_root = false;
  Limits limits;
  std::vector<Supplied> supplied;  // With none, the guest gets no state folder either.
  std::string snapshot;
  bool must_exist = false;  // launch
  bool measures_disk = false;

  // A workshop is where buildah runs. It has a root user, who may make a user namespace and mount
  // things within that, and it shows each of `bases` read-only, as /files/0 and so on.
  bool is_workshop = false;
  std::vector<std::string> bases;

  // One of the host's programs, to run in place of the guest and within the limits. The launch's
  // descriptors become its own, from 0. It can read all of `bases`, and has no other privilege.
  std::vector<std::string> program;
  bool has_kvm = false;

  [[nodiscard]] bool has_root() const { return writable_root || is_workshop; }
};

inline constexpr std::size_t max_bases = 16;

struct Facts {
  std::vector<Finding> findings;  // If one has failed, nothing can be launched.
  bool limits_memory = false;
  bool limits_cpu = false;
  bool limits_processes = false;
  bool limits_disk = false;  // From `describe`, only that nothing it needs is plainly missing.
  bool has_id_range = false;
  bool has_writable_root = false;
  bool has_writable_host_image = false;
  bool has_freezer = false;
  bool has_overlays = false;
  bool renames_in_overlays = false;  // A folder of a lower layer.
};

struct Machine {
  std::string id;
  bool exists = false;  // In an inventory, one that does not has left something to destroy.
  bool is_running = false;
  bool is_frozen = false;
  std::int64_t started_ms = 0;
};

struct Inventory {
  std::vector<Machine> machines;
  std::vector<std::string> snapshots;
};

struct Usage {
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> disk_bytes;
};

struct Reply {
  std::optional<Error> error;
  Facts facts;
  std::vector<std::string> images;
  Machine machine;
  Usage usage;
};

}  // namespace berth::launcher
