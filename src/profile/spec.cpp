#include "profile/spec.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "profile/profile.hpp"

namespace berth {
namespace {

constexpr std::array<std::string_view, 3> egress_names{"off", "allow", "open"};
constexpr std::array<std::string_view, 3> workspace_modes{"write", "read-only", "fork"};
constexpr std::size_t max_env_bytes = mib;
constexpr std::size_t max_variable_bytes = (128 * kib) - 2;  // The kernel's, less "=" and the end.
constexpr std::size_t max_labels = 64;
constexpr std::size_t max_secrets = 200;

Result<> validate_name(std::string_view what, std::string_view name, std::string_view punctuation,
                       std::size_t longest) {
  const auto is_alphanumeric = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9');
  };
  const auto is_allowed = [&](char letter) {
    return is_alphanumeric(letter) || punctuation.contains(letter);
  };
  if (!name.empty() && name.size() <= longest && is_alphanumeric(name[0]) &&
      std::ranges::all_of(name, is_allowed)) {
    return {};
  }
  return fail(
      Errc::invalid_request,
      "{} cannot be {}: use 1 to {} letters, digits and '{}', starting with a letter or digit",
      quote(name), what, longest, punctuation);
}

template <typename Number>
Result<> validate_range(std::string_view name, std::optional<Number> value,
                        std::type_identity_t<Number> least, std::type_identity_t<Number> most) {
  if (!value || (*value >= least && *value <= most)) return {};
  return fail(Errc::invalid_request, "{} must be from {} to {}, not {}", name, least, most, *value);
}

Result<> validate_labels(const StringMap& labels) {
  if (labels.size() > max_labels) {
    return fail(Errc::too_large, "a sandbox may have {} labels at most", max_labels);
  }
  for (const auto& [key, value] : labels) {
    TRY(validate_name("a label's key", key, "._-/", 128));
    if (value.size() > kib) {
      return fail(Errc::too_large, "the label {} is longer than {} bytes", quote(key), kib);
    }
  }
  return {};
}

Result<> validate_workspace_path(const std::string& path) {
  TRY(validate_path("workspacePath", path));
  const auto is_odd = [](std::string_view name) {
    return name.empty() || name == "." || name == "..";
  };
  if (!path.starts_with('/') || std::ranges::any_of(split(path.substr(1), '/'), is_odd)) {
    return fail(Errc::invalid_request,
                "workspacePath must be a plain absolute path such as /work/app, not {}",
                quote(path));
  }
  for (const char* taken :
       {"/dev", "/files", "/history", "/memory", "/proc", "/skills", "/sys", "/tmp"}) {
    if (is_within(path, taken)) {
      return fail(Errc::invalid_request, "workspacePath cannot be in {}; choose another", taken);
    }
  }
  return {};
}

Result<> validate_workspace(const SandboxRequest& request) {
  const WorkspaceMode mode = request.workspace_mode.value_or(WorkspaceMode::write);
  if (mode != WorkspaceMode::write && request.workspace.value_or("").empty()) {
    return fail(Errc::invalid_request, "the workspaceMode '{}' needs a workspace", name_of(mode));
  }
  if (mode == WorkspaceMode::write && request.workspace) {
    TRY(validate_plain_name("a workspace's name", *request.workspace));
  }
  if (mode == WorkspaceMode::write && request.workspace_version) {
    return fail(Errc::invalid_request,
                "a writer gets the newest version; to start from another, set workspaceMode "
                "(--workspace-mode) to fork or read-only, or roll the workspace back");
  }
  TRY(validate_range("workspaceVersion", request.workspace_version, 1, INT64_MAX));
  if (request.workspace_path) TRY(validate_workspace_path(*request.workspace_path));
  return request.agent ? validate_plain_name("an agent's name", *request.agent) : Result<>{};
}

template <typename T>
bool differs(const std::optional<T>& asked, const T& actual) {
  return asked && *asked != actual;
}

// A setting that was dropped would be dropped again.
template <typename T>
bool differs(const std::optional<T>& asked, const std::optional<T>& actual) {
  return actual && differs(asked, *actual);
}

}  // namespace

std::string_view name_of(EgressMode mode) {
  return egress_names.at(std::to_underlying(mode));
}

std::optional<EgressMode> parse_egress_mode(std::string_view name) {
  return parse_enum<EgressMode>(egress_names, name);
}

std::string_view name_of(WorkspaceMode mode) {
  return workspace_modes.at(std::to_underlying(mode));
}

std::optional<WorkspaceMode> parse_workspace_mode(std::string_view name) {
  return parse_enum<WorkspaceMode>(workspace_modes, name);
}

Result<> validate_env(const StringMap& env) {
  std::size_t total = 0;
  for (const auto& [name, value] : env) {
    if (name.empty() || name.contains('=') || name.contains('\0') || value.contains('\0')) {
      return fail(Errc::invalid_request,
                  "the variable {} needs a name without '=', and no NUL byte in its name or value",
                  quote(name.substr(0, name.find('='))));
    }
    total += name.size() + value.size();
    if (name.size() + value.size() > max_variable_bytes || total > max_env_bytes) {
      return fail(
          Errc::too_large,
          "the variable {} is past the limit of 128 KiB each and 1 MiB in all; put it in a file",
          quote(name));
    }
  }
  return {};
}

Result<> validate_user(std::string_view user) {
  constexpr std::size_t longest = 256;
  if (user.size() > longest)
    return fail(Errc::invalid_request, "a user may be {} bytes at most", longest);
  if (!user.empty() && printable(user) == user) return {};
  return fail(Errc::invalid_request, "{} is not a user; give a name or a number, as in 1000:1000",
              quote(user));
}

