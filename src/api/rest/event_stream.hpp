#pragma once

#include "api/rest/call.hpp"

namespace berth::api {

// The owner's events, as server-sent events.
Async<Result<>> stream_events(Call& call);

}  // namespace berth::api
