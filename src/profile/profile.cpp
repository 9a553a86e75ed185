#include "profile/profile.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t longest_word = 2048;
constexpr std::size_t fingerprint_size = 64;

// One that git cannot take for an option.
bool is_word(std::string_view text) {
  return text.size() <= longest_word && !text.starts_with('-') && !text.contains(' ') &&
         printable(text) == text;
}

bool is_plain_relative_path(std::string_view path) {
  const auto is_odd = [](std::string_view name) {
    return name.empty() || name == "." || name == "..";
  };
  return path.size() <= longest_word && printable(path) == path &&
         std::ranges::none_of(split(path, '/'), is_odd);
}

bool has_password(std::string_view url) {
  const auto scheme = url.find("://");
  if (scheme == std::string_view::npos) return false;
  const std::string_view authority = split(url.substr(scheme + 3), '/').front();
  if (!authority.contains('@')) return false;
  // Over HTTP a token often stands where the user's name would.
  return url.starts_with("http") || authority.substr(0, authority.rfind('@')).contains(':');
}

Result<> validate_period(std::string_view name, std::optional<std::int64_t> period) {
  if (!period || (*period >= 1 && *period <= longest_period_ms)) return {};
  return fail(Errc::invalid_request, "{} must be from 1 to {}, not {}", name, longest_period_ms,
              *period);
}

Result<> validate(const Environment& environment) {
  if (std::max(environment.dockerfile.size(), environment.target.size()) > longest_word) {
    return fail(Errc::invalid_request, "dockerfile and target may each be {} bytes at most",
                longest_word);
  }
  if (!is_plain_relative_path(environment.dockerfile)) {
    return fail(Errc::invalid_request,
                "dockerfile must be a path within the context, such as Dockerfile, not {}",
                quote(environment.dockerfile));
  }
  if (!is_word(environment.target)) {
    return fail(Errc::invalid_request, "{} cannot be a stage's name", quote(environment.target));
  }
  if (environment.build_args.size() > max_build_args) {
    return fail(Errc::too_large, "a build may have {} buildArgs at most", max_build_args);
  }
  if (environment.verify_command.size() > longest_word ||
      environment.verify_command.contains('\0')) {
    return fail(Errc::too_large, "verifyCommand may be {} bytes at most; put it in a script",
                longest_word);
  }
  TRY(validate_env(environment.build_args));
  return validate_period("environment.timeoutMs", environment.timeout_ms);
}

Result<> validate_image_choice(const SandboxRequest& request) {
  if (request.environment) TRY(validate(*request.environment));
  if (request.environment && !request.fingerprint) {
    return fail(Errc::invalid_request,
                "an environment needs its fingerprint, which `berth compile --json` prints");
  }
  if (!request.fingerprint) return {};
  if (request.image)
    return fail(Errc::invalid_request, "give an image or an environment, not both");
  if (request.fingerprint->size() == fingerprint_size &&
      request.fingerprint->find_first_not_of("0123456789abcdef") == std::string::npos) {
    return {};
  }
  return fail(Errc::invalid_request, "a fingerprint is {} lowercase hexadecimal digits, not {}",
              fingerprint_size, quote(*request.fingerprint));
}

std::vector<std::string> united(std::span<const std::string> left,
                                std::span<const std::string> right) {
  std::set<std::string> names(left.begin(), left.end());
  names.insert(right.begin(), right.end());
  return {names.begin(), names.end()};
}

}  // namespace

std::string usual_path_of(std::string_view url) {
  for (const std::string_view ending : {"/", ".git", "/"}) {
    if (url.ends_with(ending)) url.remove_suffix(ending.size());
  }
  return std::string(url.substr(url.find_last_of("/:") + 1));
}

Result<> validate(const GitRepository& repository) {
  const auto& [url, ref, path, credential, username] = repository;
  if (has_password(url)) {
    return fail(Errc::invalid_request,
                "a repository's URL would be saved in .git/config, so it cannot hold a user or a "
                "password; name a variable in `credential`, and the user in `username`");
  }
  if (std::max({url.size(), ref.size(), path.size(), username.size()}) > longest_word) {
    return fail(Errc::invalid_request,
                "a repository's URL, ref, path and user may each be {} bytes at most",
                longest_word);
  }
  if (!is_word(url) || (!url.contains(':') && !url.starts_with('/'))) {
    return fail(Errc::invalid_request,
                "{} is not a repository's URL, such as https://git.example.com/team/app.git",
                quote(url));
  }
  if (!is_word(ref)) return fail(Errc::invalid_request, "{} cannot be a git ref", quote(ref));
  if (path != "." && !is_plain_relative_path(path)) {
    return fail(Errc::invalid_request,
                "a repository's path is a folder in the workspace, such as app or ., not {}",
                quote(path));
  }
  if (!is_word(username)) {
    return fail(Errc::invalid_request, "{} cannot be a user's name", quote(username));
  }
  return credential.empty() ? Result<>{} : validate_secret_name(credential);
}

