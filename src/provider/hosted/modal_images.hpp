#pragma once

#include <string>
#include <vector>

namespace berth::provider::hosted {

// What Modal's builder makes images/base or images/dev from, and any other image that is named.
std::vector<std::string> dockerfile_for(const std::string& image);

}  // namespace berth::provider::hosted
