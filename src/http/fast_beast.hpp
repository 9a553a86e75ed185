#pragma once

// Beast's WebSocket, with two changes that make bulk data much cheaper. Include
// this in place of Beast's own header.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

// Beast sends through asio::async_write, which hands the kernel 64 KiB at a time. This overload,
// declared ahead of Beast's calls, hands it a whole frame.
namespace boost::asio {

template <typename Buffers, typename Handler>
auto async_write(ip::tcp::socket& socket, const Buffers& buffers, Handler&& handler) {
  const auto all_at_once = [](const system::error_code& error, std::size_t /*sent*/) {
    return error ? 0 : SIZE_MAX;
  };
  return async_write(socket, buffers, all_at_once, std::forward<Handler>(handler));
}

}  // namespace boost::asio

// Beast masks a byte at a time. Its definitions are left out by their include guard; should that
// ever change, these collide with them and the build fails.
#define BOOST_BEAST_WEBSOCKET_DETAIL_MASK_IPP
#include <boost/beast/websocket/stream.hpp>

namespace boost::beast::websocket::detail {

inline void prepare_key(prepared_key& prepared, std::uint32_t key) {
  std::memcpy(prepared.data(), &key, sizeof key);
}

// Leaves `key` turned to where the next byte needs it.
inline void mask_inplace(const net::mutable_buffer& buffer, prepared_key& key) {
  auto* const bytes = static_cast<unsigned char*>(buffer.data());
  const std::size_t size = buffer.size();
  using Block [[gnu::vector_size(64)]] = std::uint32_t;
  const Block mask = Block{} + std::bit_cast<std::uint32_t>(key);
  std::size_t index = 0;
  for (Block block{}; index + sizeof block <= size; index += sizeof block) {
    std::memcpy(&block, bytes + index, sizeof block);
    block ^= mask;
    std::memcpy(bytes + index, &block, sizeof block);
  }
  for (; index < size; ++index) bytes[index] ^= key[index % key.size()];
  std::ranges::rotate(key, key.begin() + (size % key.size()));
}

}  // namespace boost::beast::websocket::detail
