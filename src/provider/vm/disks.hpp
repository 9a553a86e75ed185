#pragma once

#include <set>
#include <string>

#include "async/event.hpp"
#include "provider/vm/folder.hpp"
#include "provider/vm/hypervisor.hpp"

namespace berth::provider::vm {

// Each image as a read-only disk, made on its first use and kept until the image is removed.
class ImageDisks {
 public:
  ImageDisks(Hypervisor& hypervisor, std::string folder)
      : hypervisor_(hypervisor), folder_(std::move(folder)) {}

  // Returns its path. The work is done as the machine `id`, and is cleared away with that.
  Async<Result<std::string>> get(const std::string& image, const std::string& id);

  Async<Result<>> forget(const std::string& image);

 private:
  Async<Result<>> convert(const std::string& image, const std::string& id);

  Hypervisor& hypervisor_;
  Folder folder_;
  std::set<std::string> converting_;
  async::Event one_ended_;
};

}  // namespace berth::provider::vm
