#include "launcher/host_image.hpp"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "launcher/images.hpp"

namespace berth::launcher {
namespace {

constexpr std::array top_level_folders{"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"};

// The parts of /etc without which the host's programs do not run, and which say nothing of the host
// itself. Of these, only what everyone may read is copied.
constexpr std::array copied_from_etc{"alternatives",
                                     "chromium.d",
                                     "crypto-policies",
                                     "debian_version",
                                     "fonts",
                                     "fpc*.cfg",
                                     "gnucobol",
                                     "groff",
                                     "inputrc",
                                     "java",
                                     "java-*",
                                     "pki/java",
                                     "pki/tls/openssl.cnf",
                                     "R",
                                     "ld.so.*",
                                     "locale.alias",
                                     "magic",
                                     "matplotlibrc",
                                     "maven/logging",
                                     "maven/m2.conf",
                                     "mime.types",
                                     "os-release",
                                     "perl",
                                     "pki/ca-trust/extracted",
                                     "pki/tls/cert.pem",
                                     "pki/tls/certs/ca-bundle.crt",
                                     "protocols",
                                     "python3*",
                                     "services",
                                     "ssl/certs/ca-certificates.crt",
                                     "ssl/certs/java/cacerts",
                                     "ssl/openssl.cnf",
                                     "terminfo"};

// As in images/base, this account is the one that the E2B SDKs expect.
constexpr std::uint32_t users_id = 1000;

constexpr std::array<std::pair<const char*, const char*>, 7> made_up_files{{
    {"etc/passwd",
     "root:x:0:0:root:/work:/bin/sh\nuser:x:1000:1000::/home/user:/bin/bash\n"
     "nobody:x:65534:65534::/nonexistent:/bin/false\n"},
    {"etc/group", "root:x:0:\ntty:x:5:\nuser:x:1000:\nnogroup:x:65534:\n"},
    {"etc/sudoers", "root,user ALL=(ALL:ALL) NOPASSWD: ALL\n"},
    {"etc/pam.d/sudo",
     "auth required pam_deny.so\naccount required pam_permit.so\n"
     "session required pam_permit.so\n"},
    {"etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    {"etc/profile", ""},
    {"etc/bash.bashrc", "[ -n \"${PS1-}\" ] && PS1='\\u@\\h:\\w\\$ '\n"},
}};

// Installing or removing a package that matters here rewrites one of these files. The boot counts
// too, because the image is not synced to disk.
std::string current_name(const IdScheme& ids) {
  std::string stamp = format("{} {} {}", version(), boot_id(), ids.on_disk(0));
  for (const char* path :
       {"/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs/ca-certificates.crt"}) {
    struct stat status{};
    ::stat(path, &status);
    stamp += format(" {}.{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return format("{}{:016x}", host_image_prefix, std::hash<std::string>{}(stamp));
}

// Copies the host's /`path` to the same place under `root`.
Result<> copy_public(const std::string& path, int root) {
  const std::string source = "/" + path;
  struct stat status{};
  if (::lstat(source.c_str(), &status) != 0 || (status.st_mode & S_IROTH) == 0) return {};
  if (S_ISLNK(status.st_mode)) {
    const std::string target = TRY(read_link(AT_FDCWD, source));
    TRY(check(::symlinkat(target.c_str(), root, path.c_str()), "copy the link {}", source));
  } else if (S_ISREG(status.st_mode)) {
    TRY(write_file(root, path, TRY(read_file(AT_FDCWD, source, 64 * mib)), status.st_mode & 0755));
  } else if (S_ISDIR(status.st_mode)) {
    TRY(make_directory(root, path));
    for (const auto& name : TRY(sorted_names(TRY(open_directory(AT_FDCWD, source)).get()))) {
      TRY(copy_public(format("{}/{}", path, name), root));
    }
  }
  return {};
}

Result<> copy_etc(int root) {
  for (const std::string pattern : copied_from_etc) {
    const auto [parent, wanted] = split_path("etc/" + pattern);
    const auto folder = open_directory(AT_FDCWD, "/" + parent);
    if (!folder) continue;
    TRY(make_directories(root, parent));
    for (const auto& name : TRY(sorted_names(folder->get()))) {
      if (::fnmatch(wanted.c_str(), name.c_str(), 0) != 0) continue;
      TRY(copy_public(format("{}/{}", parent, name), root));
    }
  }
  return {};
}

Result<> hand_over(int dir, const std::string& name, std::uint32_t owner) {
  TRY(check(::fchownat(dir, name.c_str(), owner, owner, AT_SYMLINK_NOFOLLOW), "chown {}", name));
  const auto folder = open_at(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) return {};
  for (const auto& child : TRY(sorted_names(folder->get()))) {
    TRY(hand_over(folder->get(), child, owner));
  }
  return {};
}

Result<> fill(int root) {
  for (const std::string name : top_level_folders) {
    if (read_link(AT_FDCWD, "/" + name)) TRY(copy_public(name, root));
  }
  for (const auto& name : host_program_folders()) TRY(make_directory(root, name));
  for (const char* name : {"home", "home/user", "run", "var", "etc", "etc/pam.d"})
    TRY(make_directory(root, name));
  TRY(check(::symlinkat("/tmp", root, "var/tmp"), "link /var/tmp"));
  TRY(copy_etc(root));
  for (const auto& [path, content] : made_up_files) TRY(write_file(root, path, content));
  return furnish_root(root);
}

}  // namespace

const std::vector<std::string>& host_program_folders() {
  static const auto folders = [] {
    std::vector<std::string> found;
    for (const std::string name : top_level_folders) {
      if (open_at(AT_FDCWD, "/" + name, O_PATH | O_DIRECTORY | O_NOFOLLOW)) found.push_back(name);
    }
    return found;
  }();
  return folders;
}

Result<std::string> prepare_host_image(const Host& host) {
  const int images = host.images.get();
  std::string name = current_name(host.ids);
  if (exists(images, name)) return name;

  const std::string unfinished = format("{}new", host_image_prefix);
  TRY(remove_tree(images, unfinished));
  TRY(make_directory(images, unfinished));
  TRY(fill(TRY(open_directory(images, unfinished)).get()));
  TRY(hand_over(images, unfinished, host.ids.on_disk(0)));
  TRY(hand_over(images, unfinished + "/home/user", host.ids.on_disk(users_id)));
  TRY(check(::renameat(images, unfinished.c_str(), images, name.c_str()), "finish the host image"));
  return name;
}

Result<> remove_old_host_images(const Host& host) {
  const std::string current = TRY(prepare_host_image(host));
  for (const auto& name : TRY(sorted_names(host.images.get()))) {
    if (name.starts_with(host_image_prefix) && name != current) {
      TRY(remove_tree(host.images.get(), name));
    }
  }
  return {};
}

}  // namespace berth::launcher
