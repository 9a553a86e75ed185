#include "provider/registry.hpp"

#include <array>

#include "provider/local/local_provider.hpp"
#include "provider/native/native_provider.hpp"

namespace berth::provider {

std::span<const Kind> kinds() {
  static constexpr std::array all{
      Kind{"native", native_options, make_native},
      Kind{"local", {}, make_local},
  };
  return all;
}

}  // namespace berth::provider
