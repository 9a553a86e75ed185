#pragma once

#include <memory>

#include "archive/tar.hpp"
#include "cli/transfer.hpp"

// Folders on this machine as the ends of a copy.
namespace berth::cli {

Result<std::unique_ptr<Source>> pack_folder(UniqueFd folder, archive::PackOptions options = {});
Result<std::unique_ptr<Sink>> unpack_into(UniqueFd folder);

}  // namespace berth::cli
