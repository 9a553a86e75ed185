#pragma once

#include <sys/prctl.h>
#include <unistd.h>

#include "support/results.hpp"

namespace berth::test {

// While it lives, file permissions bind this process even if root runs the tests.
class Unprivileged {
 public:
  Unprivileged() {
    constexpr uid_t nobody = 65534;
    if (was_root_) must(check(::seteuid(nobody), "give up root"));
  }
  Unprivileged(const Unprivileged&) = delete;
  Unprivileged& operator=(const Unprivileged&) = delete;
  ~Unprivileged() {
    if (!was_root_) return;
    EXPECT_EQ(::seteuid(0), 0);
    ::prctl(PR_SET_DUMPABLE, 1);  // Changing user cleared it, and the leak checker needs it.
  }

 private:
  bool was_root_ = ::geteuid() == 0;
};

}  // namespace berth::test
