#pragma once

#include <functional>
#include <list>
#include <string>

#include "base/fd.hpp"
#include "guest/poll_set.hpp"
#include "wire/websocket.hpp"

namespace berth::guest {

// A WebSocket server, for a machine that is reached by its vendor's URL for a port. Anyone may find
// that, so a visitor costs next to nothing until it has shown the secret. The last to do so is
// relayed to a socket of its own.
class Door {
 public:
  struct Handlers {
    std::function<bool(std::string_view)> is_secret;
    std::function<void(UniqueFd)> on_open;
  };

  Door(UniqueFd listener, Handlers handlers);

  void watch(PollSet& set);

 private:
  struct Visitor {
    UniqueFd socket;
    std::string head;
  };

  void accept();
  void hear(Visitor& visitor);
  void read_outside();
  void read_inside();
  void close();

  UniqueFd listener_;
  Handlers handlers_;
  std::list<Visitor> visitors_;
  UniqueFd outside_;
  UniqueFd inside_;
  wire::WebSocketReader reader_;

  // Neither side is read while the other has bytes to take, which keeps these small.
  std::string for_outside_;
  std::string for_inside_;
  std::string scratch_;
};

}  // namespace berth::guest
