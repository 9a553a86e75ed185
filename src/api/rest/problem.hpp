#pragma once

#include "base/error.hpp"
#include "json/json.hpp"

namespace berth::api {

int status_of(Errc code);

// The error as an RFC 9457 problem document.
json::Object problem_of(const Error& error);

}  // namespace berth::api
