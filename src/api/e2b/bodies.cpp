#include "api/e2b/bodies.hpp"

#include <zlib.h>

#include "base/text.hpp"

namespace berth::api::e2b {
namespace {

constexpr std::size_t max_head_bytes = 16 * kib;

// Of `; name="value"` and the like, with the three escapes that browsers write.
std::string parameter_of(std::string_view header, std::string_view wanted) {
  while (header.contains(';')) {
    header = header.substr(header.find(';') + 1);
    const std::string_view name = header.substr(0, header.find('='));
    header.remove_prefix(std::min(header.size(), name.size() + 1));
    std::string value(trim(header.substr(0, header.find(';'))));
    if (header.starts_with('"')) {
      value.clear();
      for (header.remove_prefix(1); !header.empty() && header[0] != '"';) {
        std::pair<std::string_view, char> escape{header.substr(0, 1), header[0]};
        for (const auto& known :
             std::initializer_list<decltype(escape)>{{"%22", '"'}, {"%0A", '\n'}, {"%0D", '\r'}}) {
          if (header.starts_with(known.first)) escape = known;
        }
        value += escape.second;
        header.remove_prefix(escape.first.size());
      }
    }
    if (equal_ignoring_case(trim(name), wanted)) return value;
  }
  return "";
}

}  // namespace

Result<Multipart> Multipart::open(std::string_view content_type, Source body) {
  const std::string boundary = parameter_of(content_type, "boundary");
  if (boundary.empty()) return fail(Errc::invalid_request, "the Content-Type names no boundary");
  return Multipart("\r\n--" + boundary, std::move(body));
}

Async<Result<>> Multipart::read_more() {
  const std::string piece = CO_TRY(co_await body_());
  if (piece.empty())
    co_return fail(Errc::invalid_request, "the form ends before its last boundary");
  buffer_ += piece;
  co_return Result<>{};
}

Async<Result<std::string>> Multipart::read_some() {
  for (;;) {
    const std::size_t end = buffer_.find(delimiter_);
    // The end of the buffer may be the start of a delimiter.
    const std::size_t size = end != std::string::npos
                                 ? end
                                 : buffer_.size() - std::min(buffer_.size(), delimiter_.size());
    if (size > 0 || end == 0) {
      std::string piece = std::exchange(buffer_, buffer_.substr(size));
      piece.resize(size);
      co_return piece;
    }
    CO_TRY(co_await read_more());
  }
}

Async<Result<std::optional<Multipart::Part>>> Multipart::next_part() {
  while (!CO_TRY(co_await read_some()).empty()) {
  }
  const std::size_t start = delimiter_.size();
  while (buffer_.size() < start + 2) CO_TRY(co_await read_more());
  if (buffer_.compare(start, 2, "--") == 0) {
    while (!CO_TRY(co_await body_()).empty()) {
    }
    co_return std::nullopt;
  }
  std::size_t end = 0;
  while ((end = buffer_.find("\r\n\r\n", start)) > max_head_bytes) {
    if (buffer_.size() > max_head_bytes)
      co_return fail(Errc::too_large, "a part's headers may be {} at most",
                     human_size(max_head_bytes));
    CO_TRY(co_await read_more());
  }
  Part part;
  for (const auto line : split(std::string_view(buffer_).substr(start, end - start), '\n')) {
    if (equal_ignoring_case(line.substr(0, line.find(':')), "Content-Disposition"))
      part = {parameter_of(line, "name"), parameter_of(line, "filename")};
  }
  buffer_.erase(0, end + 4);
  co_return part;
}

struct Gunzip::State {
  z_stream stream{};
  std::string input;
  bool has_more_output = false;
  bool is_whole = false;
  bool has_ended = false;
};

Gunzip::Gunzip() : state_(std::make_unique<State>()) {
  constexpr int with_gzip_header = 16;
  inflateInit2(&state_->stream, MAX_WBITS + with_gzip_header);
}

Gunzip::~Gunzip() {
  ::inflateEnd(&state_->stream);
}

void Gunzip::feed(std::string piece) {
  state_->has_ended = piece.empty();
  state_->input = std::move(piece);
  state_->stream.next_in = reinterpret_cast<Bytef*>(state_->input.data());
  state_->stream.avail_in = static_cast<uInt>(state_->input.size());
}

bool Gunzip::is_hungry() const {
  return state_->stream.avail_in == 0 && !state_->has_more_output && !state_->has_ended;
}

Result<std::string> Gunzip::take() {
  z_stream& stream = state_->stream;
  std::string output;
  while (output.empty() && (stream.avail_in > 0 || state_->has_more_output)) {
    if (state_->is_whole) ::inflateReset(&stream);  // Another member follows.
    resize_unfilled(output, 512 * kib);
    stream.next_out = reinterpret_cast<Bytef*>(output.data());
    stream.avail_out = static_cast<uInt>(output.size());
    const int outcome = ::inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR)
      return fail(Errc::invalid_request, "the upload is not gzip, or is damaged");
    state_->is_whole = outcome == Z_STREAM_END;
    state_->has_more_output = stream.avail_out == 0 && !state_->is_whole;
    output.resize(output.size() - stream.avail_out);
  }
  if (state_->has_ended && !state_->is_whole)
    return fail(Errc::invalid_request, "the upload ends in the middle of its gzip");
  return output;
}

}  // namespace berth::api::e2b
