#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

// Kernel modules, for a machine whose image need not have modprobe.
namespace berth::init {

// Where the running kernel's are.
std::string modules_folder();

// Succeeds if it is loaded already.
Result<> load_module_file(const std::string& path);

// By its name or an alias, with those that it depends on.
Result<> load_module(std::string_view name);

}  // namespace berth::init
