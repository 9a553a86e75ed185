#pragma once

#include <optional>
#include <string>

#include "tree/folder.hpp"

// Checks that come before a change to a folder that is in use. Neither is for folders.
namespace berth::tree {

// Whether `name` has the entry's content, and nobody is writing to it.
bool holds(int dir, const std::string& name, const Entry& entry);

// Whether nothing would be lost with `name`: it is missing, or holds what is expected.
bool is_safe_to_replace(int dir, const std::string& name, const std::optional<Entry>& expected);

}  // namespace berth::tree
