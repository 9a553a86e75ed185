#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "launcher/copying.hpp"
#include "tree/settling.hpp"

// Writes what has changed in a folder as a layer for overlayfs: changed files whole, a whiteout for
// each that has gone, and an opaque folder for one that hides all beneath it.
namespace berth::launcher {

// How an entry of a machine's own layer looked when it was last written to a snapshot.
struct Noted {
  std::string name;
  std::uint32_t mode = 0;
  std::uint64_t inode = 0;
  std::uint64_t changed_ns = 0;
  bool is_settled = false;  // Any later change is sure to show in the above.
  std::uint64_t copy_inode = 0;
  std::uint64_t copy_changed_ns = 0;
  std::string mark;  // Of a folder: "", "opaque", or "=" and where it was renamed from.
  std::vector<Noted> entries;
};

// One of the folders that a machine keeps, such as its /work.
struct Volume {
  int own = -1;             // What the machine writes to: all of it, or an overlay's upper layer.
  std::vector<int> layers;  // The snapshots beneath that, top first.
  int image = -1;           // What lies beneath those, if anything does.
  std::string overlay_attributes;  // "user.overlay." or "trusted.overlay."
};

enum class Extent : std::uint8_t {
  changes,  // Since `before` was noted, to lie on that snapshot.
  whole,    // With all that the snapshots beneath it show, to lie on the image alone.
};

// Makes `name` in `dir`. Returns what to pass as `before` next time.
Result<Noted> write_layer(const Volume& volume, const Noted& before, Extent extent, int dir,
                          const std::string& name, Durability& durability);

// Where each file's copy is, for the stat cache of a guest that is given the copies.
std::vector<tree::Move> moves_in(const Noted& folder);

}  // namespace berth::launcher
