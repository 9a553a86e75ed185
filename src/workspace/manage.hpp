#pragma once

#include "tree/receive.hpp"
#include "workspace/repository.hpp"

// What users do to workspaces directly, with no machine.
namespace berth::workspace {

// Makes a creating call safe to repeat. Both are hexadecimal digests, or empty if there is no key.
struct Idempotency {
  std::string key;
  std::string fingerprint;  // Of the request.
};

// The version that an earlier call with this key made.
Result<std::optional<Version>> find_repeat(Repository& repository, const Key& key,
                                           const Idempotency& idempotency);

// An empty one is get-or-create, and says whether it is new. A fork shares its origin's bytes.
Result<bool> create(Repository& repository, const Key& key, const std::optional<Reference>& origin,
                    const Idempotency& idempotency = {});

// Refuses one that a sandbox uses.
Result<> remove(Repository& repository, const Key& key);
Result<> remove_version(Repository& repository, const Key& key, std::int64_t number);

// Takes the lease from whoever has it. Their later commits become side versions.
Result<> release_lease(Repository& repository, const Key& key);

// Whether to change the head under a sandbox that holds the lease. That sandbox then keeps its
// unsaved changes as a side version, and gets the new head.
enum class Force : std::uint8_t { no, yes };

Result<Version> roll_back(Repository& repository, const Key& key, std::int64_t number, Force force,
                          const Idempotency& idempotency = {});

struct Imported {
  Version version;
  bool is_new = false;
  tree::Received received;
  std::uint64_t stored_bytes = 0;
};

// `tree::receive`, or `read_tar`.
using ReadTree = Result<tree::Received> (*)(const tree::Source&, tree::Objects&,
                                            const tree::Totals&);

// Makes that tree the head, and the workspace if there is none.
Result<Imported> import_tree(Repository& repository, const Key& key, const tree::Source& source,
                             Force force, ReadTree read = tree::receive);

}  // namespace berth::workspace
