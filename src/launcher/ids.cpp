#include "launcher/ids.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "base/accounts.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

using Kind = IdScheme::Kind;
using Verdict = Finding::Verdict;

// Far above the ranges that useradd and container engines hand out, and below 2^31.
constexpr std::uint32_t first_host_id = 0x5000'0000;
constexpr std::uint32_t range_count = 8192;

constexpr const char* ids_step = "user ids";
constexpr std::string_view one_user =
    "so a sandbox has only the user 10001, and `rootfs: writable` is refused";

struct Mapping {
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t count = 0;
};

// The last line of this process's own map, which holds its highest ids.
Mapping own_mapping() {
  const auto map = read_file(AT_FDCWD, "/proc/self/uid_map").value_or("");
  auto fields = split(split(trim(map), '\n').back(), ' ');
  std::erase(fields, "");
  if (fields.size() != 3) return {};
  const auto number = [&](int index) {
    return parse_number<std::uint64_t>(fields[index]).value_or(0);
  };
  return {number(0), number(1), number(2)};
}

Result<IdScheme> scheme_for_root() {
  const Mapping ids = own_mapping();
  if (ids.inside + ids.count > first_host_id + (range_count * ids_per_sandbox)) {
    return IdScheme{
        Kind::per_sandbox,
        first_host_id,
        {ids_step, Verdict::ok, "each sandbox gets 65,536 unprivileged ids of its own"}};
  }
  const auto highest = static_cast<std::uint32_t>(ids.inside + ids.count - 1);
  if (highest == 0 && ids.outside == 0) {
    return fail(Errc::unavailable, "berthd's user namespace has no id but the host's root");
  }
  return IdScheme{
      Kind::single,
      highest,
      {ids_step, Verdict::warning, format("berthd's user namespace has too few ids, {}", one_user),
       "run berthd outside that namespace or container"}};
}

// The start of the user's first large enough range in /etc/subuid or /etc/subgid.
std::optional<std::string> subordinate_ids(const std::string& file, const Account& account) {
  const auto content = read_file(AT_FDCWD, file).value_or("");
  for (const auto line : split(content, '\n')) {
    const auto columns = split(trim(line), ':');
    if (columns.size() == 3 &&
        (columns[0] == account.name || columns[0] == std::to_string(account.uid)) &&
        parse_number<std::uint64_t>(columns[2]) >= ids_per_sandbox) {
      return std::string(columns[1]);
    }
  }
  return std::nullopt;
}

// Runs newuidmap or newgidmap: the user becomes 0, and their subordinate ids follow.
bool run_map_tool(const std::string& tool, pid_t pid, id_t own_id, const std::string& first) {
  const std::array<std::string, 8> argv{"/usr/bin/" + tool,
                                        std::to_string(pid),
                                        "0",
                                        std::to_string(own_id),
                                        "1",
                                        "1",
                                        first,
                                        std::to_string(ids_per_sandbox)};
  const auto child = spawn(argv, {}, std::array{STDIN_FILENO, STDIN_FILENO, STDIN_FILENO});
  return child && wait_for_child(*child) == 0;
}

// Says whether the subordinate ids were mapped too. Only a process outside the namespace can do it.
Result<bool> unshare_with_helper(const std::function<bool(pid_t)>& map_ids) {
  Pipe gate = TRY(make_pipe());
  const pid_t launcher = ::getpid();
  const pid_t helper = TRY(check(::fork(), "start a process"));
  if (helper == 0) {
    gate.write.reset();
    ::_exit(read_all(gate.read.get(), kib) == "go" && map_ids(launcher) ? 0 : 1);
  }
  const auto unshared = check(::unshare(CLONE_NEWUSER), "make a user namespace");
  if (unshared) ignore(write_all(gate.write.get(), "go"));
  gate.write.reset();
  const bool mapped = wait_for_child(helper) == 0;
  TRY(unshared);
  return mapped;
}

Result<> map_own_id(const std::string& map, id_t own_id) {
  if (!TRY(read_file(AT_FDCWD, map)).empty()) return {};
  return write_setting(AT_FDCWD, map, format("0 {} 1", own_id));
}

