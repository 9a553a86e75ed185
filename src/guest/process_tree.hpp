#pragma once

#include <sys/types.h>

#include <initializer_list>

#include "wire/messages.hpp"

namespace berth::guest {

// The processes below `root`, with those of `session` and all below them. 0 stands for none.
struct ProcessTree {
  pid_t root = 0;
  pid_t session = 0;
};

// Sends the signals to each process of the tree, and says whether any was alive. Starts no process,
// so it works when there is no room for one. A tree that is forking needs more than one pass.
bool signal_tree(ProcessTree tree, std::initializer_list<int> signals);

wire::Usage usage_below(pid_t root);

}  // namespace berth::guest
