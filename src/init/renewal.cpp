#include "init/renewal.hpp"

#include <linux/random.h>
#include <sys/ioctl.h>

#include <array>
#include <ctime>

#include "base/files.hpp"

namespace berth::init {
namespace {

Result<> reseed(std::string_view entropy) {
  struct Seed {  // A rand_pool_info.
    int bits = 256;
    int size = 64;
    std::array<char, 64> bytes{};
  } seed;
  entropy.copy(seed.bytes.data(), seed.bytes.size());
  const auto generator = TRY(open_at(AT_FDCWD, "/dev/urandom", O_WRONLY));
  TRY(check(::ioctl(generator.get(), RNDADDENTROPY, &seed), "add entropy"));
  TRY(check(::ioctl(generator.get(), RNDRESEEDCRNG), "reseed the kernel's generator"));
  return {};
}

// In place, since each is mounted elsewhere.
Result<> take_identity(const std::string& machine) {
  const auto folder = TRY(open_directory(AT_FDCWD, identity_folder));
  const std::string machine_id = format("{:0>32.32}\n", machine);
  if (read_file(folder.get(), "machine-id") == machine_id) return {};
  TRY(write_file(folder.get(), "machine-id", machine_id, 0444));
  return write_file(folder.get(), "boot_id",
                    TRY(read_file(AT_FDCWD, "/proc/sys/kernel/random/uuid")), 0444);
}

}  // namespace

Result<> renew(const Order& order) {
  const timespec now{order.time_ms / 1000, order.time_ms % 1000 * 1'000'000};
  TRY(check(::clock_settime(CLOCK_REALTIME, &now), "set the clock"));
  TRY(reseed(order.entropy));
  return take_identity(order.machine);
}

}  // namespace berth::init
