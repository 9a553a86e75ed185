#pragma once

#include "wire/messages.hpp"

namespace berth::guest {

// Reports its start once it is watching, and then writes events until nobody reads them, or the
// folder is gone.
Result<> watch(const wire::StartFileJob& job);

}  // namespace berth::guest
