#include "launcher/host.hpp"

#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/disk.hpp"
#include "launcher/host_image.hpp"
#include "launcher/images.hpp"
#include "launcher/overlays.hpp"
#include "launcher/root.hpp"
#include "launcher/trials.hpp"

namespace berth::launcher {
namespace {

using Verdict = Finding::Verdict;

// The broker's user may own the folder above, so this one is opened once and checked.
Result<UniqueFd> open_own_folder(const std::string& path) {
  TRY(make_directory(AT_FDCWD, path, 0700));
  auto folder = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  struct stat status{};
  if (::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid()) {
    return fail(Errc::unavailable, "{} belongs to another user", quote(path));
  }
  return folder;
}

Result<> prepare_folder(Host& host, const Settings& settings) {
  const auto folder = TRY(open_own_folder(settings.folder));
  // The launcher of a broker that has just died may still be at work here.
  TRY(check(::flock(folder.get(), LOCK_EX), "lock {}", quote(settings.folder)));
  host.real_folder = TRY(read_link(AT_FDCWD, path_of(folder.get())));
  for (const char* name : {"machines", "images", "stage"}) {
    TRY(make_directory(folder.get(), name, 0700));
  }
  TRY(make_directory(folder.get(), "snapshots", 0711));  // A sandbox mounts its layers from here.
  host.snapshots = TRY(open_directory(folder.get(), "snapshots"));
  host.machines = TRY(open_directory(folder.get(), "machines"));
  host.images = TRY(open_directory(folder.get(), "images"));

  if (host.ids.kind == IdScheme::Kind::per_sandbox) {
    const auto mapped = try_id_mapped_mount(host.ids, folder.get());
    if (!mapped) host.ids = without_id_mapped_mounts(mapped.error().message);
  }
  const bool has_machines = !TRY(sorted_names(host.machines.get())).empty();
  const bool is_empty = !has_machines && TRY(imported_images(host)).empty() &&
                        TRY(sorted_names(host.snapshots.get())).empty();
  host.ids = TRY(reconcile_with_folder(host.ids, folder.get(), is_empty));
  TRY(prepare_host_image(host));
  if (!has_machines) TRY(remove_old_host_images(host));

  TRY(enter_stage(folder.get(), host.cgroups, settings.guest_program));
  host.guest_program = TRY(open_at(AT_FDCWD, staged_guest, O_PATH));
  return {};
}

// Sandboxes' files inherit the nature of the file system that holds them.
std::optional<Finding> doubts_about(int folder) {
  struct statfs file_system{};
  ::fstatfs(folder, &file_system);
  const char* doubt = nullptr;
  if (file_system.f_type == TMPFS_MAGIC)
    doubt = "in memory, so a sandbox's files count against its memory limit";
  if ((file_system.f_flags & ST_NOEXEC) != 0)
    doubt = "mounted noexec, so nothing in /workspace or an image can be run";
  if (doubt == nullptr) return std::nullopt;
  return Finding{"file system", Verdict::warning, format("BERTH_HOME is {}", doubt),
                 "set BERTH_HOME to a folder on an ordinary disk"};
}

Result<> prepare_namespaces(Host& host) {
  TRY(try_namespaces());
  host.ids = TRY(take_charge_of_ids());
  return {};
}

Result<> prepare_seccomp(Host& host) {
  host.seccomp = SeccompFilter::compile(host.cgroups.unified);
  return try_seccomp(host.seccomp);
}

class Checklist {
 public:
  explicit Checklist(std::vector<Finding>& findings) : findings_(findings) {}

  bool require(const char* step, const Result<>& result, const char* detail, std::string fix) {
    findings_.push_back(
        result ? Finding{step, Verdict::ok, detail}
               : Finding{step, Verdict::failed, result.error().message, std::move(fix)});
    return result.has_value();
  }

 private:
  std::vector<Finding>& findings_;
};

}  // namespace

Result<> Host::usable() const {
  for (const Finding& finding : facts.findings) {
    if (finding.verdict == Verdict::failed) {
      return fail(Errc::unavailable, "the native provider cannot make sandboxes here: {}",
                  finding.sentence());
    }
  }
  return {};
}

Host prepare_host(const Settings& settings) {
  Host host;
  Facts& facts = host.facts;
  Checklist list(facts.findings);
  const auto survey = survey_cgroups(settings.cgroup, settings.broker);
  host.cgroups = survey.layout;

  const std::string namespace_fix = how_to_allow_namespaces();
  if (!list.require("namespaces", prepare_namespaces(host),
                    "user, mount, PID, network, IPC, UTS and cgroup namespaces work",
                    namespace_fix) ||
      !list.require(
          "data folder", prepare_folder(host, settings), "it can hold machines and images",
          "run berthd as the user who made BERTH_HOME, or choose another; the kernel must "
          "be Linux 5.12 or later") ||
      !list.require("mounts", try_mounts(host.ids), "a sandbox can mount its own /proc and /dev",
                    "inside a container, run it with --privileged; otherwise " + namespace_fix)) {
    return host;
  }

  list.require("seccomp", prepare_seccomp(host), "the system call filter loads",
               "use a kernel built with CONFIG_SECCOMP_FILTER");
  if (auto doubt = doubts_about(host.machines.get())) facts.findings.push_back(std::move(*doubt));
  facts.findings.push_back(host.ids.finding);
  facts.findings.push_back(survey.finding);
  facts.limits_memory = host.cgroups.has(Controller::memory);
  facts.limits_cpu = host.cgroups.has(Controller::cpu);
  facts.limits_processes = host.cgroups.has(Controller::pids);
  facts.limits_disk = !obstacle_to_disks();
  facts.has_id_range = host.ids.has_range();

  facts.has_freezer = host.cgroups.unified || host.cgroups.has(Controller::freezer);

  facts.has_overlays = list.require(
      "overlay", try_overlay(host.ids, host.images.get()),
      "snapshots and `rootfs: writable` can have their overlays",
      "snapshots and `rootfs: writable` are refused; they need the overlay module (`sudo modprobe "
      "overlay`), BERTH_HOME on ext4, xfs or btrfs, and as root Linux 5.19");
  if (!facts.has_overlays) facts.findings.back().verdict = Verdict::warning;
  facts.renames_in_overlays = facts.has_overlays && has_trusted_overlays(host);
  facts.has_writable_root = facts.has_overlays && facts.has_id_range;
  // To copy one of the host's files up into its own layer, a sandbox's root must seem to own it.
  facts.has_writable_host_image =
      facts.has_writable_root && host.ids.kind == IdScheme::Kind::per_sandbox &&
      try_id_mapped_mount(host.ids, open_directory(AT_FDCWD, "/usr").value_or(UniqueFd()).get());
  return host;
}

}  // namespace berth::launcher
