#include "base/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

struct Address {
  sockaddr_un name{.sun_family = AF_UNIX};
  UniqueFd folder;  // Keeps a shortened name valid.

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

Result<Address> address_of(const std::string& path) {
  Address address;
  std::string name = path;
  if (name.size() >= sizeof address.name.sun_path) {
    const auto parts = split_path(path);
    address.folder = TRY(open_at(AT_FDCWD, parts.parent, O_PATH | O_DIRECTORY));
    name = path_of(address.folder.get()) + "/" + parts.name;
  }
  if (name.size() >= sizeof address.name.sun_path) {
    return fail_system(ENAMETOOLONG, "use the socket " + quote(path));
  }
  name.copy(address.name.sun_path, name.size());
  return address;
}

Result<UniqueFd> make_stream_socket() {
  return own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket");
}

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(max_packet_fds * sizeof(int))> bytes{};
};

// 0 once the peer has gone, and negative if there is none yet. A peer that leaves input unread
// causes ECONNRESET: on Linux once, before its last packets, and on gVisor for ever, after them.
ssize_t next_packet_size(int socket) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC));
    if (size >= 0 || errno != ECONNRESET) return size;
  }
  return 0;
}

}  // namespace

Result<UniqueFd> listen_unix(const std::string& path) {
  const auto address = TRY(address_of(path));
  auto socket = TRY(make_stream_socket());
  ::unlink(path.c_str());
  if (::bind(socket.get(), address.get(), sizeof address.name) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail_errno("listen on {}", quote(path));
  }
  return socket;
}

Result<UniqueFd> connect_unix(const std::string& path) {
  const auto address = TRY(address_of(path));
  auto socket = TRY(make_stream_socket());
  if (::connect(socket.get(), address.get(), sizeof address.name) != 0) {
    return fail_errno("connect to {}", quote(path));
  }
  return socket;
}

void widen_send_buffer(int socket) {
  const int size = mib;
  ::setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

Result<std::pair<UniqueFd, UniqueFd>> make_packet_pair() {
  std::array<int, 2> ends{};
  TRY(check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
            "make a socket pair"));
  return std::pair(UniqueFd(ends[0]), UniqueFd(ends[1]));
}

Result<> send_packet(int socket, std::string_view bytes, std::span<const int> fds) {
  if (fds.size() > max_packet_fds) return fail_system(E2BIG, "pass so many descriptors");
  iovec content{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  ControlBuffer control;
  if (!fds.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(fds.size_bytes());
    auto* header = static_cast<cmsghdr*>(message.msg_control);
    header->cmsg_len = CMSG_LEN(fds.size_bytes());
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), fds.data(), fds.size_bytes());
  }
  TRY(check(TEMP_FAILURE_RETRY(::sendmsg(socket, &message, MSG_NOSIGNAL)), "send a message"));
  return {};
}

Result<Packet> receive_packet(int socket) {
  const ssize_t size = next_packet_size(socket);
  if (size < 0) return fail_errno("receive a message");
  if (size == 0) return fail(Errc::disconnected, "the other process has gone");

  Packet packet{.bytes = std::string(size, '\0')};
  iovec content{packet.bytes.data(), packet.bytes.size()};
  ControlBuffer control;
  msghdr message{.msg_iov = &content,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = control.bytes.size()};
  TRY(check(::recvmsg(socket, &message, MSG_CMSG_CLOEXEC), "receive a message"));
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message); header && header->cmsg_type == SCM_RIGHTS) {
    std::vector<int> fds((header->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(fds.data(), CMSG_DATA(header), fds.size() * sizeof(int));
    for (const int fd : fds) packet.fds.emplace_back(fd);
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0) return fail_system(EMFILE, "receive descriptors");
  return packet;
}

}  // namespace berth
