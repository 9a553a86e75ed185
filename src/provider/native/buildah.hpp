#pragma once

#include "provider/build.hpp"

namespace berth::provider {

// Whether the host has buildah where a workshop would see it.
Result<> find_buildah();

// Runs the host's buildah inside the workshop, and writes the image's files to a new tar.
Async<Result<FoundImage>> run_buildah(const ImageBuild& build, Workshop& workshop,
                                      const std::string& tar_path);

}  // namespace berth::provider