Result<IdScheme> enter_user_namespace() {
  const uid_t uid = ::geteuid();
  const gid_t gid = ::getegid();
  const Account account = TRY(find_account(std::to_string(uid)));
  const auto uids = subordinate_ids("/etc/subuid", account);
  const auto gids = subordinate_ids("/etc/subgid", account);
  const bool mapped = TRY(unshare_with_helper([&](pid_t pid) {
    return uids && gids && run_map_tool("newuidmap", pid, uid, *uids) &&
           run_map_tool("newgidmap", pid, gid, *gids);
  }));
  if (mapped) {
    return IdScheme{Kind::shared, 1, {ids_step, Verdict::ok, "sandboxes use your subordinate ids"}};
  }

  TRY(write_setting(AT_FDCWD, "/proc/self/setgroups", "deny"));
  TRY(map_own_id("/proc/self/uid_map", uid));
  TRY(map_own_id("/proc/self/gid_map", gid));
  Finding finding{ids_step, Verdict::warning};
  if (uids && gids) {
    finding.detail = format("newuidmap could not map your subordinate ids, {}", one_user);
    finding.fix = "install the package uidmap, then restart berthd";
  } else {
    finding.detail =
        format("you lack 65,536 subordinate ids in /etc/subuid and /etc/subgid, {}", one_user);
    finding.fix =
        "install the package uidmap, run `sudo usermod --add-subuids 1000000-1065535 "
        "--add-subgids 1000000-1065535 $USER`, then restart berthd";
  }
  return IdScheme{Kind::single, 0, std::move(finding)};
}

// An abstract socket's name is free again the moment its last holder dies, whoever's broker it was.
Result<UniqueFd> lock_range(std::uint32_t index) {
  auto socket = TRY(own(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string name = format("berth-ids-{}", index);
  name.copy(&address.sun_path[1], name.size());
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) {
    return UniqueFd();
  }
  // Listening, it cannot be used to connect to anything on the host.
  TRY(check(::listen(socket.get(), 0), "lock a range of ids"));
  return socket;
}

}  // namespace

std::uint32_t IdScheme::on_disk(std::uint32_t id) const {
  if (kind == Kind::per_sandbox) return id;
  return kind == Kind::shared ? first + id : first;
}

Result<IdScheme> take_charge_of_ids() {
  const bool is_root = ::geteuid() == 0;
  auto scheme = is_root ? scheme_for_root() : enter_user_namespace();
  if (!scheme && !is_root) return scheme;
  TRY(check(::unshare(CLONE_NEWNS), "make a mount namespace"));
  TRY(check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr),
            "detach the host's mounts"));
  return scheme;
}

IdScheme without_id_mapped_mounts(const std::string& reason) {
  return {Kind::shared,
          first_host_id - ids_per_sandbox,
          {ids_step, Verdict::warning,
           format("all sandboxes share one range of unprivileged ids ({})", reason),
           "put BERTH_HOME on ext4, xfs or btrfs"}};
}

Result<IdScheme> reconcile_with_folder(IdScheme scheme, int folder, bool folder_is_empty) {
  const auto layout_of = [](const IdScheme& ids) {
    return format("1 {} {}\n", std::to_underlying(ids.kind), ids.first);
  };
  const auto recorded = read_file(folder, "layout");
  if (recorded == layout_of(scheme)) return scheme;
  if (folder_is_empty || !recorded) {
    TRY(write_file(folder, "layout.new", layout_of(scheme)));
    const auto file = TRY(open_at(folder, "layout.new", O_RDONLY));
    if (::fsync(file.get()) != 0 || ::renameat(folder, "layout.new", folder, "layout") != 0 ||
        ::fsync(folder) != 0) {
      return fail_errno("record the layout");
    }
    return scheme;
  }
  if (const IdScheme alone{Kind::single, 0}; scheme.first == 1 && recorded == layout_of(alone)) {
    return IdScheme{
        Kind::single,
        0,
        {ids_step, Verdict::warning,
         format("your sandboxes and images were made without subordinate ids, {}", one_user),
         "remove them all, then restart berthd"}};
  }
  return fail(Errc::unavailable,
              "the sandboxes and images in BERTH_HOME were made with user ids that berthd no "
              "longer has, or by a newer berth");
}

Result<IdClaim> claim_ids(const IdScheme& scheme) {
  if (scheme.kind != Kind::per_sandbox) return IdClaim{scheme.first};
  static std::uint32_t next = ::getpid();  // Brokers start apart, and ids are not reused at once.
  for (std::uint32_t attempt = 0; attempt < range_count; ++attempt) {
    const std::uint32_t index = next++ % range_count;
    if (auto lock = TRY(lock_range(index))) {
      return IdClaim{scheme.first + (index * ids_per_sandbox), std::move(lock)};
    }
  }
  return fail(Errc::busy, "this host is running its limit of {} sandboxes; remove some",
              range_count);
}

Result<UniqueFd> namespace_for_mounts(const IdScheme& scheme, pid_t pid) {
  if (scheme.kind != Kind::per_sandbox) return UniqueFd();
  return open_at(AT_FDCWD, format("/proc/{}/ns/user", pid), O_RDONLY);
}

Result<> write_id_maps(pid_t pid, const IdScheme& scheme, std::uint32_t first) {
  const std::string map = scheme.has_range() ? format("0 {} {}", first, ids_per_sandbox)
                                             : format("{} {} 1", sandbox_uid, first);
  TRY(write_setting(AT_FDCWD, format("/proc/{}/uid_map", pid), map));
  return write_setting(AT_FDCWD, format("/proc/{}/gid_map", pid), map);
}

}  // namespace berth::launcher
