#pragma once

#include <array>
#include <functional>

#include "provider/native/launcher_client.hpp"
#include "provider/registry.hpp"

namespace berth::provider {

inline constexpr std::array<std::string_view, 2> saved_state_models{"in_place", "snapshot"};
inline constexpr std::array native_options{Option{"cgroup"},
                                           Option{"saved_state", saved_state_models}};

// A provider that lends its launcher and its images to another.
class HostProvider : public Provider {
 public:
  // Begins the launcher's name for each of the other's programs.
  static constexpr std::string_view program_prefix = "vm";

  virtual LauncherClient& launcher() = 0;

  // Removes what the other has made of an image.
  std::function<Async<Result<>>(const std::string& id)> forget_image;
};

// Namespaces, cgroups and seccomp on the broker's own kernel, made by the launcher.
std::unique_ptr<Provider> make_native(const Context& context);

inline constexpr Kind native_kind{"native", native_options, make_native};

}  // namespace berth::provider
