#include "provider/vm/disks.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/defer.hpp"
#include "base/files.hpp"

namespace berth::provider::vm {
namespace {

using async::Lane;

// The file is sparse and nothing is added later, so room to spare costs nothing.
constexpr off_t disk_size = 128 * gib;
constexpr const char* features =
    "none,extent,huge_file,large_file,flex_bg,uninit_bg,dir_nlink,dir_index,extra_isize,ext_attr,"
    "filetype,sparse_super,sparse_super2";

}  // namespace

Async<Result<>> ImageDisks::convert(const std::string& image, const std::string& id) {
  CO_TRY(make_directories(AT_FDCWD, folder_.path(), 0700));
  const auto file = CO_TRY(folder_.create(image + ".part"));
  CO_TRY(check(::ftruncate(file.get(), disk_size), "size the image's disk"));
  ::fchmod(file.get(), 0666);  // mke2fs opens it again, as another user.
  const std::vector<std::string> argv{
      "mke2fs",  "-q",       "-F",
      "-O",      features,   "-m",
      "0",       "-b",       "4096",
      "-I",      "256",      "-N",
      "8000000", "-E",       "lazy_itable_init,num_backup_sb=0,root_owner=0:0",
      "-d",      "/files/0", "/proc/self/fd/3"};
  CO_TRY(co_await hypervisor_.run_on_image(id, argv, image, file.get()));
  ::fchmod(file.get(), 0400);
  co_return co_await async::offload(Lane::blocking,
                                    [&] { return folder_.publish(image + ".part", image); });
}

Async<Result<std::string>> ImageDisks::get(const std::string& image, const std::string& id) {
  co_await one_ended_.until([&] { return !converting_.contains(image); });
  if (folder_.has(image)) co_return folder_.path_of(image);
  converting_.insert(image);
  const Defer end([&] {
    converting_.erase(image);
    one_ended_.notify();
  });
  const Result<> made = co_await convert(image, id);
  if (made) co_return folder_.path_of(image);
  ignore(co_await forget(image));
  co_return fail(made.error().code, "cannot make a disk of the image: {}", made.error().message);
}

Async<Result<>> ImageDisks::forget(const std::string& image) {
  co_return co_await async::offload(Lane::blocking, [&]() -> Result<> {
    TRY(folder_.erase(image + ".part"));
    return folder_.erase(image);
  });
}

}  // namespace berth::provider::vm
