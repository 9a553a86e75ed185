#include "launcher/images.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "archive/tar.hpp"
#include "base/accounts.hpp"
#include "base/capabilities.hpp"
#include "base/files.hpp"
#include "launcher/root.hpp"
#include "wire/network.hpp"

namespace berth::launcher {
namespace {

// The new file belongs to whoever owns the root.
Result<> replace_file(int root, const std::string& path, std::string_view content) {
  struct stat owner{};
  ::fstat(root, &owner);
  TRY(remove_tree(root, path));
  TRY(write_file(root, path, content));
  ignore(::fchownat(root, path.c_str(), owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW));
  return {};
}

Result<> add_line(int root, const std::string& path, const std::string& line) {
  std::string content = read_file(root, path).value_or("");
  if (content.contains(format(":{}:", sandbox_uid))) return {};
  if (!content.empty() && !content.ends_with('\n')) content += '\n';
  return replace_file(root, path, content + line);
}

// The layers are someone else's bytes, so they are parsed with as little power as will do.
Result<> confine_to(int root, const SeccompFilter& seccomp) {
  TRY(check(::fchdir(root), "enter the image's folder"));
  TRY(check(::chroot("."), "confine the unpacking"));
  TRY(check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no-new-privileges"));
  TRY(seccomp.load());
  if (!set_capabilities(capability_set({CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID}))) {
    return fail_errno("drop capabilities");
  }
  return {};
}

}  // namespace

Result<std::vector<std::string>> imported_images(const Host& host) {
  auto names = TRY(sorted_names(host.images.get()));
  std::erase_if(names, [](const std::string& name) { return name.starts_with(host_image_prefix); });
  return names;
}

Result<> unpack_image(Host& host, const std::string& id, std::span<const UniqueFd> layers) {
  TRY(check(::mkdirat(host.images.get(), id.c_str(), 0755), "make the image's folder"));
  const auto root = TRY(open_directory(host.images.get(), id));
  host.images.reset();
  TRY(confine_to(root.get(), host.seccomp));

  archive::UnpackOptions options{.layer = true};
  if (host.ids.has_range()) {
    options.owners = archive::Owners::archive;
    options.id_shift = host.ids.on_disk(0);
  }
  for (const UniqueFd& layer : layers) TRY(archive::unpack(layer.get(), root.get(), options));

  TRY(check(::fchown(root.get(), host.ids.on_disk(0), host.ids.on_disk(0)), "chown the image"));
  TRY(check(::fchmod(root.get(), 0755), "open up the image"));
  TRY(furnish_root(root.get()));
  TRY(check(::syncfs(root.get()), "write the image to disk"));
  return {};
}

Result<> furnish_root(int root) {
  for (const char* name :
       {"dev", "files", "history", "memory", "proc", "skills", "sys", "tmp", "work", "workspace"}) {
    if (open_at(root, name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) continue;
    TRY(remove_tree(root, name));
    TRY(make_directory(root, name));
  }
  TRY(make_directory(root, "etc"));
  TRY(add_line(root, "etc/passwd", format("sandbox:*:{0}:{0}::/work:/bin/sh\n", sandbox_uid)));
  TRY(add_line(root, "etc/group", format("sandbox:x:{}:\n", sandbox_uid)));
  TRY(replace_file(root, "etc/resolv.conf", format("nameserver {}\n", wire::gateway_address)));
  TRY(replace_file(root, "etc/hostname", format("{}\n", hostname)));
  return replace_file(root, "etc/hosts",
                      format("127.0.0.1 localhost {}\n::1 localhost\n", hostname));
}

}  // namespace berth::launcher
