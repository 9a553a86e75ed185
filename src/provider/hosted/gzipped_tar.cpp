#include "provider/hosted/gzipped_tar.hpp"

#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include "base/units.hpp"

namespace berth::provider::hosted {

Result<std::string> gzipped_tar(const std::string& name, std::string_view content) {
  std::string packed(content.size() + (content.size() / 100) + (16 * kib), '\0');
  std::size_t size = 0;
  const std::unique_ptr<::archive_entry, decltype(&::archive_entry_free)> entry(
      ::archive_entry_new(), &::archive_entry_free);
  ::archive_entry_set_pathname(entry.get(), name.c_str());
  ::archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  ::archive_entry_set_size(entry.get(), std::ssize(content));

  const std::unique_ptr<struct ::archive, decltype(&::archive_write_free)> tar(
      ::archive_write_new(), &::archive_write_free);
  if (::archive_write_set_format_ustar(tar.get()) != ARCHIVE_OK ||
      ::archive_write_add_filter_gzip(tar.get()) != ARCHIVE_OK ||
      ::archive_write_open_memory(tar.get(), packed.data(), packed.size(), &size) != ARCHIVE_OK ||
      ::archive_write_header(tar.get(), entry.get()) != ARCHIVE_OK ||
      ::archive_write_data(tar.get(), content.data(), content.size()) != std::ssize(content) ||
      ::archive_write_close(tar.get()) != ARCHIVE_OK) {
    return fail(Errc::internal, "cannot pack {}", name);
  }
  packed.resize(size);
  return packed;
}

}  // namespace berth::provider::hosted
