#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "async/event.hpp"
#include "broker/context.hpp"

namespace berth::broker {

// Gives the next piece of an upload; empty at its end.
using ByteSource = std::function<Async<Result<std::string>>()>;

// Imported images.
class Images {
 public:
  using Image = std::shared_ptr<const store::ImageRecord>;

  explicit Images(Context& context) : context_(context) {}

  // Loads the images, and clears away imports that a crash cut short.
  Async<Result<>> recover();

  [[nodiscard]] Result<Image> find(const std::string& owner, const std::string& name) const;
  [[nodiscard]] std::vector<Image> list(const std::string& owner) const;

  Async<Result<Image>> import(const std::string& owner, const std::string& name,
                              const std::string& provider, const ByteSource& archive);
  Async<Result<>> remove(const std::string& owner, const std::string& name);

  // Names a sandbox that uses the image, if one does.
  std::function<std::optional<std::string>(const store::ImageRecord&)> find_user;

 private:
  Async<Result<store::ImageRecord>> unpack(store::ImageRecord image, const std::string& scratch,
                                           const ByteSource& archive);
  Async<Result<Image>> publish(store::ImageRecord record);
  Async<Result<>> discard(const store::ImageRecord& image);
  [[nodiscard]] Result<> check_unused(const std::string& owner, const std::string& name) const;

  Context& context_;
  std::map<std::pair<std::string, std::string>, Image> by_name_;
  async::Mutex changing_;
};

}  // namespace berth::broker
