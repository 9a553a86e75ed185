#pragma once

#include "base/error.hpp"

namespace berth::provider::hosted {

// Of one file. Blocks.
Result<std::string> gzipped_tar(const std::string& name, std::string_view content);

}  // namespace berth::provider::hosted
