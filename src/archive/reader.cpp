#include "archive/reader.hpp"

#include <iconv.h>

#include <array>
#include <new>

#include <archive.h>
#include <archive_entry.h>

#include "base/fd.hpp"
#include "base/text.hpp"

// libarchive asks for a converter whenever it meets a pax header, and glibc looks for converters,
// which are shared libraries, under the current root: that may be the very image being unpacked.
// The linker sends the call here. Denied one, libarchive warns and keeps a name's bytes as they
// are.
extern "C" iconv_t __wrap_iconv_open(const char* /*to*/, const char* /*from*/) {  // NOLINT
  errno = EINVAL;
  return reinterpret_cast<iconv_t>(-1);  // NOLINT(performance-no-int-to-ptr)
}

namespace berth::archive {
namespace {

constexpr std::size_t magic_length = 4;

std::optional<std::string_view> compression_of(std::string_view magic) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> known{{
      {"\x1f\x8b", "gzip"},
      {"\x28\xb5\x2f\xfd", "zstd"},
      {"\xfd\x37zX", "xz"},
      {"BZh", "bzip2"},
      {"PK\x03\x04", "zip"},
  }};
  for (const auto& [prefix, name] : known) {
    if (magic.starts_with(prefix)) return name;
  }
  return std::nullopt;
}

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

Entry entry_of(archive_entry* header) {
  const char* original = ::archive_entry_hardlink(header);
  return {.kind = original != nullptr ? Kind::hard_link : kind_of(::archive_entry_mode(header)),
          .path = text_of(::archive_entry_pathname(header)),
          .target = text_of(original != nullptr ? original : ::archive_entry_symlink(header)),
          .mode = ::archive_entry_perm(header) & 07777,
          .uid = ::archive_entry_uid(header),
          .gid = ::archive_entry_gid(header),
          .modified = {::archive_entry_mtime(header), ::archive_entry_mtime_nsec(header)},
          .size = ::archive_entry_size(header)};
}

Failure cut_short() {
  return fail(Errc::invalid_request, "the tar stream was cut short; send all of it again");
}

}  // namespace

Reader::Reader(Input input, EndMarker end_marker)
    : read_([this, input = std::move(input)]() -> Result<std::size_t> {
        buffer_ = TRY(input());
        return buffer_.size();
      }),
      end_marker_(end_marker),
      handle_(::archive_read_new()) {
  if (handle_ == nullptr) throw std::bad_alloc();
}

Reader::Reader(int input, EndMarker end_marker) : Reader(Input(), end_marker) {
  resize_unfilled(buffer_, block_size);
  read_ = [this, input] { return read_some(input, buffer_); };
}

Reader::~Reader() {
  ::archive_read_free(handle_);
}

Result<std::optional<Entry>> Reader::next_entry() {
  if (!std::exchange(started_, true) && !start()) {
    if (input_error_) return failure();
    if (magic_.empty() && end_marker_ == EndMarker::optional) return std::nullopt;
    return not_a_tar();
  }
  archive_entry* header = nullptr;
  const int status = ::archive_read_next_header(handle_, &header);
  if (status == ARCHIVE_OK || status == ARCHIVE_WARN) return entry_of(header);
  if (status != ARCHIVE_EOF) return failure();
  TRY(finish());
  return std::nullopt;
}

Result<std::optional<Piece>> Reader::next_piece() {
  const void* data = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int status = ::archive_read_data_block(handle_, &data, &size, &offset);
  if (status == ARCHIVE_EOF) return std::nullopt;
  if (status != ARCHIVE_OK) return failure();
  return Piece{offset, {static_cast<const char*>(data), size}};
}

bool Reader::start() {
  const auto on_read = [](::archive* /*handle*/, void* self, const void** data) {
    return static_cast<Reader*>(self)->fill(data);
  };
  return ::archive_read_support_format_tar(handle_) == ARCHIVE_OK &&
         ::archive_read_open(handle_, this, nullptr, on_read, nullptr) == ARCHIVE_OK;
}

ssize_t Reader::fill(const void** data) {
  const auto count = read_();
  if (!count) {
    input_error_ = count.error();
    return -1;
  }
  input_ended_ = *count == 0;
  magic_.append(buffer_, 0, std::min(*count, magic_length - magic_.size()));
  *data = buffer_.data();
  return static_cast<ssize_t>(*count);
}

Result<> Reader::finish() {
  // libarchive reports the same end with a marker and without. Only a marker takes up bytes.
  const bool marked = ::archive_filter_bytes(handle_, 0) > ::archive_read_header_position(handle_);
  if (!marked && end_marker_ == EndMarker::required) return cut_short();

  // Writers pad the stream, and would get EPIPE if nobody read the padding.
  while (!input_ended_) input_ended_ = TRY(read_()) == 0;
  return {};
}

Failure Reader::not_a_tar() const {
  if (magic_.empty()) return fail(Errc::invalid_request, "the tar stream is empty");
  if (const auto compression = compression_of(magic_)) {
    return fail(Errc::invalid_request,
                "the archive is compressed with {}; send an uncompressed tar stream", *compression);
  }
  return fail(Errc::invalid_request, "the input is not a tar stream");
}

Failure Reader::failure() const {
  if (input_error_) return Failure(*input_error_);
  if (input_ended_) return cut_short();
  return fail(Errc::invalid_request, "the tar stream is damaged: {}",
              printable(text_of(::archive_error_string(handle_))));
}

}  // namespace berth::archive
