#include "provider/hosted/modal_images.hpp"

#include <image_recipes.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "profile/spec.hpp"

namespace berth::provider::hosted {
namespace {

std::string step_to_install(std::string_view list) {
  std::vector<std::string> packages;
  for (const std::string_view line : split(list, '\n')) {
    if (const auto names = trim(line.substr(0, line.find('#'))); !names.empty())
      packages.emplace_back(names);
  }
  return format(
      "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y "
      "--no-install-recommends {} && rm -rf /var/lib/apt/lists/*",
      join(packages, " "));
}

std::string step_to_run(std::string_view script) {
  return format("RUN echo {} | base64 -d > /setup.sh && sh /setup.sh && rm /setup.sh",
                to_base64(script));
}

}  // namespace

std::vector<std::string> dockerfile_for(const std::string& image) {
  if (image != base_image && image != dev_image) return {"FROM " + image};
  std::vector<std::string> steps{"FROM debian:bookworm-slim", step_to_install(base_packages),
                                 step_to_run(base_setup)};
  if (image == base_image) return steps;
  steps.push_back(step_to_install(dev_packages));
  steps.push_back(format("RUN npm install --global --prefix /usr/local opencode-ai@{}",
                         trim(opencode_version)));
  steps.push_back(step_to_run(dev_setup));
  return steps;
}

}  // namespace berth::provider::hosted
