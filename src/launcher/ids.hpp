#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "base/finding.hpp"

// Which of the host's user ids stand behind a sandbox's. Group ids go the same way.
namespace berth::launcher {

inline constexpr std::uint32_t ids_per_sandbox = 65'536;

struct IdScheme {
  enum class Kind : std::uint8_t {
    per_sandbox,  // A range each. On disk files have the sandbox's own ids; mounts translate them.
    shared,       // One range for all, which is also what files have on disk.
    single,       // One id, which a sandbox knows as 10001.
  };

  Kind kind = Kind::single;
  std::uint32_t first = 0;  // As the launcher sees it.
  Finding finding;

  [[nodiscard]] bool has_range() const { return kind != Kind::single; }

  // The owner on disk of what belongs to `id` in a sandbox.
  [[nodiscard]] std::uint32_t on_disk(std::uint32_t id) const;
};

// Makes the launcher root in a mount namespace of its own. An ordinary user gets there through a
// user namespace, with their subordinate ids if they have any.
Result<IdScheme> take_charge_of_ids();

// Root shares one range among sandboxes where mounts cannot translate ids.
IdScheme without_id_mapped_mounts(const std::string& reason);

// Files on disk fit only the scheme that they were made under, so the folder keeps to that one
// until it is empty again.
Result<IdScheme> reconcile_with_folder(IdScheme scheme, int folder, bool folder_is_empty);

// A sandbox's ids. No other on this host gets them while any process holds `lock`.
struct IdClaim {
  std::uint32_t first = 0;
  UniqueFd lock;
};
Result<IdClaim> claim_ids(const IdScheme& scheme);

// The user namespace by which mounts for that process translate ids; none if they need not.
Result<UniqueFd> namespace_for_mounts(const IdScheme& scheme, pid_t pid);

Result<> write_id_maps(pid_t pid, const IdScheme& scheme, std::uint32_t first);

}  // namespace berth::launcher
