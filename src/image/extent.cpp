#include "image/extent.hpp"

#include <unistd.h>

#include <algorithm>
#include <new>
#include <optional>

#include <archive.h>
#include <archive_entry.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace berth::image {
namespace {

constexpr std::size_t block_size = 256 * kib;
constexpr std::size_t header_block_size = 16 * kib;  // Listing skips most of what follows a header.

std::string text_of(const char* text) {
  return text != nullptr ? text : "";
}

// Reads an extent from front to back.
class Cursor {
 public:
  Cursor(Extent extent, std::size_t block) : rest_(extent) { resize_unfilled(buffer_, block); }

  // Empty at the end.
  Result<std::string_view> next() {
    const std::size_t wanted = std::min<std::uint64_t>(buffer_.size(), rest_.size);
    const auto offset = static_cast<off_t>(rest_.offset);
    const ssize_t count =
        TRY(check(TEMP_FAILURE_RETRY(::pread(rest_.file, buffer_.data(), wanted, offset)),
                  "read the archive"));
    if (count == 0 && wanted > 0) return fail(Errc::conflict, "the archive shrank as it was read");
    skip(count);
    return std::string_view(buffer_.data(), count);
  }

  std::uint64_t skip(std::uint64_t wanted) {
    const std::uint64_t count = std::min(wanted, rest_.size);
    rest_.offset += count;
    rest_.size -= count;
    return count;
  }

  [[nodiscard]] bool at_end() const { return rest_.size == 0; }

 private:
  Extent rest_;
  std::string buffer_;
};

// A libarchive reader that is fed from an extent.
class Decoder {
 public:
  Decoder(Extent extent, std::size_t block) : cursor_(extent, block) {
    if (handle_ == nullptr) throw std::bad_alloc();
  }
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() { ::archive_read_free(handle_); }

  Result<> open_compressed() {
    for (const auto enable :
         {::archive_read_support_filter_gzip, ::archive_read_support_filter_zstd,
          ::archive_read_support_filter_xz, ::archive_read_support_filter_bzip2,
          ::archive_read_support_format_empty, ::archive_read_support_format_raw}) {
      // Anything less than OK means that it would run an outside program.
      if (enable(handle_) != ARCHIVE_OK) {
        return fail(Errc::unsupported, "libarchive was built without gzip, zstd, xz or bzip2");
      }
    }
    if (!open()) return failure();
    return {};
  }

  Result<> open_tar() {
    if (::archive_read_support_format_tar(handle_) == ARCHIVE_OK && open()) return {};
    if (read_error_) return failure();
    return fail(Errc::invalid_request,
                "the file is not a tar archive; give a tar of a root file system or of an OCI "
                "layout, or the output of `docker save`");
  }

  // Null at the end.
  Result<archive_entry*> next_header() {
    archive_entry* header = nullptr;
    const int status = ::archive_read_next_header(handle_, &header);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return failure();
    return header;
  }

  // Nothing at the end.
  Result<std::optional<std::string_view>> next_block() {
    const void* data = nullptr;
    std::size_t size = 0;
    la_int64_t offset = 0;
    const int status = ::archive_read_data_block(handle_, &data, &size, &offset);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK) return failure();
    return std::string_view(static_cast<const char*>(data), size);
  }

  [[nodiscard]] bool decompresses() const {
    return ::archive_filter_code(handle_, 0) != ARCHIVE_FILTER_NONE;
  }
  [[nodiscard]] std::uint64_t position() const { return ::archive_filter_bytes(handle_, 0); }
  [[nodiscard]] std::uint64_t header_position() const {
    return ::archive_read_header_position(handle_);
  }

 private:
  bool open() {
    return ::archive_read_open2(handle_, this, nullptr, on_read, on_skip, nullptr) == ARCHIVE_OK;
  }

  static la_ssize_t on_read(archive* /*handle*/, void* self, const void** data) {
    auto& decoder = *static_cast<Decoder*>(self);
    const auto block = decoder.cursor_.next();
    if (!block) {
      decoder.read_error_ = block.error();
      return -1;
    }
    *data = block->data();
    return std::ssize(*block);
  }

  static la_int64_t on_skip(archive* /*handle*/, void* self, la_int64_t wanted) {
    return static_cast<la_int64_t>(static_cast<Decoder*>(self)->cursor_.skip(wanted));
  }

  [[nodiscard]] Failure failure() const {
    if (read_error_) return Failure(*read_error_);
    return fail(Errc::invalid_request, "the archive is damaged or cut short ({}); make it again",
                printable(text_of(::archive_error_string(handle_))));
  }

  Cursor cursor_;
  archive* handle_ = ::archive_read_new();
  std::optional<Error> read_error_;
};

Member member_of(archive_entry* header, Extent content) {
  using enum Member::Kind;
  auto name = text_of(::archive_entry_pathname(header));
  if (const char* target = ::archive_entry_hardlink(header)) return {hard_link, name, target, {}};
  if (const char* target = ::archive_entry_symlink(header)) return {symlink, name, target, {}};
  return {::archive_entry_filetype(header) == AE_IFREG ? file : other, name, "", content};
}

}  // namespace

Result<> read_raw(Extent extent, const Sink& sink) {
  Cursor cursor(extent, block_size);
  while (!cursor.at_end()) TRY(sink(TRY(cursor.next())));
  return {};
}

Result<bool> is_compressed(Extent extent) {
  Decoder decoder(extent, header_block_size);
  TRY(decoder.open_compressed());
  return decoder.decompresses();
}

Result<> read_decompressed(Extent extent, std::uint64_t limit, const Sink& sink) {
  Decoder decoder(extent, block_size);
  TRY(decoder.open_compressed());
  if (TRY(decoder.next_header()) == nullptr) return {};
  while (const auto block = TRY(decoder.next_block())) {
    if (block->size() > limit) {
      return fail(Errc::too_large, "the image is too large once decompressed, past {} GiB",
                  max_decompressed_size / gib);
    }
    limit -= block->size();
    TRY(sink(*block));
  }
  return {};
}

Result<> for_each_member(Extent tar, const std::function<Result<>(Member)>& visit) {
  Decoder decoder(tar, header_block_size);
  TRY(decoder.open_tar());
  while (archive_entry* header = TRY(decoder.next_header())) {
    const std::uint64_t size = ::archive_entry_size(header);
    TRY(visit(member_of(header, {tar.file, tar.offset + decoder.position(), size})));
  }
  // libarchive reports the same end with a marker and without. Only a marker takes up bytes.
  if (decoder.position() == decoder.header_position()) {
    return fail(Errc::invalid_request, "the archive is cut short (it has no end); make it again");
  }
  return {};
}

}  // namespace berth::image