Result<> validate_path(std::string_view what, std::string_view path) {
  constexpr std::size_t longest = 4095;
  if (!path.empty() && path.size() <= longest && !path.contains('\0')) return {};
  return fail(Errc::invalid_request, "{} must be a path of 1 to {} bytes, with no NUL", what,
              longest);
}

Result<> validate_plain_name(std::string_view what, std::string_view name) {
  return validate_name(what, name, "._-", 63);
}

Result<> validate_image_name(std::string_view name) {
  return validate_name("an image's name", name, "._-:/@", 200);
}

// The name is not repeated: someone may have typed the value in its place.
Result<> validate_secret_name(std::string_view name) {
  constexpr std::size_t longest = 128;
  const auto is_allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  if (!name.empty() && name.size() <= longest &&
      std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
      std::ranges::all_of(name, is_allowed)) {
    return {};
  }
  return fail(Errc::invalid_request,
              "a secret is named like its variable: 1 to {} letters, digits and '_', not starting "
              "with a digit",
              longest);
}

Result<> validate(const SandboxRequest& request) {
  if (request.secrets.size() > max_secrets) {
    return fail(Errc::too_large, "a sandbox may name {} secrets at most", max_secrets);
  }
  for (const std::string& name : request.secrets) {
    TRY(validate_secret_name(name));
    if (request.env.contains(name)) {
      return fail(Errc::invalid_request, "{} is both a secret and in env; leave one out", name);
    }
  }
  if (request.name) TRY(validate_plain_name("a sandbox's name", *request.name));
  if (request.user) TRY(validate_user(*request.user));
  if (request.working_directory) TRY(validate_path("workingDirectory", *request.working_directory));
  TRY(validate_env(request.env));
  TRY(validate_labels(request.labels));
  TRY(validate_workspace(request));
  TRY(validate_profile_parts(request));
  TRY(validate_range("idleTimeoutMs", request.idle_timeout_ms, 0, longest_period_ms));
  return validate(request.settings);
}

Settings resolve(const Settings& under, const Settings& over) {
  const auto choose = [&](auto Settings::* setting) {
    return over.*setting ? over.*setting : under.*setting;
  };
  return {choose(&Settings::cpu_cores),     choose(&Settings::memory_mib),
          choose(&Settings::max_processes), choose(&Settings::sandbox_timeout_ms),
          choose(&Settings::disk_mib),      choose(&Settings::memory_reserved_mib),
          choose(&Settings::swap_mib)};
}

Result<> validate(const Settings& settings) {
  TRY(validate_range("cpuCores", settings.cpu_cores, 0.01, 1024));
  TRY(validate_range("memoryMib", settings.memory_mib, 16, 16 * mib));
  TRY(validate_range("maxProcesses", settings.max_processes, 1, 1'000'000));
  TRY(validate_range("diskMib", settings.disk_mib, 16, 16 * mib));
  TRY(validate_range("memoryReservedMib", settings.memory_reserved_mib, 16, 16 * mib));
  TRY(validate_range("swapMib", settings.swap_mib, 1, 8 * mib));
  return validate_range("sandboxTimeoutMs", settings.sandbox_timeout_ms, 1, longest_period_ms);
}

std::optional<std::string> first_difference(const SandboxRequest& request, const SandboxSpec& spec,
                                            bool honours_lifetime) {
  if (differs(request.provider, spec.provider)) return "provider";
  if (differs(request.image, spec.image)) return "image";
  if (differs(request.writable_root, spec.writable_root)) return "rootfs";
  if (differs(request.user, spec.user)) return "user";
  if (const auto& asked = request.working_directory;
      differs(asked, spec.working_directory) && !spec.working_directory.ends_with("/" + *asked)) {
    return "workingDirectory";
  }
  if (differs(request.egress, spec.egress)) return "egress, which `berth egress` changes";
  if (differs(request.workspace, spec.workspace.name)) return "workspace";
  if (differs(request.workspace_mode, spec.workspace.mode)) return "workspaceMode";
  if (differs(request.workspace_version, spec.workspace.version.value_or(0))) {
    return "workspaceVersion";
  }
  if (differs(request.workspace_path, spec.workspace.path)) return "workspacePath";
  if (differs(request.agent, spec.agent)) return "agent";
  if (!request.repositories.empty() && request.repositories != spec.repositories) {
    return "list of repositories";
  }
  if (!std::ranges::includes(spec.env, request.env)) return "env";
  if (!std::ranges::includes(spec.secrets, request.secrets)) return "list of secrets";
  if (!std::ranges::includes(spec.labels, request.labels)) return "labels";
  if (differs(request.settings.cpu_cores, spec.settings.cpu_cores)) return "cpuCores";
  const bool was_cut = request.settings.memory_reserved_mib &&
                       request.settings.memory_mib > spec.settings.memory_mib;
  if (!was_cut && differs(request.settings.memory_mib, spec.settings.memory_mib))
    return "memoryMib";
  if (differs(request.settings.swap_mib, spec.settings.swap_mib)) return "swapMib";
  if (differs(request.settings.max_processes, spec.settings.max_processes)) return "maxProcesses";
  if (differs(request.settings.disk_mib, spec.settings.disk_mib)) return "diskMib";
  const auto& lifetime = request.settings.sandbox_timeout_ms;
  if (lifetime && honours_lifetime && lifetime != spec.settings.sandbox_timeout_ms) {
    return "sandboxTimeoutMs";
  }
  if (request.idle_timeout_ms && request.idle_timeout_ms != spec.idle_timeout_ms) {
    return "idleTimeoutMs";
  }
  return std::nullopt;
}

}  // namespace berth
