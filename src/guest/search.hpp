#pragma once

#include "wire/messages.hpp"

namespace berth::guest {

// A glob or grep job: of one file, or of those beneath a folder in the order of their paths. It
// follows no link, and passes over .git, and over what it may not read.
Result<wire::Found> search(const wire::StartFileJob& job);

}  // namespace berth::guest
