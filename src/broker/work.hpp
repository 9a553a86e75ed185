#pragma once

#include <memory>

#include "broker/guest_client.hpp"

// All of a guest's commands and file calls at once.
namespace berth::broker {

// Waits for those that have been sent and are still starting, so that the list is whole.
Async<Result<wire::CommandList>> list_once_started(std::shared_ptr<GuestClient> guest);

// Succeeds only when none is left that could change a file.
Async<Result<>> end_work(std::shared_ptr<GuestClient> guest);

}  // namespace berth::broker
