#pragma once

#include <memory>
#include <string>

#include "provider/docker/engine.hpp"
#include "provider/line_stream.hpp"

namespace berth::provider::docker {

// A connection to a guest over its container's stdin and stdout. It needs nothing but the engine's
// socket, and no process in the container, where the workload could kill it.
class Attachment final : public LineStream {
 public:
  // Succeeds for a container that is not running, too.
  static Async<Result<std::unique_ptr<Attachment>>> make(Engine& engine,
                                                         const std::string& container);

  using LineStream::LineStream;

 protected:
  void take(std::string_view bytes) override;

 private:
  Async<Result<std::string>> upgrade(const std::string& target);

  // The engine sends output in pieces, each after a header that gives its size.
  std::string piece_header_;
  std::size_t piece_left_ = 0;
};

}  // namespace berth::provider::docker
