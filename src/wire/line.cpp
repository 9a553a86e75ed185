#include "wire/line.hpp"

#include <algorithm>
#include <cstring>

namespace berth::wire {
namespace {

using PacketSize = std::uint32_t;

constexpr std::string_view mark = "\nberth-line-1 ";
constexpr std::size_t head_size = line_id_size + sizeof(PacketSize);

void append_packet(std::string& line, std::string_view id, std::string_view bytes) {
  const auto size = static_cast<PacketSize>(bytes.size());
  line.append(id).append(reinterpret_cast<const char*>(&size), sizeof size);
  line.append(bytes).append(id);
}

}  // namespace

std::string line_padding() {
  std::string padding(head_size + max_line_packet + line_id_size, '\0');
  return padding;
}

std::string line_opening(std::string_view id) {
  return std::string(mark).append(id);
}

std::string line_closing(std::string_view id) {
  std::string line;
  append_packet(line, id, "");
  return line;
}

void append_line_packets(std::string& line, std::string_view id, std::string_view bytes) {
  for (std::size_t start = 0; start < bytes.size(); start += max_line_packet) {
    append_packet(line, id, bytes.substr(start, max_line_packet));
  }
}

LineReader::LineReader(std::string_view only_id) : sought_(line_opening(only_id)) {}

void LineReader::add(std::string_view bytes) {
  buffer_.erase(0, taken_).append(bytes);
  taken_ = 0;
}

std::optional<LineReader::Event> LineReader::next() {
  return id_.empty() ? find_opening() : take_packet();
}

std::optional<LineReader::Event> LineReader::find_opening() {
  constexpr std::size_t opening_size = mark.size() + line_id_size;
  const std::size_t start = buffer_.find(sought_, taken_);
  if (start == std::string::npos || buffer_.size() - start < opening_size) {
    taken_ = std::max(taken_, buffer_.size() - std::min(buffer_.size(), opening_size));
    return std::nullopt;
  }
  id_ = buffer_.substr(start + mark.size(), line_id_size);
  taken_ = start + opening_size;
  return Event{Event::Kind::opened,
               std::string_view(buffer_).substr(taken_ - id_.size(), id_.size())};
}

std::optional<LineReader::Event> LineReader::take_packet() {
  const auto rest = std::string_view(buffer_).substr(taken_);
  if (!id_.starts_with(rest.substr(0, line_id_size))) return close();
  if (rest.size() < head_size) return std::nullopt;
  PacketSize size = 0;
  std::memcpy(&size, &rest[line_id_size], sizeof size);
  if (size == 0 || size > max_line_packet) return close();
  if (rest.size() < head_size + size + line_id_size) return std::nullopt;
  if (!rest.substr(head_size + size).starts_with(id_)) return close();
  taken_ += head_size + size + line_id_size;
  return Event{Event::Kind::data, rest.substr(head_size, size)};
}

// What is not a packet is left to be searched for an opening.
LineReader::Event LineReader::close() {
  id_.clear();
  return {Event::Kind::closed};
}

}  // namespace berth::wire
