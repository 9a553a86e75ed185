#pragma once

#include <memory>

#include "archive/tar.hpp"
#include "cli/transfer.hpp"
#include "image/context_folder.hpp"

// Folders on this machine as the ends of a copy.
namespace berth::cli {

Result<std::unique_ptr<Source>> pack_folder(UniqueFd folder, archive::PackOptions options = {});
// `context` must outlive the result.
Result<std::unique_ptr<Source>> pack_context(const image::ContextFolder& context);
Result<std::unique_ptr<Sink>> unpack_into(UniqueFd folder);

// The same for a workspace's version. The folder to restore into must be empty.
Result<std::unique_ptr<Source>> scan_folder(UniqueFd folder);
Result<std::unique_ptr<Sink>> restore_into(UniqueFd folder);

}  // namespace berth::cli
