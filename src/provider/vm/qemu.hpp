#pragma once

#include <cstdint>
#include <string>
#include <vector>

// QEMU's command line.
namespace berth::provider::vm {

inline constexpr const char* qemu_program = "/usr/bin/qemu-system-x86_64";

// A VM's virtual hardware. Its memory can be restored only into the same.
struct Hardware {
  std::string model;  // A version of q35.
  bool has_kvm = false;
  std::uint32_t cpus = 1;
  std::uint64_t memory_mib = 0;
  std::string features;  // Under KVM those of the host's processor, which QEMU does not check.

  bool operator==(const Hardware&) const = default;
};

// QEMU opens nothing by its path, and has these descriptors instead.
enum Descriptor : std::uint8_t {
  monitor_fd = 3,
  control_fd,
  guest_fd,
  kernel_fd,
  modules_fd,
  source_fd,  // Of an initramfs, or of memory to restore.
  image_fd,
  disk_fd,
  swap_fd,
};

enum class Start : std::uint8_t {
  boot,     // With blank disks, apart from the modules.
  restore,  // And then wait to be told to go on.
};

std::vector<std::string> command_line(const std::string& id, const Hardware& hardware, Start start);

// From the output of `-machine help`. Empty if there is none.
std::string newest_model(std::string_view models);

}  // namespace berth::provider::vm
