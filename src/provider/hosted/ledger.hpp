#pragma once

#include <map>

#include "async/event.hpp"
#include "provider/hosted/records.hpp"

namespace berth::provider::hosted {

// Records by key, each a JSON file in one folder. A change is on disk when its call returns. Only
// one change to a key may be under way.
template <typename Record>
class Ledger {
 public:
  using Records = std::map<std::string, Record>;

  explicit Ledger(std::string folder) : folder_(std::move(folder)) {}

  Async<Result<Records>> all();
  Async<Result<std::optional<Record>>> find(const std::string& key);
  Async<Result<>> put(const std::string& key, const Record& record);
  Async<Result<>> erase(const std::string& key);

 private:
  Async<Result<>> load();

  std::string folder_;
  Records records_;
  bool is_loaded_ = false;
  async::Mutex loading_;
};

extern template class Ledger<Machine>;
extern template class Ledger<Artifact>;

}  // namespace berth::provider::hosted
