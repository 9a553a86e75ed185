#pragma once

#include <cstdint>
#include <string>

#include "profile/spec.hpp"

// The records of deployed profiles, and of what is built and run for them.
namespace berth::store {

struct ProfileRecord {
  std::string owner;
  std::string agent;
  SandboxRequest spec;
  EgressGrant operators_egress;
  bool prebuilds = false;  // The toggle.
  std::int64_t deployed_ms = 0;
};

enum class BuildKind : std::uint8_t { environment, image, pull, prebuild };
enum class BuildState : std::uint8_t { queued, building, ready, failed, superseded };
// Files are in the broker's own folder, for providers that take no snapshots.
enum class ArtifactKind : std::uint8_t { image, snapshot, files };

struct BuildRecord {
  std::string id;
  std::string owner;
  BuildKind kind = BuildKind::environment;
  std::string provider;
  std::string agent;        // Empty for none.
  std::string image;        // The name of the one that it makes.
  std::string fingerprint;  // Of all that goes into it.
  BuildState state = BuildState::queued;
  std::string phase;  // That it is in, or failed in.
  std::string error;
  std::string artifact;  // The provider's id for what it makes, chosen beforehand.
  ArtifactKind artifact_kind = ArtifactKind::image;
  std::string commits;  // Of a prebuild: where its refs stood, a line for each repository.
  std::int64_t created_ms = 0;
  std::int64_t started_ms = 0;
  std::int64_t finished_ms = 0;
};

struct CleanupRecord {
  std::string artifact;
  ArtifactKind artifact_kind = ArtifactKind::image;
  std::string provider;
  std::string owner;
  std::string name;  // For people.
  std::int64_t since_ms = 0;
};

// What a machine's files need before start.sh.
enum class HooksDue : std::uint8_t {
  fetch,    // They have been set up.
  setup,    // They are fresh from the image, or setup.sh has not yet succeeded.
  refresh,  // They are a prebuild's, and nobody has touched them.
};

struct HooksRecord {
  HooksDue due = HooksDue::fetch;
  bool is_pending = false;  // The hooks of this boot have yet to end.
  std::string prebuild;     // That the machine was made from.
};

struct HookRun {
  std::string phase;
  std::string repository;
  std::string failure;
  std::int64_t duration_ms = 0;
  std::string log;
};

std::string_view name_of(BuildKind kind);
std::string_view name_of(BuildState state);
std::string_view name_of(ArtifactKind kind);
std::string_view name_of(HooksDue due);
HooksDue parse_hooks_due(std::string_view name);

}  // namespace berth::store
