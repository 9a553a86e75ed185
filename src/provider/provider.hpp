#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "async/async.hpp"
#include "async/parcel.hpp"
#include "base/finding.hpp"
#include "lifecycle/traits.hpp"
#include "profile/spec.hpp"

namespace berth::provider {

enum class Isolation : std::uint8_t { none, namespaces, vm };

// How a sandbox's programs reach what they have been granted.
enum class EgressPath : std::uint8_t {
  direct,       // On the host's own network. The broker sees none of it.
  proxy,        // Through the broker, if they honour the proxy variables.
  transparent,  // Through the broker, all DNS and TCP.
};

// How providers differ, on this host. Nothing outside this folder asks which provider it has.
struct Capabilities {
  Isolation isolation = Isolation::none;
  bool offers_vms = false;  // Beside containers, on request. Those have swap, and do not burst.
  bool is_remote = false;   // Its machines are a vendor's or a cluster's, away from this host.
  std::vector<EgressMode> egress_modes;
  EgressPath egress_path = EgressPath::direct;
  bool opens_directly = false;  // An `open` grant is a network of the provider's own.
  // What a sandbox can reach without a grant, or past the broker with one, a sentence each.
  std::vector<std::string> exposures;
  bool limits_cpu = false;
  bool limits_memory = false;
  bool limits_processes = false;
  bool limits_disk = false;
  bool reserves_memory = false;
  bool swap = false;
  Settings usual = default_settings;  // For what neither a sandbox nor the deployment sets.
  Settings least;                     // Of CPU and memory: less is rounded up, and more refused.
  Settings most;
  Settings (*size_for)(const Settings&) = nullptr;  // Where machines come in a few sizes.
  bool images = false;
  Result<> imports;  // Or why it takes no image from the broker.
  Result<> builds = fail(Errc::unsupported, "it runs only the host image");  // Or why not.
  bool host_image = false;
  bool writable_root = false;
  bool writable_host_image = false;
  bool switch_user = false;
  bool survives_out_of_memory = false;
  bool read_only_paths = false;  // Whether commands are kept from writing to them.
  bool reports_limits = false;   // Whether nproc and free show them.
  bool limits_lifetime = true;   // Whether a sandbox may choose its own.
  bool pools = false;            // Whether machines may be made before anyone asks for them.
  bool mounts_versions = false;  // Whether `turn_into_snapshot` works, and forks are like copies.
  lifecycle::Traits lifecycle;

  // Each exposure has a sentence, and so has an `open` grant that bypasses the broker.
  [[nodiscard]] bool exposes_without_grant() const {
    return exposures.size() > (opens_directly ? 1U : 0U);
  }
};

struct Description {
  Capabilities capabilities;
  std::vector<Finding> findings;
  std::vector<std::string> notes;  // For everyone who makes a sandbox.
  bool needs_examining = false;    // Before a sandbox is made.

  // Fails with the first finding that did.
  [[nodiscard]] Result<> available() const;

  // The warnings, each with its fix.
  [[nodiscard]] std::vector<std::string> warnings() const;
};

// A folder at /NAME that the guest fills: workspace, memory, skills, history or files. Every
// machine has a writable /workspace without being asked.
struct SuppliedFolder {
  std::string name;
  bool is_read_only = false;

  bool operator==(const SuppliedFolder&) const = default;
};

struct MachineSpec {
  std::string id;
  std::string guest_secret;
  std::string image_id;  // Empty for the host image.
  std::string user;
  bool writable_root = false;
  Settings settings;
  std::vector<SuppliedFolder> supplied;  // With any, the guest needs a state folder.
  bool is_open = false;                  // Whether it has an `open` grant.
  // Only for a workshop: the ids of the images that its build uses.
  std::optional<std::vector<std::string>> bases;
  bool wants_vm = false;
  bool takes_processes = true;  // From a snapshot that has any.

  bool operator==(const MachineSpec&) const = default;
};

// Each folder at the root that a machine must have for its guest, and whether it is read-only.
std::map<std::string, bool> folders_of(const MachineSpec& machine);

// An image that the provider had before the broker heard of it.
struct FoundImage {
  std::vector<std::string> env;  // "NAME=value"
  std::string working_directory;
  std::string user;
  std::int64_t layers = 0;
  std::int64_t size_bytes = 0;
};

// All that a provider has, whichever broker it is of.
struct Inventory {
  // One whose presence is `none` has left something to destroy.
  std::map<std::string, lifecycle::Sighting> machines;
  std::vector<std::string> snapshots;
};

// What a machine uses, as far as its provider can tell.
struct Usage {
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> disk_bytes;  // Without what is shared with a snapshot.
};

// A connection to a guest. One read and one write may be under way at a time.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // The end of the stream is an error.
  virtual Async<Result<std::size_t>> read_some(std::span<char> buffer) = 0;
  virtual Async<Result<>> write(std::string_view first, std::string_view second) = 0;
  virtual Async<Result<>> forward(std::string_view first, async::Parcel second) {
    const std::string bytes = CO_TRY(second.unpack());
    co_return co_await write(first, bytes);
  }

