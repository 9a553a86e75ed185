#pragma once

#include <string>
#include <vector>

#include "broker/context.hpp"

// A provider's snapshot stays while a user keeps it, or some sandbox would be restored from it.
namespace berth::broker {

// Lists it among the sandbox's, and holds the versions that go with it.
Async<Result<store::SnapshotRecord>> keep_snapshot(Context& context,
                                                   const store::SandboxRecord& sandbox,
                                                   const lifecycle::RestorePoint& point,
                                                   const std::string& idempotency_key);

// Oldest first.
Async<Result<std::vector<store::SnapshotRecord>>> list_snapshots(
    Context& context, const store::SandboxRecord& sandbox);
Result<store::SnapshotRecord> find_snapshot(store::Store& store,
                                            const store::SandboxRecord& sandbox,
                                            const std::string& id);

Async<Result<>> remove_snapshot(Context& context, const store::SandboxRecord& sandbox,
                                const std::string& id);

// In the transaction that erases the sandbox. Returns those to drop afterwards.
Result<std::vector<std::string>> forget_snapshots(Context& context, store::Store& store,
                                                  const store::SandboxRecord& sandbox);

// Has the provider remove it, unless something still refers to it.
Async<Result<>> drop_snapshot(Context& context, provider::Provider& provider,
                              const std::string& id);

}  // namespace berth::broker
