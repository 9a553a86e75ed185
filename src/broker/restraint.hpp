#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace berth::broker {

// What is done to a sandbox that writes while BERTH_HOME is below its free-space floor.
enum class Restraint : std::uint8_t { pause, end_commands };

std::string_view name_of(Restraint how);

// For the sandbox's notes.
std::string explain(Restraint how, const std::string& sandbox);

}  // namespace berth::broker
