#pragma once

#include <list>
#include <memory>

#include "broker/guest_client.hpp"
#include "workspace/checkouts.hpp"

namespace berth::broker {

struct Context;

struct VersionCacheOptions {
  std::uint64_t max_bytes = 10 * gib;  // Zero is no cache.
  std::uint64_t min_files = 2000;
};

// Large versions, unpacked once and kept as snapshots of the provider's. A new machine is made from
// one of those in place of being filled.
//
// Each is unpacked by a machine of its own, in which no command ever runs. Nothing is recorded, so
// a later broker finds snapshots that no row refers to, and removes them.
class VersionCache {
 public:
  // What the files depend on, besides the version: whose they are, and how they lie in a machine.
  struct Layout {
    std::string provider;
    std::string image_id;
    std::string user;
    bool writable_root = false;

    bool operator==(const Layout&) const = default;
  };

  struct Entry {
    Layout layout;
    std::string pool;
    tree::Tree tree;
    std::vector<tree::Tree> beneath;  // The versions whose files its snapshot also holds.
    std::string snapshot;
    bool is_in_making = true;
    bool is_usable = false;
    Clock::time_point last_used;
    std::shared_ptr<GuestClient> unpacker;
  };
  using Handle = std::shared_ptr<Entry>;  // The snapshot stays while one is held.

  VersionCache(Context& context, VersionCacheOptions options)
      : context_(context), options_(options) {}

  // The version that the sandbox's workspace was last known to hold, unpacked now if need be. Null
  // if the machine is to be filled as usual.
  Async<Handle> obtain(const store::SandboxRecord& sandbox, const provider::Capabilities& can);
  // Begins to unpack the head that a departed writer has left, for the next.
  void prepare_after(const store::SandboxRecord& writer);

  // Its snapshot has turned out to be of no use, and is left for the next reconciliation.
  void forget(const Handle& entry) { entries_.remove(entry); }

  // Drops what is no version any more, has long been unused, or takes space that is needed.
  Async<> sweep();
  // Gives up all that are being unpacked, and waits until their machines are gone.
  Async<> halt();

  // Whether a snapshot or machine is this cache's.
  [[nodiscard]] bool holds(const std::string& id) const;
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  [[nodiscard]] bool suits(const store::SandboxRecord& sandbox) const;
  Async<Handle> find_or_make(const store::SandboxRecord& sandbox, const workspace::Key& key,
                             bool wants_head);
  Async<> prepare(store::SandboxRecord writer);
  Async<Result<>> make(Entry& entry, const Settings& settings);
  Async<Result<>> unpack(Entry& entry, const Settings& settings, Handle base);
  Async<> drop(const std::function<bool(const Entry&)>& is_unwanted);

  Context& context_;
  VersionCacheOptions options_;
  std::list<Handle> entries_;  // The most recently used first.
  async::Event one_made_;
};

}  // namespace berth::broker
