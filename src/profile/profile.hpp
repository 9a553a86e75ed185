#pragma once

#include <array>
#include <span>

#include "profile/spec.hpp"

// The parts of a request that come from an agent's profile.
namespace berth {

inline constexpr std::size_t max_repositories = 20;
inline constexpr std::size_t max_forwarded = 200;
inline constexpr std::size_t max_build_args = 100;
inline constexpr std::array<std::string_view, 3> folder_policies{"read-only", "write", "review"};

// What `git clone` would call the folder.
std::string usual_path_of(std::string_view url);

Result<> validate(const GitRepository& repository);
// Against the ones before it, too.
Result<> validate_last(std::span<const GitRepository> repositories);
Result<> validate_forwarded(std::string_view name);
Result<> validate_profile_parts(const SandboxRequest& request);

// Refuses what only one sandbox can have, such as a name.
Result<> validate_as_profile(const SandboxRequest& profile);

// All that `request` gives, and the rest from `profile`.
SandboxRequest overlay(const SandboxRequest& profile, SandboxRequest request);

}  // namespace berth
