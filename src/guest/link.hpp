#pragma once

#include <array>
#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "guest/poll_set.hpp"
#include "wire/codec.hpp"
#include "wire/messages.hpp"

namespace berth::guest {

// The guest's end of the connection to the broker. Whoever last presented the secret is the broker.
class Link {
 public:
  struct Handlers {
    std::function<void(const wire::Hello&)> on_connect;
    std::function<void(wire::Frame)> on_request;
  };

  Link(UniqueFd listener, std::string secret, Handlers handlers);

  void watch(PollSet& set);

  // With no broker connected a reply is dropped: the broker will ask again.
  template <typename Message>
  void reply(wire::RequestId request, const Message& message,
             std::array<std::string_view, 2> data = {}) {
    send(wire::Type::reply, request, wire::encode(message), data);
  }

  template <typename Message>
  void reply(wire::RequestId request, const Result<Message>& result) {
    result ? reply(request, *result) : refuse(request, result.error());
  }

  void refuse(wire::RequestId request, const Error& error);

  // Sends the replies of this turn together.
  void flush();

 private:
  struct Peer {
    UniqueFd socket;
    wire::FrameReader reader{kib};  // Enough for a Hello, which is all that a stranger may send.
  };

  static bool receive(Peer& peer);
  void accept();
  void greet(Peer& stranger);
  void dispatch();
  void send(wire::Type type, wire::RequestId request, std::string_view message,
            std::array<std::string_view, 2> data);

  UniqueFd listener_;
  std::string secret_;
  Handlers handlers_;
  std::list<Peer> strangers_;
  Peer broker_;
  std::string unsent_;
};

}  // namespace berth::guest
