#pragma once

#include "guest/options.hpp"

namespace berth::guest {

// Does for a vendor's machine what berth's own providers do before they start a guest, as root:
// ends any earlier guest, makes the sandbox's folders, and listens. The caller then exits with 0,
// so the vendor's command ends, and this returns in a process of its own.
Result<> move_in(Options& options);

// Whether a guest that has done so is running.
Result<bool> has_moved_in();

}  // namespace berth::guest
