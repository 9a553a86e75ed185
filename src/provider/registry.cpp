#include "provider/registry.hpp"

namespace berth::provider {

std::string keeper_of_images(const std::string& name) {
  for (const Kind& kind : kinds()) {
    if (kind.name == name && !kind.built_on.empty()) return std::string(kind.built_on);
  }
  return name;
}

std::string builder_for(const std::string& name) {
  for (const Kind& kind : kinds()) {
    if (kind.name == name && !kind.builds_on.empty()) return std::string(kind.builds_on);
  }
  return keeper_of_images(name);
}

}  // namespace berth::provider
