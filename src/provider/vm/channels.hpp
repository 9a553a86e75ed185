#pragma once

#include <string>
#include <string_view>

#include "async/descriptor.hpp"
#include "init/protocol.hpp"
#include "json/json.hpp"

// The two ways to steer a VM. Neither QEMU nor init is trusted to answer, or to be brief.
namespace berth::provider::vm {

// A socket that carries lines.
class Channel {
 public:
  // `peer` names the other end in errors.
  Channel(UniqueFd socket, std::string_view peer) : socket_(std::move(socket)), peer_(peer) {}

  // Sends `message`, with the descriptor if there is one, and gives `take` each line until it has
  // had the answer.
  Async<Result<>> ask(std::string_view message, int fd, Seconds patience,
                      const std::function<bool(std::string_view)>& take);

 private:
  async::Descriptor socket_;
  std::string_view peer_;
  std::string received_;
};

// QEMU's own, in QMP.
class Monitor {
 public:
  explicit Monitor(UniqueFd socket) : channel_(std::move(socket), "QEMU") {}

  // A result that is not an object is an empty one.
  Async<Result<json::Object>> execute(std::string_view command, json::Object arguments = {},
                                      int fd = -1);

  // Asks until the reply's `status` is another than those, and returns it.
  Async<Result<std::string>> await_status(std::string_view query,
                                          std::vector<std::string_view> passing);

 private:
  Async<Result<json::Object>> send(std::string_view command, json::Object arguments, int fd);

  Channel channel_;
  bool has_greeted_ = false;
};

// Fills in the order's id, time and entropy.
Async<Result<>> give_order(UniqueFd socket, init::Order order, Seconds patience);

}  // namespace berth::provider::vm
