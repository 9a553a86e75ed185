#include "launcher/survey.hpp"

#include "base/disk_use.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/ballast.hpp"
#include "launcher/disk.hpp"
#include "launcher/freezer.hpp"
#include "launcher/machine_folder.hpp"
#include "launcher/snapshot_folder.hpp"

namespace berth::launcher {
namespace {

// Without the page cache that the kernel would drop first, as container tools count it.
std::optional<std::uint64_t> memory_in_use(const std::string& counter) {
  const auto total = parse_number<std::uint64_t>(trim(read_file(AT_FDCWD, counter).value_or("")));
  if (!total) return std::nullopt;
  constexpr std::string_view key = "inactive_file ";
  const auto statistics = read_file(AT_FDCWD, split_path(counter).parent + "/memory.stat");
  const std::string text = statistics.value_or("");
  for (const auto line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    return *total -
           std::min(*total, parse_number<std::uint64_t>(line.substr(key.size())).value_or(0));
  }
  return total;
}

}  // namespace

Result<Machine> probe_machine(const Host& host, const std::string& id) {
  const auto folder = open_directory(host.machines.get(), id);
  if (!folder && folder.error().code == Errc::file_not_found) return Machine{id};
  if (!folder) return Failure(folder.error());
  const MachineRecord record = TRY(read_record(host, id));
  if (!is_running(record.guest)) return Machine{.id = id, .exists = true};
  return Machine{id, true, true, is_frozen(record.freezer), record.started_ms};
}

Result<Inventory> take_inventory(const Host& host) {
  Inventory inventory{.snapshots = TRY(list_snapshots(host))};
  for (const std::string& name : TRY(sorted_names(host.machines.get()))) {
    const std::string id = name.substr(0, name.find('.'));
    if (!inventory.machines.empty() && inventory.machines.back().id == id) continue;
    inventory.machines.push_back(TRY(probe_machine(host, id)));
  }
  return inventory;
}

Result<Usage> measure_machine(const Host& host, const Request& request) {
  Usage usage{.memory_bytes = memory_in_use(TRY(read_record(host, request.id)).memory_counter)};
  if (!request.measures_disk) return usage;
  usage.disk_bytes = has_disk(host, request.id)
                         ? TRY(fill_of(TRY(Disk::open(host, request.id)).root())).bytes
                         : disk_use(host.machines.get(), request.id);
  return usage;
}

}  // namespace berth::launcher
