#include "tree/records.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"
#include "tree/bytes.hpp"
#include "tree/folder.hpp"

namespace berth::tree {
namespace {

constexpr std::size_t piece_size = 256 * kib;
constexpr std::size_t header_size = 5;

// The whole of the `begin` record, whose last byte is the stream's format version.
constexpr std::string_view opening("\x01\x0b\0\0\0berth-tree\x01", 16);

}  // namespace

Source source_of(int fd) {
  return [fd]() -> Result<std::string> {
    std::string piece;
    resize_unfilled(piece, piece_size);
    piece.resize(TRY(read_some(fd, piece)));
    return piece;
  };
}

Sink sink_of(int fd) {
  return [fd](std::string_view bytes) { return write_all(fd, bytes); };
}

Failure malformed_stream() {
  return fail(Errc::protocol_error, "the stream of files is malformed");
}

std::string failure_record(const Error& error) {
  std::string record;
  append(record, RecordType::failure);
  append_text<std::uint32_t>(record, error.message);
  return record;
}

RecordWriter::RecordWriter(Sink sink) : sink_(std::move(sink)), buffer_(opening) {}

Result<> RecordWriter::write(RecordType type, std::string_view payload) {
  append(buffer_, type);
  append_text<std::uint32_t>(buffer_, payload);
  return buffer_.size() >= piece_size ? flush() : Result<>{};
}

Result<> RecordWriter::flush() {
  if (!buffer_.empty()) TRY(sink_(buffer_));
  buffer_.clear();
  return {};
}

Result<std::string_view> RecordReader::take(std::size_t count) {
  joined_.clear();
  for (;;) {
    const auto part = std::string_view(piece_).substr(used_, count - joined_.size());
    used_ += part.size();
    if (part.size() == count) return part;
    joined_ += part;
    if (joined_.size() == count) return joined_;
    piece_ = TRY(source_());
    used_ = 0;
    if (piece_.empty()) return fail(Errc::protocol_error, "the stream of files was cut short");
  }
}

Result<Record> RecordReader::next() {
  if (!std::exchange(has_begun_, true) && TRY(take(opening.size())) != opening) {
    return fail(Errc::protocol_error, "the input is not a stream of files in berth's format 1");
  }
  ByteReader header(TRY(take(header_size)));
  const auto type = header.read<RecordType>();
  const auto size = header.read<std::uint32_t>();
  if (size > (type == RecordType::structure ? max_object_size : max_chunk_size)) {
    return malformed_stream();
  }
  const std::string_view payload = TRY(take(size));
  if (type != RecordType::failure) return Record{type, payload};
  return fail(Errc::unavailable, "{}", printable(payload.substr(0, 4 * kib)));
}

Result<std::string_view> RecordReader::next(RecordType type) {
  const Record record = TRY(next());
  if (record.type != type) return malformed_stream();
  return record.payload;
}

Result<> RecordReader::finish() {
  if (used_ < piece_.size() || !TRY(source_()).empty()) return malformed_stream();
  return {};
}

}  // namespace berth::tree
