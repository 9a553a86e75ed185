#pragma once

#include <string>

#include "base/error.hpp"

namespace berth::workspace {

// A file that holds some of the disk back. Freeing space takes a little first, for the database's
// log and for copying what is live out of a pack.
class Reserve {
 public:
  Reserve() = default;  // Holds nothing.

  // Fills it, or if the disk is too full for the broker to start, gives it up.
  static Reserve open(std::string path);

  // Does `work`, and once more with the reserve given up if it fails for want of space.
  template <typename Work>
  auto spend_on(Work work) const {
    auto result = work();
    if (result || result.error().code != Errc::no_space || !give_up()) return result;
    return work();
  }

  // If there is room to spare.
  void refill() const;

 private:
  [[nodiscard]] bool give_up() const;

  std::string path_;
};

}  // namespace berth::workspace
