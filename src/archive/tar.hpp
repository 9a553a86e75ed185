#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/error.hpp"

// Folders as tar streams. These calls block, use constant memory however large the files are, and
// treat names as bytes. They need no locale, NSS or decompressor, so static programs can use them.
namespace berth::archive {

struct PackOptions {
  // Record files of this user and of this group as root's.
  std::int64_t uid_as_root = 0;
  std::int64_t gid_as_root = 0;
  // Told the size of each block of content as it is written. Tests change files at that moment.
  std::function<void(std::uint64_t)> progress;
};

// Writes what is in `folder` to `output`, starting with "./" for the folder itself. Keeps modes,
// owners, times, empty folders, hard links, FIFOs, and symbolic links, which it never follows.
// Leaves out sockets and devices.
Result<> pack(int folder, int output, const PackOptions& options = {});

enum class Owners : std::uint8_t {
  caller,   // Everything belongs to whoever unpacks, and loses its setuid and setgid bits.
  archive,  // As recorded, plus `id_shift`. Needs CAP_CHOWN.
};

struct UnpackOptions {
  Owners owners = Owners::caller;
  std::uint32_t id_shift = 0;

  // The stream is a layer of a root file system. OCI whiteouts apply, an entry replaces whatever
  // has its name, and symbolic links on the way to an entry resolve as if `folder` were "/".
  // Otherwise a path through a link that leaves `folder` is refused, as is a file over a folder.
  bool layer = false;
};

// Merges the uncompressed tar stream `input` into `folder`, and touches nothing outside it
// whatever the stream holds. A stream that is cut short is an error, and leaves each file that was
// there before either whole or wholly replaced.
Result<> unpack(int input, int folder, const UnpackOptions& options = {});

}  // namespace berth::archive
