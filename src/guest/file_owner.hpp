#pragma once

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/accounts.hpp"

namespace berth::guest {

// New files become the account's. This clears effective capabilities, for the caller to set again.
// gVisor has no ids for files alone, so there the effective ones change. The real and saved ones
// stay root's, which keeps the account from signalling or tracing this process.
[[nodiscard]] inline bool make_files_as(const Account& account) noexcept {
  if (::setfsgid(account.gid) == -1) {
    return ::syscall(SYS_setresgid, -1, account.gid, -1) == 0 &&
           ::syscall(SYS_setresuid, -1, account.uid, -1) == 0;
  }
  ::setfsuid(account.uid);
  return true;
}

}  // namespace berth::guest
