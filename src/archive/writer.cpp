#include "archive/writer.hpp"

#include <memory>
#include <new>

#include <archive.h>
#include <archive_entry.h>

#include "base/fd.hpp"

namespace berth::archive {
namespace {

using Header = std::unique_ptr<archive_entry, decltype(&::archive_entry_free)>;

mode_t type_of(Kind kind) {
  switch (kind) {
    case Kind::file:
    case Kind::hard_link: return AE_IFREG;
    case Kind::folder: return AE_IFDIR;
    case Kind::symlink: return AE_IFLNK;
    case Kind::fifo: return AE_IFIFO;
    case Kind::other: break;
  }
  return AE_IFCHR;
}

Header header_of(const Entry& entry, Writer::Times times) {
  Header header(::archive_entry_new(), ::archive_entry_free);
  if (!header) throw std::bad_alloc();
  ::archive_entry_copy_pathname(header.get(), entry.path.c_str());
  ::archive_entry_set_mode(header.get(), type_of(entry.kind) | entry.mode);
  ::archive_entry_set_uid(header.get(), entry.uid);
  ::archive_entry_set_gid(header.get(), entry.gid);
  ::archive_entry_set_size(header.get(), entry.size);
  ::archive_entry_set_mtime(header.get(), entry.modified.tv_sec,
                            times == Writer::Times::exact ? entry.modified.tv_nsec : 0);
  for (const auto& [offset, size] : entry.data_ranges) {
    ::archive_entry_sparse_add_entry(header.get(), offset, size);
  }
  const char* target = entry.target.c_str();
  if (entry.kind == Kind::symlink) ::archive_entry_copy_symlink(header.get(), target);
  if (entry.kind == Kind::hard_link) ::archive_entry_copy_hardlink(header.get(), target);
  return header;
}

}  // namespace

Writer::Writer(int output)
    : Writer([output](std::string_view bytes) { return write_all(output, bytes); },
             Times::whole_seconds) {}

Writer::Writer(Output output, Times times)
    : output_(std::move(output)), times_(times), handle_(::archive_write_new()) {
  if (handle_ == nullptr) throw std::bad_alloc();
}

Writer::~Writer() {
  abandoned_ = true;
  ::archive_write_free(handle_);
}

Result<> Writer::start() {
  const auto on_write = [](::archive* /*handle*/, void* self, const void* data, std::size_t size) {
    return static_cast<Writer*>(self)->flush({static_cast<const char*>(data), size});
  };
  TRY(outcome(times_ == Times::exact ? ::archive_write_set_format_pax(handle_)
                                     : ::archive_write_set_format_pax_restricted(handle_)));
  TRY(outcome(::archive_write_set_bytes_per_block(handle_, block_size)));
  TRY(outcome(::archive_write_set_bytes_in_last_block(handle_, 1)));
  return outcome(::archive_write_open(handle_, this, nullptr, on_write, nullptr));
}

Result<> Writer::add_entry(const Entry& entry) {
  // The warning is that a name is not ASCII, and was written as it is, marked as binary.
  const int status = ::archive_write_header(handle_, header_of(entry, times_).get());
  return outcome(status == ARCHIVE_WARN ? ARCHIVE_OK : status);
}

Result<> Writer::add_content(std::string_view bytes) {
  return outcome(::archive_write_data(handle_, bytes.data(), bytes.size()));
}

Result<> Writer::finish() {
  return outcome(::archive_write_close(handle_));
}

ssize_t Writer::flush(std::string_view bytes) {
  if (abandoned_ || output_error_) return -1;
  const auto written = output_(bytes);
  if (written) return std::ssize(bytes);
  output_error_ = written.error();
  return -1;
}

Result<> Writer::outcome(long status) const {
  if (output_error_) return Failure(*output_error_);
  if (status >= ARCHIVE_OK) return {};
  const char* reason = ::archive_error_string(handle_);
  return fail(Errc::internal, "cannot write a tar stream: {}", reason != nullptr ? reason : "?");
}

}  // namespace berth::archive
