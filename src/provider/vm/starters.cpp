#include "provider/vm/starters.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "provider/vm/tools.hpp"
#include "wire/codec.hpp"

namespace berth::provider::vm {
namespace {

using async::Lane;

constexpr const char* verdict_file = "accelerator";
constexpr std::string_view starter_prefix = "starter-";
constexpr std::size_t most_starters = 8;
constexpr std::int64_t least_memory_mib = 384;
constexpr double most_cpus = 255;
constexpr Seconds trial_patience{10};
constexpr Seconds boot_patience{120};

// Differs once the file has been replaced.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return format("{}.{}.{}.{} ", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                status.st_mtim.tv_nsec);
}

std::string host_features() {
  const std::string processors = read_file(AT_FDCWD, "/proc/cpuinfo", 16 * mib).value_or("");
  const std::size_t start = std::min(processors.find("\nflags"), processors.size());
  return processors.substr(start, processors.find('\n', start + 1) - start);
}

// A success is remembered only until the host restarts, since it is quick to repeat.
std::string success() {
  return "works since " + boot_id();
}

// The host's boot counts, so starters need not be durable, and their kernels' layouts are renewed.
std::string name_of(const Hardware& hardware, const Folder& machine) {
  std::string stamp = wire::encode(hardware) + boot_id() + stamp_of(qemu_program) +
                      stamp_of(machine.path_of("vmlinuz"));
  for (const char* program : {"bin/berth-guest", "libexec/berth/berth-init"}) {
    stamp += stamp_of(installed_program(program).value_or(""));
  }
  return format("{}{:016x}", starter_prefix, std::hash<std::string>{}(stamp));
}

// Those that were used longest ago go.
Result<> make_room(const Folder& folder) {
  std::vector<std::pair<std::int64_t, std::string>> starters;
  for (std::string& name : TRY(sorted_names(TRY(open_directory(AT_FDCWD, folder.path())).get()))) {
    struct stat status{};
    ::stat(folder.path_of(name).c_str(), &status);
    if (name.starts_with(starter_prefix))
      starters.emplace_back(status.st_mtim.tv_sec, std::move(name));
  }
  std::ranges::sort(starters, std::greater{});
  for (; starters.size() >= most_starters; starters.pop_back())
    TRY(folder.erase(starters.back().second));
  return {};
}

}  // namespace

std::string Starters::circumstances() const {
  utsname host{};
  ::uname(&host);
  return format("{} {}{}\n", host.release, stamp_of(qemu_program),
                stamp_of(kernel_.folder() + "/vmlinuz"));
}

// Empty if there is none.
std::optional<std::string> Starters::obstacle_to_kvm() const {
  if (accelerator_ == "tcg") return "providers.vm.accelerator is tcg";
  const std::string remembered = read_file(AT_FDCWD, folder_.path_of(verdict_file)).value_or("");
  const std::string now = circumstances();
  if (remembered == now + success()) return "";
  const bool is_failure = remembered.starts_with(now) && !remembered.contains("works since ");
  return is_failure ? std::optional(remembered.substr(now.size())) : std::nullopt;
}

std::optional<Finding> Starters::verdict() const {
  const auto obstacle = obstacle_to_kvm();
  if (!obstacle) return std::nullopt;
  if (obstacle->empty()) return Finding{"accelerator", Finding::Verdict::ok, "VMs run under KVM"};
  const std::string fix = accelerator_ == "tcg" ? "" : "`berth setup vm` tries KVM again";
  if (accelerator_ == "kvm")
    return Finding{"accelerator", Finding::Verdict::failed,
                   format("KVM does not work ({})", *obstacle), fix};
  return Finding{"accelerator", Finding::Verdict::warning,
                 format("VMs are emulated, which is many times slower than KVM ({})", *obstacle),
                 fix};
}

