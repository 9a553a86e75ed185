#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "probe/probe.hpp"

namespace berth::probe {

Result<Identity> identity() {
  uid_t real = 0;
  uid_t effective = 0;
  uid_t saved = 0;
  TRY(check(::getresuid(&real, &effective, &saved), "read the user ids"));
  Identity found{.uids = {real, effective, saved},
                 .no_new_privileges = ::prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1};

  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> halves{};
  TRY(check(::syscall(SYS_capget, &header, halves.data()), "read the capabilities"));
  for (int shift = 0; const auto& half : halves) {
    found.capabilities |= std::uint64_t{half.effective | half.permitted | half.inheritable}
                          << shift;
    shift += 32;
  }
  for (int capability = 0; capability < 64; ++capability) {
    if (::prctl(PR_CAPBSET_READ, capability, 0, 0, 0) == 1)
      found.bounding_set |= std::uint64_t{1} << capability;
  }
  return found;
}

}  // namespace berth::probe
