#pragma once

#include "launcher/host.hpp"

// What there is on the host. None of these changes anything.
namespace berth::launcher {

Result<Machine> probe_machine(const Host& host, const std::string& id);
Result<Inventory> take_inventory(const Host& host);
Result<Usage> measure_machine(const Host& host, const Request& request);

}  // namespace berth::launcher
