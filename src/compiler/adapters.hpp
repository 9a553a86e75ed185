#pragma once

#include <span>
#include <string_view>

namespace berth::compiler {

// Every provider's name. A profile may give any, whether or not its broker has that provider.
std::span<const std::string_view> adapters();

}  // namespace berth::compiler
