#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace berth::tree {

// The SHA-256 of an object's bytes, which is its name.
struct Digest {
  std::array<unsigned char, 32> bytes{};

  bool operator==(const Digest&) const = default;

  [[nodiscard]] std::string_view raw() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  [[nodiscard]] std::string hex() const;
  static std::optional<Digest> from_hex(std::string_view text);
};

Digest digest_of(std::string_view bytes);

// The same for bytes that come in pieces.
class Digester {
 public:
  Digester();

  void add(std::string_view bytes);
  Digest finish();  // Call once.

 private:
  alignas(std::uint64_t) std::array<std::byte, 112> state_{};
};

// Keyed anew in each process, since a sandbox can search for contents whose digests begin alike.
std::size_t hash_value(const Digest& digest);

}  // namespace berth::tree
