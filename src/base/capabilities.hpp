#pragma once

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <initializer_list>

namespace berth {

using CapabilitySet = std::uint64_t;

constexpr CapabilitySet capability_set(std::initializer_list<int> capabilities) {
  CapabilitySet set = 0;
  for (const int capability : capabilities) set |= CapabilitySet{1} << capability;
  return set;
}

// Sets this thread's permitted and effective capabilities, and its inheritable ones.
[[nodiscard]] inline bool set_capabilities(CapabilitySet held,
                                           CapabilitySet inheritable = 0) noexcept {
  const auto half = [&](int shift) {
    const auto bits = static_cast<std::uint32_t>(held >> shift);
    return __user_cap_data_struct{bits, bits, static_cast<std::uint32_t>(inheritable >> shift)};
  };
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array halves{half(0), half(32)};
  return ::syscall(SYS_capset, &header, halves.data()) == 0;
}

}  // namespace berth
