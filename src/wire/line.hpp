#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.hpp"

// Connections, one after another, over a line that never closes, such as a container's stdin and
// stdout. A line keeps what a dead connection left on it, and may even deliver that in the midst of
// the next one's bytes. So each packet begins and ends with its connection's id, and anything else
// ends the connection, which the protocol above survives.
//
//   opening   a mark, the id
//   packet    the id, u32 size, that many bytes, the id. An empty one closes the connection
namespace berth::wire {

inline constexpr std::size_t line_id_size = 16;
inline constexpr std::size_t max_line_packet = 64 * kib;

// Enough to fill up any packet that was cut short, in which an opening would go unseen.
std::string line_padding();

std::string line_opening(std::string_view id);
std::string line_closing(std::string_view id);
void append_line_packets(std::string& line, std::string_view id, std::string_view bytes);

class LineReader {
 public:
  struct Event {
    enum class Kind : std::uint8_t { opened, data, closed };

    Kind kind;
    std::string_view bytes;  // The id, or the data. Valid until the next `add`.
  };

  // With an id, only that connection is opened.
  explicit LineReader(std::string_view only_id = "");

  void add(std::string_view bytes);
  std::optional<Event> next();

 private:
  std::optional<Event> find_opening();
  std::optional<Event> take_packet();
  Event close();

  std::string sought_;
  std::string id_;  // Empty between connections.
  std::string buffer_;
  std::size_t taken_ = 0;
};

}  // namespace berth::wire
