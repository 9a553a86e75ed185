#include "egress/names.hpp"

namespace berth::egress {
namespace {

// Leaves out 198.18.0.0/24, in which the sandbox has its own address.
Address in_range(std::size_t number) {
  const std::size_t offset = 256 + (number % ((1U << 17) - 512));
  const std::array bytes{static_cast<char>(198), static_cast<char>(18 + (offset >> 16)),
                         static_cast<char>(offset >> 8), static_cast<char>(offset)};
  return *Address::from_bytes({bytes.data(), bytes.size()});
}

}  // namespace

Address Names::stand_in_for(const std::string& name) {
  for (std::size_t number = std::hash<std::string>{}(name);; ++number) {
    const Address address = in_range(number);
    const auto [entry, is_new] = by_address_.try_emplace(address, name);
    if (entry->second != name) continue;
    if (is_new) oldest_first_.push_back(address);
    if (oldest_first_.size() > capacity) {
      by_address_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
    return address;
  }
}

std::optional<std::string> Names::name_at(const Address& address) const {
  const auto found = by_address_.find(address);
  return found != by_address_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace berth::egress
