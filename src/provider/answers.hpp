#pragma once

#include "json/parts.hpp"

// For reading what an engine or a vendor has answered.
namespace berth::provider {

using json::at;
using json::flag_at;
using json::list_at;
using json::number_at;
using json::text_at;

template <typename T>
bool failed_with(const Result<T>& result, Errc code) {
  return !result && result.error().code == code;
}

}  // namespace berth::provider
