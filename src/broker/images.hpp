#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "async/event.hpp"
#include "broker/context.hpp"

namespace berth::broker {

// Gives the next piece of an upload; empty at its end.
using ByteSource = std::function<Async<Result<std::string>>()>;

Result<> check_archive_size(std::uint64_t bytes);

// The record of an image that has just been made, from one that has only its id and names.
store::ImageRecord complete(store::ImageRecord draft, provider::FoundImage found);

// The images that were imported, pulled or built.
class Images {
 public:
  using Image = std::shared_ptr<const store::ImageRecord>;

  explicit Images(Context& context);

  // Loads the images, and clears away imports that a crash cut short.
  Async<Result<>> recover();

  // The name of the image that a sandbox gets from this provider if it asks for none.
  [[nodiscard]] std::string usual_name(const provider::Capabilities& can) const;

  // For a new sandbox; null for the host image. A member has its own images, the usual one, and
  // those of images/base. The operator has those of the provider's own too.
  Async<Result<Image>> choose(const std::string& owner, const std::optional<std::string>& name,
                              const std::string& provider, const provider::Capabilities& can);
  // The same, or the one that was built for the request's environment.
  Async<Result<Image>> choose(const std::string& owner, const SandboxRequest& request,
                              const provider::Capabilities& can);
  // Whether it has been neither removed nor replaced.
  [[nodiscard]] bool is_current(const Image& image) const;
  [[nodiscard]] Result<Image> with_id(const std::string& id) const;
  // Also one that is missing since a restore. The next image of its name takes its place.
  [[nodiscard]] Result<Image> of_sandbox(const std::string& id) const;

  // One for each provider that has it, or only that of `provider` unless that is empty.
  [[nodiscard]] Result<std::vector<Image>> find(const std::string& owner, const std::string& name,
                                                const std::string& provider) const;
  [[nodiscard]] std::vector<Image> list(const std::string& owner) const;

  Async<Result<Image>> import(const std::string& owner, const std::string& name,
                              const std::string& provider, const ByteSource& archive);
  // The parts of that, for builds. `publish` lists the image, and writes the row of its build with
  // it.
  [[nodiscard]] Result<> check_importable(const std::string& owner, const std::string& name,
                                          const std::string& provider) const;
  Async<Result<store::ImageRecord>> unpack(store::ImageRecord image, const std::string& archive,
                                           const std::string& scratch);
  Async<Result<Image>> publish(store::ImageRecord record,
                               const store::BuildRecord* build = nullptr);

  // What the provider cannot remove now waits in the cleanup queue.
  Async<Result<>> remove(const std::string& owner, const std::string& name,
                         const std::string& provider);

  // Names a sandbox that uses the image, if one does.
  std::function<std::optional<std::string>(const store::ImageRecord&)> find_user;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // Owner, name, provider.

  static Key key_of(const store::ImageRecord& image);
  [[nodiscard]] store::ImageRecord draft(const Key& key) const;
  Async<Result<Image>> adopt(const Key& key);
  Async<Result<store::ImageRecord>> receive(store::ImageRecord image, const std::string& scratch,
                                            const ByteSource& archive);
  Async<Result<>> unlist(Image image);
  Async<> clean_up_after(const store::ImageRecord& image);
  Async<Result<>> discard(const store::ImageRecord& image);
  [[nodiscard]] Result<> check_room_for(const Key& key) const;
  [[nodiscard]] Result<> check_unused(const Key& key) const;

  Context& context_;
  std::map<Key, Image> by_name_;
  std::map<Key, std::shared_ptr<store::ImageRecord>> missing_;
  async::Mutex changing_;
  std::set<Key> adopting_;
  async::Event adoption_ended_;
};

}  // namespace berth::broker
