#include "egress/dns.hpp"

#include "fuzz.hpp"

namespace berth::fuzz {

std::vector<std::string> seeds() {
  using namespace std::string_literals;
  return {"\x12\x34\1\0\0\1\0\0\0\0\0\0\3www\7example\4test\0\0\1\0\1"s};
}

void feed(std::string_view input) {
  const auto query = egress::dns::parse(input);
  if (!query) return;
  require(input.starts_with(query->header_and_question) && query->name.size() <= 253);
  require(query->name.find_first_of(std::string_view("\0\r\n /:@", 7)) == std::string::npos);

  const std::vector addresses(100, egress::Address::parse("192.0.2.1").value());
  const std::string answer = egress::dns::answer(*query, egress::dns::Code::ok, addresses);
  require(answer.starts_with(input.substr(0, 2)) && answer.size() <= 512);
}

}  // namespace berth::fuzz
