#pragma once

#include <span>
#include <string>
#include <vector>

#include "async/event.hpp"
#include "provider/docker/building.hpp"

namespace berth::provider::docker {

// The broker's images, as tags in the engine. Only these tags are ever removed.
//
//   berth-image:ID      as it was imported, adopted or built
//   berth-boot:ID-KEY   the same, furnished. KEY stands for the image's content and the guest
class Images {
 public:
  Images(Engine& engine, const std::string& home) : engine_(engine), mark_(home + "/docker") {}

  Async<Result<>> import(const std::string& id, std::span<const std::string> layers);
  Async<Result<FoundImage>> adopt(const std::string& id, const std::string& name);
  Async<Result<FoundImage>> build(const Facts& facts, ImageBuild build, Workshop& workshop);
  Async<Result<>> remove(const std::string& id);
  Async<Result<std::vector<std::string>>> list();

  // The name of the furnished image, which is made on first use, and again for a new guest.
  Async<Result<std::string>> bootable(const std::string& id);

 private:
  Async<Result<std::string>> key_of(const std::string& id);
  Async<Result<>> make_bootable(const std::string& id, const std::string& key);
  Async<Result<std::vector<std::string>>> tags_in(std::string_view repository);
  Async<Result<>> remove_furnished(const std::string& id);
  Async<Result<>> add_tag(const std::string& image, std::string_view repository,
                          const std::string& tag);

  Engine& engine_;
  std::string mark_;  // A folder that is there once this broker has put an image in an engine.
  std::string guest_digest_;
  async::Mutex furnishing_;
};

}  // namespace berth::provider::docker
