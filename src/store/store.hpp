#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lifecycle/record.hpp"
#include "profile/spec.hpp"
#include "store/builds.hpp"
#include "store/catalog.hpp"
#include "store/sqlite.hpp"

namespace berth::store {

// A name may pass to another sandbox, and an id may not.
struct SandboxKey {
  std::string owner;
  std::string name;
  std::string id;
};

enum class Ending : std::uint8_t { remove, pause, stop };

// A time at which a sandbox ends, however busy it is, unless someone puts that off.
struct Term {
  std::int64_t ends_ms = 0;  // 0 for a sandbox that has none.
  Ending ending = Ending::remove;
  bool is_over = false;
  bool is_final = false;  // The sandbox is being removed. Not stored.
};

struct SandboxRecord {
  std::string owner;
  std::string name;
  std::string id;
  bool ephemeral = false;  // It lasts only as long as the connection that made it.
  std::int64_t created_ms = 0;
  std::string guest_secret;
  std::string idempotency_key;
  std::string request_fingerprint;
  std::vector<std::string> notes;
  SandboxSpec spec;
  std::string image_id;
  EgressGrant operators_egress;  // The part of its grant that its owner's ceiling does not bind.
  HooksRecord hooks;
  Term term;
  std::string e2b;  // JSON that only that protocol reads. Empty unless it made the sandbox.
  std::string secrets_agent;  // Whose secrets it may name, if it has no agent. Not stored.

  [[nodiscard]] SandboxKey key() const { return {owner, name, id}; }
};

struct SnapshotRecord {
  std::string id;
  std::string stored_as;
  std::int64_t version = 0;  // Of the sandbox's workspace.
  std::int64_t created_ms = 0;
  std::string idempotency_key;
};

struct EventRecord {
  std::int64_t number = 0;
  std::string owner;
  std::int64_t time_ms = 0;
  std::string type;
  std::string sandbox;
  std::string sandbox_id;
  std::string details = "{}";
};

// The numbers of the events that are kept, whoever owns them; both 0 if there are none.
struct EventRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

struct Deployment {
  std::string identity;
  Settings settings;
  std::string sealed_authority;
};

// What a member may have. Where `most` has no setting, the deployment's is the ceiling.
struct Quotas {
  std::int64_t sandboxes = 100;
  std::int64_t workspaces = 100;
  std::int64_t images = 10;
  Settings most;
};

struct MemberRecord {
  std::string name;
  std::string token_digest;
  std::int64_t created_ms = 0;
  std::int64_t rotated_ms = 0;
  EgressGrant egress_ceiling;
  Quotas quotas;
};

// A browser that is signed in. Neither of its two secrets is kept.
struct SessionRecord {
  std::string digest;
  std::string csrf_digest;
  std::string owner;
  std::string token_seal;  // Stands for the token that its owner had then.
  std::int64_t expires_ms = 0;
};

struct SecretRecord {
  std::string owner;
  std::string name;
  std::string sealed;
  std::vector<std::string> hosts;
  std::string header;
  std::string username;
  std::int64_t updated_ms = 0;
};

struct DecisionRecord {
  std::string host;
  std::int64_t port = 0;
  std::string verdict;
  std::string address;
  std::string detail;
  std::int64_t count = 0;
  std::int64_t first_ms = 0;
  std::int64_t last_ms = 0;
};

struct ImageRecord {
  std::string id;
  std::string owner;
  std::string name;
  std::string provider;
  std::vector<std::string> env;
  std::string working_directory;
  std::string user;
  std::int64_t layers = 0;
  std::int64_t size_bytes = 0;
  std::int64_t created_ms = 0;
};

// A tag of an E2B template, and one build that it has been given to.
struct TemplateRecord {
  std::string owner;
  std::string name;
  std::string tag;
  std::string id;  // Of the build, as the SDK knows it.
  std::string build;
  std::string image;
  std::optional<double> cpu_cores;
  std::optional<std::int64_t> memory_mib;
  std::string start_command;
  std::string ready_command;
  std::int64_t tagged_ms = 0;
};

// The broker's database. Every call blocks until its change is on disk.
class Store {
 public:
  static Result<Store> open(const std::string& path);

  Result<Deployment> deployment();
  Result<> put(const Settings& settings);
  Result<> put_authority(const std::string& sealed);

