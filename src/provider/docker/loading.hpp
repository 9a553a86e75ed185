#pragma once

#include <functional>
#include <span>
#include <string>

#include "archive/writer.hpp"
#include "provider/docker/engine.hpp"

// Tar streams on their way to the engine.
namespace berth::provider::docker {

// The body of a request that has begun. `fill` runs off the event loop.
Async<Result<>> write_tar(Exchange& exchange,
                          const std::function<Result<>(archive::Writer&)>& fill);

// Sends what `fill` writes as the body of a request. It is called off the loop.
Async<Result<>> send_tar(Engine& engine, std::string_view method, const std::string& path,
                         const std::function<Result<>(archive::Writer&)>& fill);

Result<> add_file(archive::Writer& tar, const std::string& path, std::string_view content,
                  mode_t mode = 0644);

// Makes an image of these uncompressed tar files, with no configuration: the broker keeps that.
Async<Result<>> load_layers(Engine& engine, const std::string& tag,
                            std::span<const std::string> layers);

}  // namespace berth::provider::docker
