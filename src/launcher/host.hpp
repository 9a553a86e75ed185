#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "launcher/cgroups.hpp"
#include "launcher/ids.hpp"
#include "launcher/protocol.hpp"
#include "launcher/seccomp.hpp"

namespace berth::launcher {

struct Settings {
  std::string
      folder;  // Holds machines/, images/ and snapshots/. Only the launcher's user can enter it.
  std::string guest_program;
  pid_t broker = 0;
  std::string cgroup;
};

// What the launcher works out once, and every launch then uses.
struct Host {
  Facts facts;
  IdScheme ids;
  CgroupLayout cgroups;
  SeccompFilter seccomp;
  UniqueFd machines;
  UniqueFd images;
  UniqueFd snapshots;
  UniqueFd guest_program;
  std::string real_folder;

  // Why nothing can be launched, if that is so.
  [[nodiscard]] Result<> usable() const;
};

// Sets the launcher up, trying each thing that a sandbox needs. Stops at the first that fails.
Host prepare_host(const Settings& settings);

}  // namespace berth::launcher
