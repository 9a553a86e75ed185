#pragma once

#include <string>
#include <vector>

#include "init/protocol.hpp"
#include "init/sandbox.hpp"

namespace berth::init {

// The VM, as its first process sees it. The disks are the kernel's modules, the image, the
// sandbox's own, and swap.
class Machine {
 public:
  // Does all that is the same for every sandbox, and leaves the last three disks untouched, so that
  // the VM can be saved now and restored with others.
  static Result<Machine> prepare();

  Result<> obey(const Order& order);

 private:
  Result<> let_disks_go();
  Result<> start(const launcher::Request& plan);
  Result<> shut_down();

  Outfit outfit_;
  std::vector<std::string> disks_;
  std::string epoch_;
  pid_t guest_ = 0;
};

}  // namespace berth::init
