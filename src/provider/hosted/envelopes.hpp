#pragma once

#include <string>
#include <string_view>
#include <vector>

// How gRPC and Connect both frame a message: a byte of flags, and its size in four, big-endian.
namespace berth::provider::hosted {

std::string envelope(std::string_view message);

// Up to the first that is cut short.
std::vector<std::string_view> open_envelopes(std::string_view stream);

}  // namespace berth::provider::hosted
