#include "launcher/loop_device.hpp"

#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

// Unmounting writes out all that is still in memory.
constexpr Milliseconds patience = Seconds(60);
constexpr int most_races_lost = 100;

// Repeats `attempt` until it gives a value or fails.
template <typename Value, typename Attempt>
Result<Value> insist(Attempt attempt) {
  const auto deadline = Clock::now() + patience;
  for (useconds_t pause = 200; Clock::now() < deadline; pause = std::min(pause * 2, 20'000U)) {
    if (std::optional<Value> value = TRY(attempt())) return std::move(*value);
    ::usleep(pause);
  }
  return fail(Errc::conflict, "the sandbox's disk is still in use; try again later");
}

// A lock belongs to one opening of the file, so each try has its own.
Result<std::optional<UniqueFd>> open_if_unlocked(int file) {
  auto opened = TRY(open_at(AT_FDCWD, path_of(file), O_RDWR));
  if (::flock(opened.get(), LOCK_EX | LOCK_NB) == 0) return opened;
  if (errno == EWOULDBLOCK) return std::nullopt;
  return fail_errno("lock the sandbox's disk");
}

Result<LoopDevice> attach_to_free_device(int locked) {
  const auto control = TRY(open_at(AT_FDCWD, loop_control, O_RDWR));
  // Direct, or the host would cache each page a second time.
  const loop_config config{.fd = static_cast<std::uint32_t>(locked),
                           .block_size = 4 * kib,
                           .info{.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO}};
  for (int lost = 0;; ++lost) {
    const int number = TRY(check(::ioctl(control.get(), LOOP_CTL_GET_FREE), "get a loop device"));
    std::string path = format("/dev/loop{}", number);
    auto device = TRY(own(::open(path.c_str(), O_RDWR | O_CLOEXEC), "open {}", path));
    if (::ioctl(device.get(), LOOP_CONFIGURE, &config) == 0) {
      return LoopDevice{std::move(device), std::move(path)};
    }
    if (errno != EBUSY || lost == most_races_lost) return fail_errno("set up {}", path);
  }
}

// Goes by name first, so as to open no device that is someone else's. A file's path depends on the
// mount namespace, so only its own name and its folder's are compared.
Result<std::optional<LoopDevice>> find_device(int file) {
  struct stat status{};
  TRY(check(::fstat(file, &status), "inspect the sandbox's disk"));
  const auto [folder, name] = split_path(TRY(read_link(AT_FDCWD, path_of(file))));
  const std::string ending = format("/{}/{}\n", split_path(folder).name, name);

  const auto devices = TRY(open_directory(AT_FDCWD, "/sys/block"));
  for (const std::string& device : TRY(sorted_names(devices.get()))) {
    const auto backing = read_file(devices.get(), device + "/loop/backing_file");
    if (!backing || !backing->ends_with(ending)) continue;
    auto opened = open_at(AT_FDCWD, "/dev/" + device, O_RDWR);
    loop_info64 info{};
    if (opened && ::ioctl(opened->get(), LOOP_GET_STATUS64, &info) == 0 &&
        info.lo_inode == status.st_ino) {
      return LoopDevice{std::move(*opened), "/dev/" + device};
    }
  }
  return std::nullopt;
}

}  // namespace

Result<LoopDevice> loop_device_of(int file) {
  // For a moment, a device that is being set up or cleared has the lock and cannot be found.
  return insist<LoopDevice>([&]() -> Result<std::optional<LoopDevice>> {
    const auto locked = TRY(open_if_unlocked(file));
    if (!locked) return find_device(file);
    return TRY(attach_to_free_device(locked->get()));
  });
}

Result<UniqueFd> open_unattached(int file) {
  return insist<UniqueFd>([&] { return open_if_unlocked(file); });
}

}  // namespace berth::launcher
