#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

// What a sandbox is meant to be, whoever provides it.
namespace berth {

inline constexpr std::string_view host_image = "host";

using StringMap = std::map<std::string, std::string>;

struct Settings {
  std::optional<double> cpu_cores;
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> max_processes;
  std::optional<std::int64_t> sandbox_timeout_ms;
};

inline constexpr Settings default_settings{
    .cpu_cores = 1.5, .memory_mib = 2048, .max_processes = 512};

enum class EgressMode : std::uint8_t { off, allow, open };

std::string_view name_of(EgressMode mode);
std::optional<EgressMode> parse_egress_mode(std::string_view name);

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
  EgressMode egress = EgressMode::off;
};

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
  std::optional<EgressMode> egress;
};

// Checks all that can be checked without knowing the provider.
Result<> validate(const SandboxRequest& request);

Result<> validate_env(const StringMap& env);
Result<> validate_user(std::string_view user);
Result<> validate_path(std::string_view what, std::string_view path);
Result<> validate_image_name(std::string_view name);

// The name of a field that the request gives and the sandbox has otherwise.
std::optional<std::string> first_difference(const SandboxRequest& request, const SandboxSpec& spec);

}  // namespace berth
