#pragma once

#include <string>
#include <vector>

#include "launcher/host.hpp"

// snapshots/ID is one layer of each of a machine's volumes, and never changes. Its file `stack`
// names it and the snapshots that it lies on, top first. Whatever needs a snapshot holds a hard
// link to that file: the broker (`kept`), the snapshot on top of it (`parent`), a machine that was
// made from it (`base`) and the machine that made it (`last`). The link count is thus a reference
// count that no crash can put wrong.
namespace berth::launcher {

using Stack = std::vector<std::string>;

// Endings of folders that are being made or removed, among snapshots and machines alike.
inline constexpr const char* being_made = ".new";
inline constexpr const char* being_removed = ".gone";

// What the link at `path` names; empty if there is none. Fails with `damaged` if a layer is
// missing.
Result<Stack> read_stack(const Host& host, int dir, const std::string& path);
Result<> write_stack(int snapshot, const Stack& stack);

// Makes or replaces the link.
Result<> hold_snapshot(const Host& host, const std::string& id, int dir, const std::string& name);

// Removes the snapshot if nothing holds it, and then those beneath it likewise.
Result<> sweep_snapshot(const Host& host, std::string id);

// The broker lets go of it. Succeeds if there is none.
Result<> remove_snapshot(const Host& host, const std::string& id);

// Those that the broker holds, and those that a crash has left for it to remove.
Result<std::vector<std::string>> list_snapshots(const Host& host);

// Renames first, so that a crash never leaves a part of the folder under its name.
Result<> remove_atomically(int dir, const std::string& id);

bool is_id(std::string_view text);

}  // namespace berth::launcher
