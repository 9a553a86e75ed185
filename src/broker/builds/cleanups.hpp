#pragma once

#include <functional>
#include <map>

#include "async/event.hpp"
#include "base/finding.hpp"
#include "store/builds.hpp"

namespace berth::broker {

struct Context;

// The durable queue of what is to be removed, each from the provider that it was made on. An entry
// stays until that has succeeded.
class Cleanups {
 public:
  struct Entry {
    store::CleanupRecord record;
    std::optional<Error> obstacle;  // From the last try. A `conflict` is a user.
    bool is_being_tried = false;
  };

  explicit Cleanups(Context& context) : context_(context) {}

  Async<Result<>> load();
  Async<> run_for_ever();

  // For one whose row has been written.
  void add(const store::CleanupRecord& record);
  // The same, but it returns after the first try.
  Async<> add_and_try(const store::CleanupRecord& record);
  // Something may have fallen out of use.
  void wake();

  [[nodiscard]] std::vector<Entry> list(const std::string& owner) const;
  // Tries each again, and gives a warning for each provider that holds some up.
  Async<std::vector<Finding>> examine();

  // Takes an image out of the broker's list, if it is there and nothing uses it.
  std::function<Async<Result<>>(const std::string& image_id)> retire;

 private:
  Async<> try_all();
  Async<> attempt(std::string artifact);
  Async<Result<>> remove(const store::CleanupRecord& record);

  Context& context_;
  std::map<std::string, Entry> by_artifact_;
  bool is_due_ = true;
  async::Event due_;
  async::Event tried_;
};

}  // namespace berth::broker
