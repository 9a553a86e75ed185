#pragma once

#include <memory>
#include <string_view>

#include "cli/broker.hpp"

// A copy is a Source poured into a Sink. A folder travels as a tar, and a version of a
// workspace as a stream of berth's own.
namespace berth::cli {

class Source {
 public:
  virtual ~Source() = default;

  // If this is known, exactly so many bytes come.
  [[nodiscard]] virtual http::BodyLength length() const { return std::nullopt; }

  // Valid until the next call. Empty only at the end of a source that was read whole.
  virtual Async<Result<std::string_view>> read() = 0;
};

// One that is destroyed before `finish` abandons the copy.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual Async<Result<>> write(std::string_view bytes) = 0;
  virtual Async<Result<>> finish() = 0;

  // What the broker said to an upload, once it is finished.
  [[nodiscard]] virtual json::Object reply() const { return {}; }
  [[nodiscard]] virtual bool is_terminal() const { return false; }
};

inline constexpr std::string_view file_type = "application/octet-stream";
inline constexpr std::string_view scan_type = "application/vnd.berth.scan";
inline constexpr std::string_view tar_type = "application/x-tar";

Async<Result<std::unique_ptr<Source>>> download(Broker& broker, std::string route);
Async<Result<std::unique_ptr<Sink>>> upload(Broker& broker, std::string route,
                                            std::string_view content_type, http::BodyLength length);

// `expected_size` is for the progress line, where the source does not know its length.
Async<Result<>> transfer(Source& source, Sink& sink, http::BodyLength expected_size = {});

}  // namespace berth::cli
