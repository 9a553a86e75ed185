#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

// Just enough netlink to set up a sandbox's network. Distributions ship no static libnftnl.
namespace berth::guest::netlink {

std::string raw(const auto& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string attribute(int type, std::string_view bytes);
std::string nested(int type, std::string_view attributes);
std::string text(int type, std::string_view value);
std::string big_endian(int type, std::uint32_t value);

// Messages that go to the kernel together.
class Batch {
 public:
  // The kernel confirms it, and it makes what it describes.
  void add_new(int type, std::string_view body, int more_flags = 0);
  void add_mark(int type, std::string_view body);

  Result<> send(int socket, std::string_view purpose) const;

 private:
  void add(int type, int flags, std::string_view body);

  std::string bytes_;
  int confirmations_ = 0;
};

}  // namespace berth::guest::netlink