  // Fails whatever is under way.
  virtual void close() = 0;
};

struct ImageBuild;
class Workshop;

// Makes machines, and nothing else: commands and files are the guest's work. Machines outlive the
// broker. The broker changes one machine by one call at a time, and may repeat any but `create`.
// `lifecycle::is_transient` says which errors it takes to be worth another try.
class Provider {
 public:
  virtual ~Provider() = default;

  // Quick, once it has found the provider available.
  virtual Async<Description> describe() = 0;
  // The same, after trying what is too slow to try unasked. Until then `limits_disk` is presumed.
  virtual Async<Description> examine() { return describe(); }

  // What every command gets, unless its sandbox or a secret gives the variable a value.
  [[nodiscard]] virtual StringMap variables() const { return {}; }

  // Fetches or builds what the provider needs before its first machine.
  virtual Async<Result<>> set_up();

  // Makes a machine and boots it, from the snapshot unless that is empty, and says whether it has
  // the snapshot's processes. Fails with `not_found` or `damaged` if the snapshot is no use. A
  // machine that a failure leaves has all its files.
  virtual Async<Result<bool>> create(const MachineSpec& machine, const std::string& snapshot) = 0;

  // Fails if something that `create` checks, and that keeps the machine in, has since changed.
  virtual Async<Result<>> check_walls(const MachineSpec& machine);

  // Boots a machine that has run before, and says whether it still has its processes. Fails with
  // `machine_lost` if there is none.
  virtual Async<Result<bool>> resume(const MachineSpec& machine) = 0;

  virtual Async<Result<lifecycle::Sighting>> probe(const std::string& id) = 0;
  virtual Async<Result<Inventory>> inventory() = 0;
  virtual Async<Result<Usage>> measure(const std::string& id, bool with_disk) = 0;
  // What machines have written that BERTH_HOME's file system has yet to hear of. Quick.
  virtual std::uint64_t unsettled_bytes() { return 0; }

  // Fails with `machine_lost` if the machine is not running; any other failure is worth a retry.
  virtual Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) = 0;

  // Ends the machine's processes and keeps its files. Succeeds if it is not running.
  virtual Async<Result<>> stop(const std::string& id) = 0;

  // Returns when nothing of the machine is left. Succeeds if there never was one. One that
  // a failure leaves is whole, or else cannot be probed.
  virtual Async<Result<>> destroy(const std::string& id) = 0;

  // For providers that have these traits. A snapshot outlives its machine, and removing it does no
  // harm to a machine that was made from it.
  virtual Async<Result<>> pause(const std::string& id);
  virtual Async<Result<>> unpause(const std::string& id);
  virtual Async<Result<>> take_snapshot(const MachineSpec& machine, const std::string& snapshot);
  virtual Async<Result<>> remove_snapshot(const std::string& snapshot);
  // Makes a snapshot with the machine's own id, without copying it or waiting for the disk. The
  // machine is then only good for `destroy`.
  virtual Async<Result<>> turn_into_snapshot(const MachineSpec& machine);

  // For providers that open directly: joins a running machine to that network, or takes it off.
  virtual Async<Result<>> set_open(const std::string& id, bool is_open);

  // For providers with the `images` capability. `layers` are uncompressed tar files. The list may
  // have other brokers' images too.
  virtual Async<Result<>> import_image(const std::string& id, std::span<const std::string> layers);
  // Gives `id` to the image that the provider knows as `name`. Fails with `image_not_found`.
  virtual Async<Result<FoundImage>> adopt_image(const std::string& id, const std::string& name);
  // For providers that build. `remove_image` clears away all that a failure or a crash leaves.
  virtual Async<Result<FoundImage>> build_image(const ImageBuild& build, Workshop& workshop);
  // For those that build on another: gives that one the image too, under the same id.
  virtual Async<Result<>> lend_image(const std::string& id);
  virtual Async<Result<>> remove_image(const std::string& id);
  virtual Async<Result<std::vector<std::string>>> list_images();

  // Called, perhaps many times, when a machine that still runs is about to be ended.
  std::function<void(const std::string& id)> on_eviction;
};

}  // namespace berth::provider
