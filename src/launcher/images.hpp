#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/host.hpp"

namespace berth::launcher {

// No imported image has a dash in its id.
inline constexpr std::string_view host_image_prefix = "host-";

Result<std::vector<std::string>> imported_images(const Host& host);

// Unpacks the layers as images/ID. The calling process is confined to that folder for good, so this
// is for a child, which must hold no descriptor that leads outside it but `host.images`.
Result<> unpack_image(Host& host, const std::string& id, std::span<const UniqueFd> layers);

// Adds what every sandbox's root needs: mount points, the user 10001, and the machine's own name.
Result<> furnish_root(int root);

}  // namespace berth::launcher
