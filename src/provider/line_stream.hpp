#pragma once

#include <string>

#include "async/descriptor.hpp"
#include "provider/provider.hpp"
#include "wire/line.hpp"

namespace berth::provider {

// A connection to a guest that has only a line, by a socket that leads to that line.
class LineStream : public ByteStream {
 public:
  explicit LineStream(UniqueFd socket);

  // Opens a connection on the line, and waits for the guest to answer.
  Async<Result<>> open(Seconds patience);

  Async<Result<std::size_t>> read_some(std::span<char> buffer) override;
  Async<Result<>> write(std::string_view first, std::string_view second) override;
  void close() override { socket_.close(); }

 protected:
  async::Descriptor& socket() { return socket_; }

  // Is given what arrives. One that overrides it passes on the part that is the line's.
  virtual void take(std::string_view bytes) { reader_.add(bytes); }

 private:
  Async<Result<wire::LineReader::Event>> next_event();

  async::Descriptor socket_;
  std::string id_;
  wire::LineReader reader_{id_};
  std::string_view unread_;  // Of the reader's last packet.
  std::string received_;
  std::string sending_;
};

}  // namespace berth::provider
