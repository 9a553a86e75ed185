#pragma once

#include <set>
#include <string>

#include "provider/provider.hpp"
#include "provider/vm/disks.hpp"
#include "provider/vm/starters.hpp"

namespace berth::provider::vm {

// Takes VMs from one condition to another. Each step leaves the folder such that `settle` can
// finish or undo it after a crash. One call at a time for each machine.
class Machines {
 public:
  struct Parts {
    LauncherClient& launcher;
    Hypervisor& hypervisor;
    const Kernel& kernel;
    ImageDisks& images;
    Starters& starters;
  };

  Machines(Parts parts, std::string folder) : parts_(parts), folder_(std::move(folder)) {}

  [[nodiscard]] Folder machine(const std::string& id) const;
  [[nodiscard]] Folder snapshot(const std::string& id) const;

  // `kind` is machines or snapshots. With those that are half made or half removed.
  [[nodiscard]] Result<std::set<std::string>> list(std::string_view kind) const;

  Async<Result<lifecycle::Sighting>> sight(const std::string& id);
  [[nodiscard]] bool is_settled(const std::string& id) const;
  Async<Result<>> settle(const std::string& id);

  Async<Result<>> create(const MachineSpec& spec);
  // Says whether it has the snapshot's processes.
  Async<Result<bool>> create_from(const MachineSpec& spec, const std::string& snapshot_id);
  Async<Result<>> start(const MachineSpec& spec);
  Async<Result<>> stop(const std::string& id);
  Async<Result<>> pause(const std::string& id);
  Async<Result<>> unpause(const std::string& id);
  Async<Result<>> take_snapshot(const std::string& id, const std::string& snapshot_id);

 private:
  Async<Result<UniqueFd>> load_starter(const std::string& id, const Hardware& hardware);
  Async<Result<>> hold(const std::string& id, const Folder& into, std::string_view name);
  Async<Result<>> release(const std::string& id);

  Parts parts_;
  std::string folder_;
};

}  // namespace berth::provider::vm