Result<> validate_last(std::span<const GitRepository> repositories) {
  if (repositories.size() > max_repositories) {
    return fail(Errc::too_large, "a sandbox may name {} repositories at most", max_repositories);
  }
  const GitRepository& last = repositories.back();
  TRY(validate(last));
  for (const GitRepository& earlier : repositories.first(repositories.size() - 1)) {
    if (last.path == "." || is_within(earlier.path, last.path)) {
      return fail(Errc::invalid_request,
                  "an earlier repository is at {}; give this one another path, or list it first",
                  quote(earlier.path));
    }
  }
  return {};
}

Result<> validate_forwarded(std::string_view name) {
  if (name != "SANDBOX_BROKER_TOKEN") return validate_secret_name(name);
  return fail(Errc::forbidden, "a profile cannot have {} forwarded: it would let the sandbox out",
              name);
}

Result<> validate_profile_parts(const SandboxRequest& request) {
  for (std::size_t count = 1; count <= request.repositories.size(); ++count) {
    TRY(validate_last(std::span(request.repositories).first(count)));
  }
  if (!request.repositories.empty() && request.workspace_mode == WorkspaceMode::read_only) {
    return fail(Errc::invalid_request,
                "repositories cannot be cloned into a read-only workspace; use the mode fork");
  }
  const auto& [clone_ms, fetch_ms, setup_ms, start_ms] = request.hooks;
  for (const auto& period : {clone_ms, fetch_ms, setup_ms, start_ms}) {
    TRY(validate_period("a hook's timeout", period));
  }
  if (request.prebuild) TRY(validate_period("prebuild.everyMs", request.prebuild->every_ms));
  if (request.forward_env.size() > max_forwarded) {
    return fail(Errc::too_large, "{} variables may be forwarded at most", max_forwarded);
  }
  for (const std::string& name : request.forward_env) TRY(validate_forwarded(name));
  for (const auto& policy : {request.memory_policy, request.skills_policy}) {
    if (!policy || std::ranges::count(folder_policies, *policy) > 0) continue;
    return fail(Errc::invalid_request, "a policy is read-only, write or review, not {}",
                quote(*policy));
  }
  TRY(validate_env(request.forwarded));
  TRY(validate_image_choice(request));
  return request.profile ? validate_as_profile(*request.profile) : Result<>{};
}

Result<> validate_as_profile(const SandboxRequest& profile) {
  if (profile.name || profile.workspace || profile.workspace_mode || profile.workspace_version ||
      profile.workspace_path || profile.profile || !profile.forwarded.empty()) {
    return fail(Errc::invalid_request,
                "a profile is for many sandboxes, so it has no name, workspace or values of its "
                "own; give those when you create one");
  }
  if (profile.isolation)
    return fail(Errc::invalid_request, "a profile names its provider, and has no `isolation`");
  return validate(profile);
}

SandboxRequest overlay(const SandboxRequest& profile, SandboxRequest request) {
  const auto fill = [](auto& given, const auto& otherwise) {
    if (!given) given = otherwise;
  };
  if (!request.image && !request.fingerprint) {
    request.image = profile.image;
    request.fingerprint = profile.fingerprint;
    request.environment = profile.environment;
  }
  fill(request.provider, profile.provider);
  fill(request.writable_root, profile.writable_root);
  fill(request.user, profile.user);
  fill(request.working_directory, profile.working_directory);
  fill(request.egress, profile.egress);
  fill(request.agent, profile.agent);
  fill(request.idle_timeout_ms, profile.idle_timeout_ms);
  fill(request.memory_policy, profile.memory_policy);
  fill(request.skills_policy, profile.skills_policy);
  fill(request.hooks.clone_ms, profile.hooks.clone_ms);
  fill(request.hooks.fetch_ms, profile.hooks.fetch_ms);
  fill(request.hooks.setup_ms, profile.hooks.setup_ms);
  fill(request.hooks.start_ms, profile.hooks.start_ms);
  // A read-only workspace is looked at as it is.
  if (request.repositories.empty() && request.workspace_mode != WorkspaceMode::read_only) {
    request.repositories = profile.repositories;
  }
  request.settings = resolve(profile.settings, request.settings);
  request.labels.insert(profile.labels.begin(), profile.labels.end());
  for (const auto& variable : profile.env) {
    if (std::ranges::count(request.secrets, variable.first) == 0) request.env.insert(variable);
  }
  request.forward_env = united(request.forward_env, united(profile.forward_env, profile.secrets));
  request.profile = nullptr;
  return request;
}

}  // namespace berth
