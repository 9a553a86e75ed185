#pragma once

#include "provider/hosted/machines.hpp"

namespace berth::provider::hosted {

// Snapshots, or images, by the broker's ids for them.
class Artifacts {
 public:
  Artifacts(Vendor& vendor, Machines& machines, std::string folder)
      : vendor_(vendor), machines_(machines), ledger_(std::move(folder)) {}

  // Fails with `not_found`.
  Async<Result<Artifact>> find(const std::string& id);
  Async<Result<std::vector<std::string>>> list();

  // Of that machine's disk. To repeat it after a failure makes no second one.
  Async<Result<>> capture(const std::string& id, const std::string& machine_id);
  // Fails with `not_found` unless the vendor knows that name.
  Async<Result<>> adopt(const std::string& id, const std::string& name);
  Async<Result<>> remove(const std::string& id);

 private:
  Vendor& vendor_;
  Machines& machines_;
  Ledger<Artifact> ledger_;
};

}  // namespace berth::provider::hosted
