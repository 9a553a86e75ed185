#pragma once

#include <memory>
#include <string>

#include "async/descriptor.hpp"
#include "provider/docker/engine.hpp"
#include "provider/provider.hpp"
#include "wire/line.hpp"

namespace berth::provider::docker {

// A connection to a guest over its container's stdin and stdout. It needs nothing but the engine's
// socket, and no process in the container, where the workload could kill it.
class Attachment final : public ByteStream {
 public:
  // Succeeds for a container that is not running, too.
  static Async<Result<std::unique_ptr<Attachment>>> make(Engine& engine,
                                                         const std::string& container);

  explicit Attachment(UniqueFd socket);

  // Opens a connection on the line, and waits for the guest to answer.
  Async<Result<>> open();

  Async<Result<std::size_t>> read_some(std::span<char> buffer) override;
  Async<Result<>> write(std::string_view first, std::string_view second) override;
  void close() override { socket_.close(); }

 private:
  Async<Result<std::string>> upgrade(const std::string& target);
  Async<Result<wire::LineReader::Event>> next_event();
  void take_output(std::string_view bytes);

  async::Descriptor socket_;
  std::string id_;
  wire::LineReader reader_{id_};
  std::string_view unread_;  // Of the reader's last packet.
  std::string received_;
  std::string sending_;

  // The engine sends output in pieces, each after a header that gives its size.
  std::string piece_header_;
  std::size_t piece_left_ = 0;
};

}  // namespace berth::provider::docker
