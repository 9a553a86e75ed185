#pragma once

#include <functional>
#include <optional>
#include <string>

#include "launcher/disk_image.hpp"
#include "launcher/host.hpp"

// A machine with a disk limit has all its files on a file system of its own, machines/ID/disk. That
// is mounted only in the sandbox, and nowhere by those who need it for a moment, so it is unmounted
// when the last of them ends, in whatever way.
//
// All of this blocks, and is for a child of the launcher: a sandbox that was cloned meanwhile would
// hold another's disk.
namespace berth::launcher {

// What is plainly missing on this host. This alone is quick.
std::optional<Finding> obstacle_to_disks();

// Makes, mounts and fills a small disk.
Facts try_disk(const Host& host);

bool has_disk(const Host& host, const std::string& id);
Result<> make_disk(const Host& host, const std::string& id, Fill room);

// Both call `end_machine` with the disk held, so that what is about to be deleted is not written
// out first, and return when it has no loop device. A stop empties /tmp, and gives the host back
// all that is not in use.
using EndMachine = std::function<Result<>()>;
Result<> stop_with_disk(const Host& host, const std::string& id, const EndMachine& end_machine);
Result<> destroy_with_disk(const Host& host, const std::string& id, const EndMachine& end_machine);

class Disk {
 public:
  // Also while the machine runs.
  static Result<Disk> open(const Host& host, const std::string& id);
  static Result<Disk> open(int image);
  // Only while it does not.
  static Result<Disk> open_repaired(const Host& host, const std::string& id);

  [[nodiscard]] int root() const { return root_.get(); }
  Result<> sync() const;

  // A detached mount, as from `detached_copy`.
  Result<UniqueFd> mount_again(std::uint64_t attributes, int user_namespace) const;

 private:
  Disk(std::string device, UniqueFd root) : device_(std::move(device)), root_(std::move(root)) {}

  std::string device_;
  UniqueFd root_;
};

}  // namespace berth::launcher
