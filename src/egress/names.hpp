#pragma once

#include <deque>
#include <map>

#include "egress/address.hpp"

namespace berth::egress {

// Gives each name that a sandbox looks up an address of 198.18.0.0/15, so that a connection says
// which name was meant. It comes from the name's hash, so that one which a program has kept is not
// another's after the broker restarts.
class Names {
 public:
  static constexpr std::size_t capacity = 8192;  // Beyond it the oldest is forgotten.

  Address stand_in_for(const std::string& name);
  [[nodiscard]] std::optional<std::string> name_at(const Address& address) const;

 private:
  std::map<Address, std::string> by_address_;
  std::deque<Address> oldest_first_;
};

}  // namespace berth::egress
