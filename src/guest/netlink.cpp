#include "guest/netlink.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

namespace berth::guest::netlink {

std::string attribute(int type, std::string_view bytes) {
  const nlattr header{static_cast<std::uint16_t>(sizeof(nlattr) + bytes.size()),
                      static_cast<std::uint16_t>(type)};
  std::string encoded = raw(header).append(bytes);
  encoded.resize(NLA_ALIGN(encoded.size()));
  return encoded;
}

std::string nested(int type, std::string_view attributes) {
  return attribute(type | NLA_F_NESTED, attributes);
}

std::string text(int type, std::string_view value) {
  return attribute(type, std::string(value) + '\0');
}

std::string big_endian(int type, std::uint32_t value) {
  return attribute(type, raw(htonl(value)));
}

void Batch::add(int type, int flags, std::string_view body) {
  bytes_ += raw(nlmsghdr{static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()),
                         static_cast<std::uint16_t>(type),
                         static_cast<std::uint16_t>(NLM_F_REQUEST | flags)});
  bytes_ += body;
}

void Batch::add_new(int type, std::string_view body, int more_flags) {
  add(type, NLM_F_CREATE | NLM_F_ACK | more_flags, body);
  ++confirmations_;
}

void Batch::add_mark(int type, std::string_view body) {
  add(type, 0, body);
}

// The kernel does the work, and queues its answers, before `send` returns.
Result<> Batch::send(int socket, std::string_view purpose) const {
  TRY(check(::send(socket, bytes_.data(), bytes_.size(), 0), "{}", purpose));
  struct {
    nlmsghdr header;
    nlmsgerr verdict;
  } answer{};
  int confirmed = 0;
  int error_number = 0;
  for (; ::recv(socket, &answer, sizeof answer, MSG_DONTWAIT) > 0; ++confirmed) {
    if (error_number == 0) error_number = -answer.verdict.error;
  }
  if (error_number == 0 && confirmed == confirmations_) return {};
  return fail_system(error_number != 0 ? error_number : EPROTO, purpose);
}

}  // namespace berth::guest::netlink
