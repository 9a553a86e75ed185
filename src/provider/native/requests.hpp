#pragma once

#include "launcher/protocol.hpp"
#include "provider/provider.hpp"

namespace berth::provider {

launcher::Request request_for(launcher::Action action, const MachineSpec& machine,
                              const std::string& snapshot = "");

}  // namespace berth::provider
