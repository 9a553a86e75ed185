#include "launcher/disk_image.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <vector>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::uint64_t block_size = 4 * kib;
constexpr std::uint64_t inode_size = 256;

// Spelt out, so that the host's mke2fs.conf changes nothing.
constexpr const char* features =
    "none,has_journal,extent,huge_file,large_file,flex_bg,metadata_csum,64bit,dir_nlink,dir_index,"
    "extra_isize,ext_attr,filetype,sparse_super,sparse_super2";

// s_state in the superblock, and EXT4_ERROR_FS.
constexpr off_t state_offset = 1024 + 0x3A;
constexpr char error_flag = 2;

std::optional<std::string> find_program(const std::string& name) {
  for (const std::string folder : {"/usr/sbin/", "/sbin/", "/usr/bin/"}) {
    if (::access((folder + name).c_str(), X_OK) == 0) return folder + name;
  }
  return std::nullopt;
}

// Runs the program with `image` as its last argument. It shares any lock that `image` holds.
Result<> run_on_image(std::vector<std::string> argv, int image, int worst_status = 0) {
  const std::string name = argv.front();
  argv.front() = find_program(name).value_or("/usr/sbin/" + name);
  argv.emplace_back("/proc/self/fd/3");
  const std::array<std::string, 3> environment{"LC_ALL=C", "MKE2FS_CONFIG=/dev/null",
                                               "E2FSCK_CONFIG=/dev/null"};
  Pipe output = TRY(make_pipe());
  std::signal(SIGCHLD, SIG_DFL);  // The launcher ignores it, and so could not wait.
  const pid_t child = TRY(spawn(
      argv, environment, std::array{STDIN_FILENO, output.write.get(), output.write.get(), image}));
  output.write.reset();
  const std::string said = read_all(output.read.get(), 64 * mib).value_or("");
  output.read.reset();
  const int status = TRY(wait_for_child(child));
  if (WIFEXITED(status) && WEXITSTATUS(status) <= worst_status) return {};
  return fail(said.contains("No space left") ? Errc::no_space : Errc::internal, "{} failed: {}",
              name, printable(trim(said).substr(0, 300)));
}

}  // namespace

std::optional<std::string> missing_disk_program() {
  for (const char* name : {"mke2fs", "e2fsck"}) {
    if (!find_program(name)) return name;
  }
  return std::nullopt;
}

Result<> format_image(int image, Fill fill) {
  // One for each block on a small disk, which a node_modules needs; one for four on a large one.
  const std::uint64_t blocks = fill.bytes / block_size;
  const std::uint64_t usual_inodes = std::min(blocks, (blocks / 4) + 1'000'000);
  const std::uint64_t inodes = std::max(usual_inodes, fill.inodes) + 256;
  const std::uint64_t journal = std::clamp<std::uint64_t>(fill.bytes / 64, 4 * mib, 64 * mib);
  // ext4 keeps some blocks to itself, and some kernels more. What is left becomes ballast.
  const std::uint64_t spare = std::min<std::uint64_t>(fill.bytes / 32, 16 * mib) +
                              std::min<std::uint64_t>(fill.bytes / 200, 512 * mib) +
                              (fill.bytes / 4096) + (4 * mib);
  const std::uint64_t size = fill.bytes + (inodes * inode_size) + journal + spare;

  if (::ftruncate(image, static_cast<off_t>(size)) != 0) {
    if (errno != EFBIG && errno != EINVAL) return fail_errno("size the sandbox's disk");
    return fail(Errc::too_large, "BERTH_HOME cannot hold a file of {}; choose a smaller diskMib",
                human_size(size));
  }
  TRY(run_on_image({"mke2fs", "-q", "-F", "-O", features, "-m", "0",                       //
                    "-b", std::to_string(block_size), "-I", std::to_string(inode_size),    //
                    "-N", std::to_string(inodes), "-J", format("size={}", journal / mib),  //
                    "-E", "lazy_itable_init,lazy_journal_init,num_backup_sb=1,root_owner=0:0"},
                   image));
  TRY(check(::fsync(image), "write the sandbox's disk"));
  return {};
}

Result<UniqueFd> make_image(int folder, Fill fill) {
  auto image = TRY(open_at(folder, ".", O_RDWR | O_TMPFILE, 0600));
  TRY(format_image(image.get(), fill));
  return image;
}

Result<bool> has_errors(int image) {
  char state = 0;
  TRY(check(::pread(image, &state, 1, state_offset), "read the sandbox's disk"));
  return (state & error_flag) != 0;
}

Result<> repair_image(int image) {
  constexpr int errors_corrected = 1;
  return run_on_image({"e2fsck", "-f", "-y"}, image, errors_corrected);
}

}  // namespace berth::launcher