Async<Result<>> Starters::try_kvm(const std::string& id) {
  if (!exists(AT_FDCWD, "/dev/kvm")) co_return fail(Errc::unsupported, "this host has no /dev/kvm");

  Hardware hardware =
      CO_TRY(co_await hardware_for({.cpu_cores = 1, .memory_mib = least_memory_mib}));
  hardware.has_kvm = true;
  const Result<> booted = co_await boot(id, hardware, Folder(kernel_.folder()), trial_patience);
  CO_TRY(co_await hypervisor_.kill(id));
  if (booted) co_return booted;
  if (booted.error().message.contains("Permission denied")) {
    co_return fail(Errc::unsupported,
                   "/dev/kvm is closed to berthd; add its user to the group kvm");
  }
  co_return fail(booted.error().code == Errc::internal ? Errc::unsupported : booted.error().code,
                 "in a trial, {}", booted.error().message);
}

Async<Result<>> Starters::decide(const std::string& id) {
  if (verdict()) co_return Result<>{};
  const auto turn = co_await making_.lock();
  if (verdict()) co_return Result<>{};
  const std::string tried = circumstances();
  const Result<> works = co_await try_kvm(id);
  if (!works && works.error().code != Errc::unsupported) co_return works;
  CO_TRY(make_directories(AT_FDCWD, folder_.path(), 0700));
  co_return write_file(AT_FDCWD, folder_.path_of(verdict_file),
                       tried + (works ? success() : works.error().message));
}

Result<> Starters::check_fits(const Hardware& hardware) {
  if (!hardware.has_kvm) return {};
  const std::string here = host_features() + " ";
  for (const std::string_view feature : split(hardware.features, ' ')) {
    if (!here.contains(format("{} ", feature)))
      return fail(Errc::damaged, "the VM was saved on another processor");
  }
  return {};
}

Async<Result<Hardware>> Starters::hardware_for(const Settings& settings) {
  if (model_.empty()) {
    const std::vector<std::string> argv{qemu_program, "-machine", "help"};
    model_ = newest_model(CO_TRY(co_await run_tool(argv)));
    if (model_.empty()) co_return fail(Errc::internal, "{} has no q35 machine", qemu_program);
  }
  const Settings wanted = resolve(default_settings, settings);
  const bool has_kvm = obstacle_to_kvm() == "";
  co_return Hardware{model_, has_kvm,
                     static_cast<std::uint32_t>(std::min(std::ceil(*wanted.cpu_cores), most_cpus)),
                     static_cast<std::uint64_t>(std::max(*wanted.memory_mib, least_memory_mib)),
                     has_kvm ? host_features() : ""};
}

Async<Result<>> Starters::boot(const std::string& id, const Hardware& hardware,
                               const Folder& machine, Seconds patience) {
  const auto initramfs =
      CO_TRY(co_await async::offload(Lane::blocking, [&] { return kernel_.make_initramfs(); }));
  co_return co_await hypervisor_.boot(id, hardware, machine.path(), initramfs.get(), patience);
}

Async<Result<>> Starters::make(const std::string& id, const Hardware& hardware,
                               const Folder& machine) {
  CO_TRY(make_directories(AT_FDCWD, folder_.path(), 0700));
  CO_TRY(make_room(folder_));
  const auto file = CO_TRY(open_at(AT_FDCWD, folder_.path(), O_RDWR | O_TMPFILE, 0600));
  CO_TRY(co_await boot(id, hardware, machine, boot_patience));
  const Result<> saved = co_await hypervisor_.save(id, hardware, file.get());
  CO_TRY(co_await hypervisor_.kill(id));
  CO_TRY(saved);
  CO_TRY(check(::linkat(AT_FDCWD, path_of(file.get()).c_str(), AT_FDCWD,
                        folder_.path_of(name_of(hardware, machine)).c_str(), AT_SYMLINK_FOLLOW),
               "keep the VM's booted state"));
  co_return Result<>{};
}

Async<Result<UniqueFd>> Starters::open(const std::string& id, const Hardware& hardware,
                                       const Folder& machine) {
  const std::string name = name_of(hardware, machine);
  if (!folder_.has(name)) {
    const auto turn = co_await making_.lock();
    if (!folder_.has(name)) CO_TRY(co_await make(id, hardware, machine));
  }
  auto file = CO_TRY(open_at(AT_FDCWD, folder_.path_of(name), O_RDONLY));
  ::futimens(file.get(), nullptr);
  co_return file;
}

void Starters::discard(const Hardware& hardware, const Folder& machine) const {
  ignore(folder_.erase(name_of(hardware, machine)));
}

}  // namespace berth::provider::vm
