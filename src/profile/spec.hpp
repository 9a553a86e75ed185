#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

// What a sandbox is meant to be, whoever provides it.
namespace berth {

inline constexpr std::string_view host_image = "host";
inline constexpr std::string_view base_image = "base";  // The default where there is no host image.
inline constexpr std::string_view interpreter_image = "code-interpreter";
inline constexpr std::string_view dev_image = "dev";

using StringMap = std::map<std::string, std::string>;

struct Settings {
  std::optional<double> cpu_cores;
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> max_processes;
  std::optional<std::int64_t> sandbox_timeout_ms;
  std::optional<std::int64_t> disk_mib;
  // With this, `memory_mib` is a wish: the sandbox may burst to that or to its owner's ceiling.
  std::optional<std::int64_t> memory_reserved_mib;
  std::optional<std::int64_t> swap_mib;

  bool operator==(const Settings&) const = default;
};

inline constexpr Settings default_settings{
    .cpu_cores = 1.5, .memory_mib = 2048, .max_processes = 512};

// Each of `over`, and where it has none, that of `under`.
Settings resolve(const Settings& under, const Settings& over);

inline constexpr std::int64_t longest_period_ms = 365LL * 24 * 60 * 60 * 1000;

enum class EgressMode : std::uint8_t { off, allow, open };

std::string_view name_of(EgressMode mode);
std::optional<EgressMode> parse_egress_mode(std::string_view name);

// Where a sandbox may connect to. `open` is the public internet, and what is listed besides.
struct EgressGrant {
  EgressMode mode = EgressMode::off;
  std::vector<std::string> allow;  // Each as egress::Rule writes it.

  bool operator==(const EgressGrant&) const = default;
};

inline constexpr std::string_view default_workspace_path = "/workspace";

enum class WorkspaceMode : std::uint8_t { write, read_only, fork };

std::string_view name_of(WorkspaceMode mode);
std::optional<WorkspaceMode> parse_workspace_mode(std::string_view name);

// Where a sandbox's lasting files come from.
struct WorkspaceChoice {
  std::string name;  // Empty for a new private one.
  WorkspaceMode mode = WorkspaceMode::write;
  std::optional<std::int64_t> version;  // To read or fork, in place of the newest.
  std::string path{default_workspace_path};
  bool is_in_image = false;  // So a first machine need not make it. Not stored.
};

struct GitRepository {
  std::string url;
  std::string ref;         // A branch, tag or commit. Empty for the remote's default.
  std::string path;        // In the workspace; "." is the workspace itself.
  std::string credential;  // The variable that holds a password for it, if any.
  std::string username;

  bool operator==(const GitRepository&) const = default;
};

struct HookTimeouts {
  std::optional<std::int64_t> clone_ms;
  std::optional<std::int64_t> fetch_ms;
  std::optional<std::int64_t> setup_ms;
  std::optional<std::int64_t> start_ms;
};

// How an image is made from a folder, its context.
struct Environment {
  std::string dockerfile = "Dockerfile";
  std::string target;
  StringMap build_args;
  std::string verify_command;
  // These two are no part of the fingerprint.
  std::optional<std::int64_t> timeout_ms;
  std::optional<EgressGrant> egress;
};

struct Prebuilding {
  bool is_enabled = false;
  std::optional<std::int64_t> every_ms;
};

// What a sandbox may ask to be, in place of naming a provider.
enum class MachineKind : std::uint8_t { container, vm };

// A request with its defaults filled in, and without what its provider cannot honour.
struct SandboxSpec {
  std::string provider;
  std::string image;
  bool writable_root = false;
  std::string user;  // Empty where there are no users to choose from.
  std::string working_directory;
  StringMap env;
  StringMap labels;
  Settings settings;
  EgressGrant egress;
  std::vector<std::string> secrets;  // Their names, which are also those of their variables.
  WorkspaceChoice workspace;
  std::string agent;                            // Empty for none.
  std::optional<std::int64_t> idle_timeout_ms;  // 0 is never. Unset, the deployment decides.
  std::vector<GitRepository> repositories;
  HookTimeouts hooks;
  StringMap sealed_env;      // Forwarded variables, which are mostly tokens.
  bool wants_vm = false;     // Which matters where the provider makes containers too.
  bool stores_work = false;  // Its machine goes at each stop, so the broker keeps /work.
};

// An agent's profile is one of these too.
struct SandboxRequest {
  std::optional<std::string> name;
  std::optional<std::string> provider;
  std::optional<std::string> image;
  std::optional<bool> writable_root;
  std::optional<std::string> user;
  std::optional<std::string> working_directory;
  StringMap env;
  StringMap labels;
  Settings settings;
  std::optional<EgressGrant> egress;
  std::vector<std::string> secrets;  // Sorted.
  std::optional<std::string> workspace;
  std::optional<WorkspaceMode> workspace_mode;
  std::optional<std::int64_t> workspace_version;
  std::optional<std::string> workspace_path;
  std::optional<std::string> agent;
  std::optional<std::int64_t> idle_timeout_ms;
  std::vector<GitRepository> repositories;
  HookTimeouts hooks;

  std::vector<std::string> forward_env;  // Each must be in `env` or `forwarded`, or be a secret.
  StringMap forwarded;  // The caller's values, of which only those that are listed are taken.
  std::optional<Environment> environment;
  std::optional<std::string> fingerprint;  // Of the environment.
  std::optional<std::string> memory_policy;
  std::optional<std::string> skills_policy;
  std::optional<Prebuilding> prebuild;
  std::optional<MachineKind> isolation;

  // In place of the one that is deployed for the agent.
  std::shared_ptr<const SandboxRequest> profile;
};

// Checks all that can be checked without knowing the provider.
Result<> validate(const SandboxRequest& request);

Result<> validate(const Settings& settings);
Result<> validate_env(const StringMap& env);
Result<> validate_user(std::string_view user);
Result<> validate_path(std::string_view what, std::string_view path);
// `what` is "an agent's name" or the like.
Result<> validate_plain_name(std::string_view what, std::string_view name);
Result<> validate_image_name(std::string_view name);
Result<> validate_secret_name(std::string_view name);

// The name of a field that the request gives and the sandbox has otherwise.
std::optional<std::string> first_difference(const SandboxRequest& request, const SandboxSpec& spec,
                                            bool honours_lifetime);

}  // namespace berth
