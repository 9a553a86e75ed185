#pragma once

#include "api/e2b/call.hpp"

// The steps of a template's build, in the order in which an SDK takes them.
namespace berth::api::e2b {

Async<Result<>> announce_build(Call& call);
Async<Result<>> offer_upload(Call& call);
Async<Result<>> receive_upload(Call& call);
Async<Result<>> begin_build(Call& call);

}  // namespace berth::api::e2b
