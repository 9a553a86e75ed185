#pragma once

#include "api/rest/call.hpp"

// The routes that carry a command over a WebSocket.
namespace berth::api {

Async<Result<>> stream_run(Call& call);
Async<Result<>> stream_exec(Call& call);
Async<Result<>> stream_attach(Call& call);

}  // namespace berth::api
