#include "provider/registry.hpp"

#include <array>

#include "provider/docker/docker_provider.hpp"
#include "provider/local/local_provider.hpp"
#include "provider/native/native_provider.hpp"

namespace berth::provider {

std::span<const Kind> kinds() {
  static constexpr std::array all{
      Kind{"native", native_options, make_native},
      Kind{"local", {}, make_local},
      Kind{"docker", docker_options, make_docker},
  };
  return all;
}

}  // namespace berth::provider
