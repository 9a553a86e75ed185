#pragma once

#include <optional>
#include <string>

#include "tree/folder.hpp"

// Checks that come before a change to a folder that is in use. Neither is for folders.
namespace berth::tree {

// What is written to a file after it has been replaced goes nowhere.
enum class OpenFiles : std::uint8_t { spare, replace };

// Whether `name` has the entry's content, and if open files are spared, has no writer.
bool holds(int dir, const std::string& name, const Entry& entry, OpenFiles open_files);

// Whether nothing would be lost with `name`: it is missing, or holds what is expected.
bool is_safe_to_replace(int dir, const std::string& name, const std::optional<Entry>& expected,
                        OpenFiles open_files);

}  // namespace berth::tree
