#pragma once

#include <map>
#include <vector>

#include "async/event.hpp"
#include "json/json.hpp"

namespace berth::provider {

// These block.
Result<std::map<std::string, json::Value>> read_records(const std::string& path);
Result<> write_record(const std::string& folder, const std::string& key, json::Object record);
Result<> erase_record(const std::string& folder, const std::string& key);

// Records by key, each a JSON file in one folder. A change is on disk when its call returns. Only
// one change to a key may be under way.
template <typename Record>
class Ledger {
 public:
  using Records = std::map<std::string, Record>;

  explicit Ledger(std::string folder) : folder_(std::move(folder)) {}

  Async<Result<Records>> all() {
    CO_TRY(co_await load());
    co_return records_;
  }

  Async<Result<std::vector<std::string>>> keys() {
    CO_TRY(co_await load());
    std::vector<std::string> all_keys;
    all_keys.reserve(records_.size());
    for (const auto& [key, record] : records_) all_keys.push_back(key);
    co_return all_keys;
  }

  Async<Result<std::optional<Record>>> find(const std::string& key) {
    CO_TRY(co_await load());
    const auto found = records_.find(key);
    co_return found != records_.end() ? std::optional(found->second) : std::nullopt;
  }

  Async<Result<>> put(const std::string& key, const Record& record) {
    if (CO_TRY(co_await find(key)) == record) co_return Result<>{};
    CO_TRY(co_await async::offload(async::Lane::blocking,
                                   [&] { return write_record(folder_, key, record.to_json()); }));
    records_[key] = record;
    co_return Result<>{};
  }

  // Not synced: a record that comes back is of something that is gone, and is erased again.
  Async<Result<>> erase(const std::string& key) {
    if (!CO_TRY(co_await find(key))) co_return Result<>{};
    CO_TRY(
        co_await async::offload(async::Lane::blocking, [&] { return erase_record(folder_, key); }));
    records_.erase(key);
    co_return Result<>{};
  }

 private:
  Async<Result<>> load() {
    const auto turn = co_await loading_.lock();
    if (is_loaded_) co_return Result<>{};
    const auto found = CO_TRY(
        co_await async::offload(async::Lane::blocking, [&] { return read_records(folder_); }));
    for (const auto& [key, value] : found) records_[key] = Record::from_json(value);
    is_loaded_ = true;
    co_return Result<>{};
  }

  std::string folder_;
  Records records_;
  bool is_loaded_ = false;
  async::Mutex loading_;
};

}  // namespace berth::provider
