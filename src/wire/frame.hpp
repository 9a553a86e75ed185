#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/units.hpp"

namespace berth::wire {

// The numbers are part of the protocol: add only at the end.
enum class Type : std::uint8_t {
  reply,
  failure,  // A reply whose message is an Error.
  hello,
  start_command,
  start_file_job,
  read,
  write,
  signal,
  resize,
  kill,
  release,
  inspect,
  list,
  start_tree_job,
  heartbeat,
  measure,
  open_gateway,
  accept,
  answer,
  dial,
  receive,
  send,
  hang_up,
};

// Rises with each request of a session. A reply carries its request's.
using RequestId = std::uint64_t;

// On the wire: u8 type, u64 request, u32 message length, u32 data length, the message, the data.
struct Frame {
  Type type = Type::reply;
  RequestId request = 0;
  std::string message;  // An encoded struct.
  std::string data;     // Bulk bytes, kept outside the message so that they need not be copied.
};

inline constexpr std::size_t frame_header_size = 17;
inline constexpr std::size_t max_data = 512 * kib;
inline constexpr std::size_t max_request_message = 8 * mib;
inline constexpr std::size_t max_reply_message = mib;

// All of a frame but its data.
std::string frame_head(Type type, RequestId request, std::string_view message,
                       std::size_t data_size);

// Cuts a byte stream into frames. Read into `space`, `commit`, then call `next` until it has none.
class FrameReader {
 public:
  explicit FrameReader(std::size_t max_message) : max_message_(max_message) {}

  void set_max_message(std::size_t size) { max_message_ = size; }

  std::span<char> space();
  void commit(std::size_t count);

  // After an error the stream cannot be read further.
  Result<std::optional<Frame>> next();

  // How much of the current frame's data has yet to arrive; 0 unless all before that has.
  [[nodiscard]] std::size_t missing_data() const;

  // Gives up that frame as it is. The caller takes the missing bytes off the stream itself.
  Frame take_unfinished();

 private:
  Result<> begin_frame();
  std::span<char> unfilled();

  std::size_t max_message_;

  // Small frames arrive here, several to a read. The rest of a large one goes straight to its
  // place.
  std::array<char, 2 * kib> staging_{};
  std::size_t staged_begin_ = 0;
  std::size_t staged_end_ = 0;

  bool in_frame_ = false;
  Frame frame_;
  std::size_t filled_ = 0;  // Of the frame's message and data together.
};

}  // namespace berth::wire
