#pragma once

#include <functional>

#include "tree/merge.hpp"
#include "tree/receive.hpp"
#include "workspace/checkouts.hpp"

// Keeps one of a sandbox's folders and its workspace in step. Calls for one folder must not
// overlap.
namespace berth::workspace {

// A folder in a running machine. Nothing that it says is trusted.
class RemoteFolder {
 public:
  using Send = std::function<Result<>(const tree::Sink&)>;
  using Receive = std::function<Result<>(const tree::Source&)>;

  enum class Was : std::uint8_t {
    empty,      // Or half restored.
    tracked,    // It has been restored or scanned before.
    untracked,  // It has files that berth has never seen, or that a loss of power has harmed.
  };

  virtual ~RemoteFolder() = default;

  // Fills the folder from `send` if it is empty, and otherwise does nothing. `held` is the tree
  // that it was last known to hold.
  virtual Result<Was> restore(const Digest& held, const Send& send) = 0;
  // The scan may leave out the objects of the tree `held`.
  virtual Result<> scan(const std::optional<Digest>& held, bool with_chunks,
                        const Receive& receive) = 0;
  // Applies changes while the folder is in use. Returns how many entries had changed meanwhile, and
  // were left alone.
  virtual Result<std::uint64_t> update(const Send& send) = 0;
};

struct Refusal {
  std::string path;
  std::string reason;
};

struct Synced {
  std::int64_t version = 0;
  tree::Totals totals;
  bool made_version = false;
  bool is_side = false;
  tree::Received received;
  std::uint64_t stored_bytes = 0;
  std::string proposal;

  // Events, which the sandbox's user must hear of even if the timer found them.
  std::vector<tree::Conflict> conflicts;
  std::vector<Refusal> refusals;
  std::vector<std::string> notes;
};

struct SyncRequest {
  std::string cause;
  // The tree of the last scan that was stored. Updated.
  std::optional<Digest>& last_scan;
  // Read and send every file, which also mends a damaged store.
  bool is_full = false;
};

// Before a sandbox's first use, any files in a folder are the image's.
enum class Use : std::uint8_t { first, later };

// For a machine that has just been reached: fills the folder unless it has its files. Returns
// whether it needs a sync before use.
Result<bool> attach(Repository& repository, const Binding& binding, RemoteFolder& folder,
                    Use use = Use::later);

Result<Synced> sync(Repository& repository, const Binding& binding, RemoteFolder& folder,
                    const SyncRequest& request);

// What the folder was last known to hold. Not for a feed.
Result<Synced> last_sync(Repository& repository, const Binding& binding);

// The steps that the flows share.

// A tree that is whole in `objects`, and within the quota. It is not flushed.
Result<tree::Received> take_scan(RemoteFolder& folder, Session& objects, const tree::Tree& base,
                                 const tree::Totals& quota, const SyncRequest& request);
// A tree whose folders, and no more, are in `objects`.
Result<tree::Tree> take_outline(RemoteFolder& folder, Session& objects, const tree::Totals& quota);
// Returns whether the folder took every change.
Result<bool> deliver(const Repository& repository, RemoteFolder& folder, Session& objects,
                     const tree::Tree& from, const tree::Tree& to, const SyncRequest& request);

}  // namespace berth::workspace
