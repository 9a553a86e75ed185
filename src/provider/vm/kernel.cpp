#include "provider/vm/kernel.hpp"

#include <sys/mman.h>

#include <cstdio>
#include <memory>

#include <archive.h>
#include <archive_entry.h>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "provider/vm/tools.hpp"

namespace berth::provider::vm {
namespace {

class Cpio {
 public:
  explicit Cpio(int file) {
    ::archive_write_set_format_cpio_newc(archive_.get());
    ::archive_write_open_fd(archive_.get(), file);
  }

  // A link's content is its target.
  Result<> add(const std::string& path, mode_t type, const std::string& content = "") {
    const std::unique_ptr<archive_entry, decltype(&::archive_entry_free)> entry(
        ::archive_entry_new(), ::archive_entry_free);
    ::archive_entry_set_pathname(entry.get(), path.c_str());
    ::archive_entry_set_mode(entry.get(), type | 0755);
    ::archive_entry_set_nlink(entry.get(), 1);
    if (type == AE_IFLNK) ::archive_entry_set_symlink(entry.get(), content.c_str());
    const std::size_t size = type == AE_IFREG ? content.size() : 0;
    ::archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    TRY(expect(::archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK));
    return expect(::archive_write_data(archive_.get(), content.data(), size) >= 0);
  }

  Result<> add_copy(const std::string& path, const std::string& source) {
    return add(path, AE_IFREG, TRY(read_file(AT_FDCWD, source, 256 * mib)));
  }

  Result<> finish() { return expect(::archive_write_close(archive_.get()) == ARCHIVE_OK); }

 private:
  Result<> expect(bool is_done) {
    if (is_done) return {};
    return fail(Errc::internal, "cannot write the VM's initramfs: {}",
                ::archive_error_string(archive_.get()));
  }

  std::unique_ptr<::archive, decltype(&::archive_write_free)> archive_{::archive_write_new(),
                                                                       ::archive_write_free};
};

}  // namespace

std::optional<std::string> Kernel::release() const {
  const auto text = read_file(AT_FDCWD, folder_ + "/release");
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

Async<Result<>> Kernel::prepare(const std::string& source) const {
  const std::string fresh = folder_ + ".new";
  const auto clear = [&] {
    return async::offload(async::Lane::blocking, [&] { return remove_tree(AT_FDCWD, fresh); });
  };
  CO_TRY(co_await clear());
  CO_TRY(make_directories(AT_FDCWD, fresh, 0700));
  const std::vector argv{CO_TRY(installed_program("libexec/berth/prepare-kernel")), fresh, source};
  const auto prepared = co_await run_tool(argv);
  const unsigned how = exists(AT_FDCWD, folder_) ? RENAME_EXCHANGE : 0;
  if (prepared)
    CO_TRY(check(::renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, folder_.c_str(), how),
                 "put the kernel in place"));
  ignore(co_await clear());
  if (!prepared)
    co_return fail(Errc::unavailable, "cannot get a kernel: {}", prepared.error().message);
  co_return Result<>{};
}

Result<UniqueFd> Kernel::make_initramfs() const {
  auto file = TRY(own(::memfd_create("initramfs", MFD_CLOEXEC), "make a memory file"));
  Cpio cpio(file.get());
  TRY(cpio.add_copy("init", TRY(installed_program("libexec/berth/berth-init"))));
  TRY(cpio.add_copy("berth-guest", TRY(installed_program("bin/berth-guest"))));
  TRY(cpio.add("sbin", AE_IFDIR));
  TRY(cpio.add("sbin/modprobe", AE_IFLNK, "/init"));
  TRY(cpio.add("boot", AE_IFDIR));
  for (const std::string& name :
       TRY(sorted_names(TRY(open_directory(AT_FDCWD, folder_ + "/boot")).get()))) {
    TRY(cpio.add_copy("boot/" + name, format("{}/boot/{}", folder_, name)));
  }
  TRY(cpio.finish());
  return file;
}

}  // namespace berth::provider::vm
