#pragma once

#include <string>
#include <vector>

#include "base/process.hpp"
#include "launcher/host.hpp"

// machines/ID holds a machine's workspace/, work/, tmp/, layers/ and state/, and while it may be
// running, a record of what it has on the host. The guest can write all that is in state/.
// With a disk limit those five folders are on its disk instead, which is the file `disk` here.
namespace berth::launcher {

struct MachineRecord {
  std::uint8_t version = 1;
  ProcessIdentity guest;
  std::vector<std::string> cgroups;
  std::string freezer;
  std::string memory_counter;
  std::int64_t started_ms = 0;
};

bool has_record(const Host& host, const std::string& id);
// Empty if there is none.
Result<MachineRecord> read_record(const Host& host, const std::string& id);

// Both keep what is there from an earlier run. The first does the second, unless there is a disk
// limit.
Result<UniqueFd> prepare_machine_folder(const Host& host, const Request& request);
Result<> prepare_volumes(const IdScheme& ids, const Request& request, int folder);

// The record is written before what it names can outlast the launcher.
Result<> write_record(int folder, const MachineRecord& record);

Result<> pause_machine(const Host& host, const std::string& id);
Result<> unpause_machine(const Host& host, const std::string& id);

// Both block, and succeed if there is nothing to do.
Result<> stop_machine(const Host& host, const std::string& id);
Result<> destroy_machine(const Host& host, const std::string& id);

}  // namespace berth::launcher
