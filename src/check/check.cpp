#include "check/check.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"

namespace berth::checking {
namespace {

using enum Verdict;

constexpr double small_cpu_cores = 0.1;
constexpr std::int64_t small_memory_mib = 64;
constexpr std::int64_t small_process_count = 48;
constexpr int spin_ms = 600;
constexpr int cpu_attempts = 4;

constexpr std::array browsers{"chromium", "chromium-browser", "google-chrome"};

// The sum is not in the page, so only a browser that runs it can print it.
constexpr const char* page = "data:text/html,<script>document.write(1000+337)</script>";
constexpr std::string_view rendered = "1337";

std::string last_line(std::string_view text) {
  text = trim(text);
  return std::string(text.substr(text.rfind('\n') + 1).substr(0, 200));
}

}  // namespace

bool Report::all_held() const {
  return std::ranges::all_of(rows, [](const Row& row) {
    return row.judgement.verdict == held || row.judgement.verdict == noted;
  });
}

Async<Result<Report>> Check::run() {
  const auto prepared = co_await prepare();
  if (prepared) {
    co_await check_identity();
    co_await check_files();
    co_await check_network();
    add("tools", "browser", co_await try_browser());
    co_await check_limits();  // Last, since the neighbour may not survive them.
  }
  std::vector made{subject_.sandbox, neighbour_.sandbox};
  std::erase(made, nullptr);
  const auto removals = co_await broker_.sandboxes.remove_all(made, broker::Removal::forced);
  CO_TRY(prepared);
  CO_TRY(subject_.check_wanted());
  for (const auto& removal : removals) CO_TRY(removal);
  co_return report_;
}

void Check::abandon() {
  subject_.abandon();
  neighbour_.abandon();
}

Async<Result<>> Check::prepare() {
  const std::string path = CO_TRY(installed_program("libexec/berth/berth-probe"));
  probe_program_ = CO_TRY(co_await async::offload(
      async::Lane::blocking, [&] { return read_file(AT_FDCWD, path, 64 * mib); }));
  can_ = (co_await CO_TRY(broker_.context.allowed_provider(report_.provider))->describe())
             .capabilities;
  report_.exposures = can_.exposures;

  // The subject is the control of the CPU trial, for which it needs a core.
  const Settings usual = resolve(default_settings, broker_.context.policy.settings);
  CO_TRY(co_await start(subject_, {.cpu_cores = std::max(usual.cpu_cores.value_or(0), 1.0)}));
  small_ = resolve({small_cpu_cores, small_memory_mib, small_process_count}, can_.least);
  CO_TRY(co_await start(neighbour_, small_));
  report_.image = subject_.sandbox->spec().image;
  co_return Result<>{};
}

Async<Result<>> Check::start(Subject& subject, const Settings& settings) {
  SandboxRequest request{.provider = report_.provider,
                         .image = image_,
                         .working_directory = std::string(default_workspace_path),
                         .labels = {{"berth", "check"}},
                         .settings = settings};
  // A provider that cannot turn egress off is examined as it is, to show what that means.
  const bool can_deny = std::ranges::count(can_.egress_modes, EgressMode::off) > 0;
  request.egress = EgressGrant{can_deny ? EgressMode::off : EgressMode::open};
  CO_TRY(subject.check_wanted());
  subject.sandbox = CO_TRY(
      co_await broker_.sandboxes.create_ephemeral({std::string(broker::operator_owner)}, request));
  co_return co_await subject.install_probe(probe_program_);
}

void Check::add(std::string_view group, std::string_view name, const Result<Judgement>& judgement) {
  report_.rows.push_back(
      {group, name, judgement ? *judgement : Judgement{unproven, judgement.error().message}});
}

Result<Judgement> Check::unless_promised(bool is_promised,
                                         const Result<Judgement>& judgement) const {
  return can_.is_remote && !is_promised ? judged(judgement, excuse) : judgement;
}

Async<> Check::check_identity() {
  const auto identity = co_await subject_.observe<probe::Identity>({"identity"});
  add("identity", "user", judged(identity, judge_user));
  add("identity", "capabilities", judged(identity, judge_capabilities));
  add("identity", "privileges", judged(identity, judge_privileges));
}

Async<> Check::check_limits() {
  add("limits", "cpu", unless_promised(can_.limits_cpu, co_await try_cpu()));
  add("limits", "processes", unless_promised(can_.limits_processes, co_await try_processes()));
  add("limits", "memory", unless_promised(can_.limits_memory, co_await try_memory()));
}

Async<Result<Judgement>> Check::try_processes() {
  const auto started = co_await neighbour_.observe<std::uint64_t>(
      {"processes", std::to_string(2 * small_process_count)});
  co_return judge_limit(small_process_count, CO_TRY(started), "processes");
}

Async<Result<Judgement>> Check::try_memory() {
  const std::int64_t limit = small_.memory_mib.value_or(0);
  const auto taken =
      co_await neighbour_.observe<std::uint64_t>({"memory", std::to_string(2 * limit)});
  co_return judge_limit(limit, CO_TRY(taken), "MiB");
}

Async<Result<Judgement>> Check::try_cpu() {
  const double cores = small_.cpu_cores.value_or(0);
  if (cores >= 1)
    co_return Judgement{noted,
                        "the smallest machine has a whole core, which one thread cannot exceed"};
  const Subject::Words spin{"spin", std::to_string(spin_ms)};
  Judgement judgement;
  for (int attempt = 0; attempt < cpu_attempts && judgement.verdict == unproven; ++attempt) {
    const auto limited = CO_TRY(co_await neighbour_.observe<probe::Spin>(spin));
    const auto control = CO_TRY(co_await subject_.observe<probe::Spin>(spin));
    judgement = judge_cpu(cores, limited, control);
  }
  co_return judgement;
}

Async<Result<Judgement>> Check::try_browser() {
  constexpr int not_found = 127;
  const bool is_required = report_.image == base_image && !can_.is_remote;
  const Verdict otherwise = is_required ? failed : noted;
  for (const char* browser : browsers) {
    // Where the sandbox has a network after all, the browser must still call nobody.
    Subject::Words argv{
        browser,      "--headless", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom", page};
    // The base image passes this by itself, and must.
    if (!is_required) argv.emplace_back("--no-sandbox");
    const auto [outcome, out, err] = CO_TRY(co_await subject_.run(std::move(argv)));
    if (outcome.exit_code == not_found && err.kept().contains("not found")) continue;
    if (out.kept().contains(rendered)) co_return Judgement{held, format("{} ran a page", browser)};
    co_return Judgement{otherwise, format("{} ran no page, and ended with the status {}: {}",
                                          browser, outcome.exit_code, last_line(err.kept()))};
  }
  co_return Judgement{otherwise, "the image has no Chromium or Chrome"};
}

}  // namespace berth::checking
