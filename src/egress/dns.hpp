#pragma once

#include <span>

#include "egress/address.hpp"

// As much of RFC 1035 as it takes to answer a stub resolver.
namespace berth::egress::dns {

enum class Code : std::uint8_t { ok = 0, no_such_name = 3 };

struct Query {
  std::string header_and_question;  // As it was sent.
  std::string name;                 // Empty if it is not a host's name.
  bool wants_ipv4 = false;
};

// Nothing unless it is a plain query with one question. Safe on any input.
std::optional<Query> parse(std::string_view packet);

// Has the first few IPv4 addresses, if those were wanted.
std::string answer(const Query& query, Code code, std::span<const Address> addresses = {});

}  // namespace berth::egress::dns
