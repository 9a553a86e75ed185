#pragma once

#include "provider/build.hpp"
#include "provider/docker/engine.hpp"
#include "provider/docker/survey.hpp"

namespace berth::provider::docker {

// Builds with the engine's classic builder, whose steps can be given another container's network
// and limits of their own. `build`'s references must be tags.
Async<Result<>> run_builder(Engine& engine, const Facts& facts, const ImageBuild& build,
                            const std::string& tag, Workshop& workshop);

// Removes the containers and unused layers of the build that made this image, or was to.
Async<Result<>> clear_after_build(Engine& engine, const std::string& image_id);

}  // namespace berth::provider::docker
