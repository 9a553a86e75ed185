#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <map>
#include <vector>

// Pieces of a seccomp program. One that is given as `then` must end in a verdict on every path.
namespace berth::launcher::bpf {

struct Code {
  std::vector<sock_filter> instructions;

  bool operator==(const Code& other) const;
};

Code operator+(Code first, const Code& second);

Code verdict(std::uint32_t action);

// The low half, which is all that the kernel reads of an int.
Code load_argument(unsigned index);

// These test what was loaded last.
Code if_equal(std::uint32_t value, const Code& then);
Code if_any_bit(std::uint32_t mask, const Code& then);

// The whole program. A call by another architecture's numbers kills its thread, but x32's count as
// unknown calls of x86-64.
Code by_call(std::uint32_t architecture, const std::map<int, Code>& cases, const Code& otherwise);

}  // namespace berth::launcher::bpf
