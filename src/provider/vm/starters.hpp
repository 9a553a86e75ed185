#pragma once

#include <optional>
#include <string>

#include "async/event.hpp"
#include "base/finding.hpp"
#include "profile/spec.hpp"
#include "provider/vm/folder.hpp"
#include "provider/vm/hypervisor.hpp"
#include "provider/vm/kernel.hpp"

namespace berth::provider::vm {

// A starter is the memory of a VM that has booted, and has yet to see a sandbox's disks. Every VM
// begins as a copy of the one for its hardware. Making one is also the trial of KVM.
class Starters {
 public:
  // `accelerator` is auto, kvm or tcg.
  Starters(Hypervisor& hypervisor, const Kernel& kernel, std::string folder,
           std::string accelerator)
      : hypervisor_(hypervisor),
        kernel_(kernel),
        folder_(std::move(folder)),
        accelerator_(std::move(accelerator)) {}

  // Nothing until there has been a trial.
  [[nodiscard]] std::optional<Finding> verdict() const;

  // Makes the trial, as the machine `id`, unless its verdict is remembered.
  Async<Result<>> decide(const std::string& id);

  // Fails with `damaged` if this host cannot be that hardware.
  static Result<> check_fits(const Hardware& hardware);

  // For after `decide`.
  Async<Result<Hardware>> hardware_for(const Settings& settings);

  // Boots the kernel in `machine` as `id`, if there is no such starter yet.
  Async<Result<UniqueFd>> open(const std::string& id, const Hardware& hardware,
                               const Folder& machine);
  void discard(const Hardware& hardware, const Folder& machine) const;

 private:
  Async<Result<>> boot(const std::string& id, const Hardware& hardware, const Folder& machine,
                       Seconds patience);
  Async<Result<>> make(const std::string& id, const Hardware& hardware, const Folder& machine);
  Async<Result<>> try_kvm(const std::string& id);
  [[nodiscard]] std::string circumstances() const;
  [[nodiscard]] std::optional<std::string> obstacle_to_kvm() const;

  Hypervisor& hypervisor_;
  const Kernel& kernel_;
  Folder folder_;
  std::string accelerator_;
  std::string model_;
  async::Mutex making_;
};

}  // namespace berth::provider::vm