  Result<std::vector<std::pair<SandboxRecord, lifecycle::Record>>> sandboxes();
  Result<> insert(const SandboxRecord& sandbox);
  Result<> make_lasting(const SandboxRecord& sandbox);
  Result<> put_egress(const SandboxKey& sandbox, const EgressGrant& grant,
                      const EgressGrant& operators);
  Result<> put_term(const SandboxKey& sandbox, const Term& term);
  Result<> put_e2b(const SandboxKey& sandbox, const std::string& e2b);
  Result<> erase(const SandboxRecord& sandbox);  // With its lifecycle and snapshots.
  // Does nothing if the sandbox has been erased.
  Result<> put(const SandboxKey& sandbox, const lifecycle::Record& life);

  Result<std::vector<SnapshotRecord>> snapshots(const SandboxKey& sandbox);  // Oldest first.
  Result<> insert(const SandboxKey& sandbox, const SnapshotRecord& snapshot);
  Result<> erase_snapshot(const SandboxKey& sandbox, const std::string& id);
  // Whether any sandbox keeps the snapshot or would be restored from it, or it is a build's.
  Result<bool> refers_to(const std::string& snapshot);

  // Records the key, or returns the fingerprint that it has had since an earlier call.
  Result<std::optional<std::string>> claim_command_key(const SandboxKey& sandbox,
                                                       const std::string& key,
                                                       const std::string& fingerprint,
                                                       std::int64_t now_ms);
  Result<> erase_command_key(const SandboxKey& sandbox, const std::string& key);

  Result<std::int64_t> append(const EventRecord& event);  // Returns its number.
  // Without an owner, everyone's.
  Result<std::vector<EventRecord>> events(const std::optional<std::string>& owner,
                                          std::int64_t after, std::size_t limit);
  Result<EventRange> event_range();
  Result<> erase_events_up_to(std::int64_t number);

  // Adds to the count of an equal decision. Does nothing if the sandbox has been erased.
  Result<> add(const SandboxKey& sandbox, const DecisionRecord& decision);
  Result<> keep_newest_decisions(const SandboxKey& sandbox, std::size_t count);
  Result<std::vector<DecisionRecord>> decisions(const SandboxKey& sandbox);  // Oldest first.

  Result<std::vector<MemberRecord>> members();
  Result<> put(const MemberRecord& member);
  Result<> erase(const MemberRecord& member);  // With its events, sessions and templates.

  Result<std::vector<SessionRecord>> sessions();
  Result<> put(const SessionRecord& session);
  Result<> erase(const SessionRecord& session);

  Result<std::vector<SecretRecord>> secrets();
  Result<> put(const SecretRecord& secret);
  Result<> erase(const SecretRecord& secret);

  Result<std::vector<ImageRecord>> images();
  Result<> put(const ImageRecord& image);  // Replaces one of the same owner, name and provider.
  Result<> erase(const ImageRecord& image);

  // These two do nothing if the sandbox has been erased. A run replaces those from its number on.
  Result<> put_hooks(const SandboxKey& sandbox, const HooksRecord& hooks);
  Result<> put(const SandboxKey& sandbox, std::int64_t number, const HookRun& run);
  Result<std::vector<HookRun>> hook_runs(const SandboxKey& sandbox);

  Result<std::vector<ProfileRecord>> profiles();
  Result<> put(const ProfileRecord& profile);
  Result<> erase(const ProfileRecord& profile);

  Result<std::vector<BuildRecord>> builds();  // Oldest first.
  Result<> put(const BuildRecord& build);
  Result<> erase(const BuildRecord& build);

  Result<std::vector<CleanupRecord>> cleanups();
  Result<> put(const CleanupRecord& cleanup);
  Result<> erase(const CleanupRecord& cleanup);

  // Newest first.
  Result<std::vector<TemplateRecord>> templates(const std::string& owner, const std::string& name);
  Result<> put(const TemplateRecord& tag);
  Result<> erase(const TemplateRecord& tag);

  // Makes a backup's database fit for a new home, whose packs are in the local store. A copy gets
  // another identity, and so has no claim on the original's machines, images or snapshots.
  Result<> adapt_restored(bool is_copy);
  // The ids of the images that came with a backup, which their providers may not have.
  Result<std::vector<std::string>> restored_images();
  Result<> repoint_sandboxes(const std::string& old_image_id, const std::string& new_image_id);

  // Valid for as long as the store stays where it is.
  Catalog catalog() { return Catalog(database_); }

 private:
  explicit Store(Database database) : database_(std::move(database)) {}

  Result<lifecycle::Record> lifecycle_of(const SandboxRecord& sandbox);

  Database database_;
};

}  // namespace berth::store
