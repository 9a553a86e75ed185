#pragma once

#include <string>
#include <vector>

#include "launcher/host.hpp"

// The `host` image: a small root with a made-up /etc, on which the host's program folders are
// mounted.
namespace berth::launcher {

// "usr", and such of "bin", "lib" and the like as are not links into it.
const std::vector<std::string>& host_program_folders();

// The name of that root in images/. It is made again when the host's packages have changed.
Result<std::string> prepare_host_image(const Host& host);

// Only for when no machine exists: one may be using any of them.
Result<> remove_old_host_images(const Host& host);

}  // namespace berth::launcher
