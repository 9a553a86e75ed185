#include "provider/native/write_backlog.hpp"

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::provider {
namespace {

constexpr std::uint64_t block_size = 4 * kib;
// With thousands of disks, reading them may take up only this part of the time.
constexpr int reading_share = 20;

}  // namespace

void WriteBacklog::watch(const std::function<bool(const std::string&)>& is_wanted) {
  const auto mounted = open_directory(AT_FDCWD, "/sys/fs/ext4");
  if (!mounted) return;
  ignore(for_each_name(mounted->get(), [&](std::string_view device) {
    const auto file = read_file(AT_FDCWD, format("/sys/block/{}/loop/backing_file", device));
    if (!file || !file->ends_with("/disk\n")) return;
    const std::string id = split_path(split_path(*file).parent).name;
    if (is_wanted(id)) devices_[id] = device;
  }));
}

void WriteBacklog::forget(const std::string& id) {
  if (devices_.erase(id) > 0) stale_at_ = {};
}

std::uint64_t WriteBacklog::bytes() {
  const auto began = Clock::now();
  if (began < stale_at_) return bytes_;
  bytes_ = 0;
  for (const auto& [id, device] : devices_) {
    const auto text =
        read_file(AT_FDCWD, format("/sys/fs/ext4/{}/delayed_allocation_blocks", device));
    bytes_ += parse_number<std::uint64_t>(trim(text.value_or(""))).value_or(0) * block_size;
  }
  stale_at_ = began + ((Clock::now() - began) * reading_share);
  return bytes_;
}

}  // namespace berth::provider
