#include "broker/builds/prebuilds.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/files.hpp"
#include "broker/work.hpp"

namespace berth::broker {
namespace {

using store::ArtifactKind;
using store::BuildRecord;

constexpr std::int64_t polls_before_retry = 12;
constexpr std::int64_t rounds_per_paid_poll = 12;  // Each takes a machine.
constexpr std::size_t longest_location = 4 * kib;

// Git alone is given the value of a credential that is not bound to its host.
Step with_credential(const Context& context, const Sandbox& sandbox, Step step,
                     const GitRepository& repository) {
  if (!repository.credential.empty()) {
    step.command.env.merge(
        context.secrets.variables(Secrets::holder(sandbox.record()), {repository.credential}));
  }
  return step;
}

// A line for each repository, with the commit that its ref is at.
Async<Result<std::string>> locate(const Context& context, Sandbox& sandbox,
                                  const SandboxSpec& spec) {
  const Access access = CO_TRY(co_await sandbox.open());
  std::string commits;
  for (const GitRepository& repository : spec.repositories) {
    const Step step =
        with_credential(context, sandbox, step_for(Phase::locate, repository, spec), repository);
    const auto task = begin_awaited(sandbox, access, step.command);
    CO_TRY(co_await task->started());
    const Collected found = CO_TRY(co_await collect(*task, longest_location));
    if (const auto failure = describe_failure(found.outcome, sandbox, task->made_ms());
        !failure.empty()) {
      co_return fail(Errc::build_failed, "git ls-remote {} {}: {}", quote(repository.url), failure,
                     printable(trim(found.err.kept())));
    }
    const std::string listing = found.out.kept();
    std::vector<std::string> ids;
    for (const std::string_view line : split(trim(listing), '\n'))
      ids.push_back(printable(split(line, '\t').front()));
    commits += format("{}\n", listing.empty() ? repository.ref : join(ids, ","));
  }
  co_return commits;
}

}  // namespace

bool is_due(const PrebuildHistory& history, std::int64_t now_ms, std::int64_t poll_ms) {
  const auto& [serving, newest, every_ms] = history;
  if (newest == nullptr || newest->state != BuildState::failed) {
    return serving == nullptr || (every_ms && now_ms - serving->started_ms >= *every_ms);
  }
  // What failed by itself will likely fail again, unless its branch moves.
  const bool was_unlucky = newest->phase == "interrupted" || newest->phase == "boot";
  return was_unlucky || now_ms - newest->finished_ms >= polls_before_retry * poll_ms;
}

Async<> Prebuilds::run_for_ever() {
  while (!context_.is_draining) {
    for (const Profiles::Handle& profile : context_.profiles.all()) {
      const auto [polling, is_new] = polling_.try_emplace(profile->owner);
      polling->second.is_due_again = true;
      if (is_new) async::spawn(poll_all_of(profile->owner));
    }
    const auto next_round = Clock::now() + context_.building.poll_interval;
    co_await context_.prebuilds_due.wait(next_round);
    // One that was asked for counts for every provider.
    rounds_ = Clock::now() >= next_round ? rounds_ + 1 : 0;
  }
}

Async<> Prebuilds::poll_all_of(std::string owner) {
  while (std::exchange(polling_.at(owner).is_due_again, false) && !context_.is_draining) {
    for (const Profiles::Handle& profile : context_.profiles.all()) {
      const Result<> polled = profile->owner == owner ? co_await poll(profile) : Result<>{};
      if (polled || context_.is_draining) continue;
      log::warning(
          "prebuild_not_checked",
          {{"owner", owner}, {"agent", profile->agent}, {"code", name_of(polled.error().code)}});
    }
  }
  polling_.erase(owner);
}

Async<> Prebuilds::interrupt_poll(const std::string& owner, const std::string& agent) {
  const auto found = polling_.find(owner);
  const Sandboxes::Handle sandbox = found != polling_.end() ? found->second.sandbox : nullptr;
  if (sandbox && sandbox->record().secrets_agent == agent)
    ignore(co_await sandboxes_.remove(sandbox, Removal::forced));
}

Async<Result<Prebuilds::Order>> Prebuilds::order_for(const store::ProfileRecord& profile) {
  SandboxRequest request = profile.spec;
  if (request.repositories.empty()) {
    co_return fail(Errc::invalid_request,
                   "the agent {} has no `repositories`, so there is nothing to prebuild",
                   quote(profile.agent));
  }
  const auto description = CO_TRY(co_await describe_for(context_, profile.owner, request));
  const provider::Capabilities& can = description.capabilities;
  if (!can.images) co_return fail(Errc::unsupported, "the agent's provider makes no prebuilds");
  const auto image = CO_TRY(co_await images_.choose(profile.owner, request, can));
  request.egress = context_.profiles.granted(
      profile.owner, profile.agent, request.egress.value_or(context_.policy.default_egress));
  request.secrets.insert(request.secrets.end(), request.forward_env.begin(),
                         request.forward_env.end());
  const Caller caller{profile.owner, profile.owner != operator_owner};
  const SandboxSpec spec =
      CO_TRY(admit_for(context_, caller, request, description, image.get())).spec;
  co_return Order{
      {spec, image, can},
      {.owner = profile.owner,
       .kind = BuildKind::prebuild,
       .provider = spec.provider,
       .agent = profile.agent,
       .fingerprint = prebuild_key(context_, profile, spec, image ? image->id : ""),
       .artifact_kind = can.lifecycle.snapshots ? ArtifactKind::snapshot : ArtifactKind::files}};
}

Result<Build::Handle> Prebuilds::queue(const Order& order) {
  if (auto shared =
          context_.builds.newest_like(order.wanted, {BuildState::queued, BuildState::building}))
    return shared;
  const Sandboxes::Plan& plan = order.plan;
  if (plan.image && !images_.is_current(plan.image))
    return fail(Errc::conflict, "the agent's image has just been changed; try again");
  auto build = TRY(context_.builds.queue(
      order.wanted, time_allowed(context_.building.timeout, plan.can.lifecycle),
      [this, plan](Build& queued) { return make(queued, plan); }));
  if (plan.image) build->images_in_use.push_back(plan.image->id);
  return build;
}

Async<Result<Build::Handle>> Prebuilds::request(Profiles::Handle profile) {
  const Order order = CO_TRY(co_await order_for(*profile));
  CO_TRY(context_.builds.check_admitted(order.wanted.provider));
  if (!profile->prebuilds) {
    co_return fail(
        Errc::conflict,
        "the agent's prebuilds are off; turn them on with `berth agent set {} --prebuild on`",
        profile->agent);
  }
  co_return queue(order);
}

Async<Result<>> Prebuilds::supersede_all_but(const store::ProfileRecord& profile,
                                             const Build::Handle& kept) {
  for (const Build::Handle& build : context_.builds.list(profile.owner)) {
    const BuildRecord& record = build->record;
    if (record.kind != BuildKind::prebuild || record.agent != profile.agent || build == kept)
      continue;
    if (context_.builds.check_admitted(record.provider))
      CO_TRY(co_await context_.builds.supersede(build));
  }
  co_return Result<>{};
}

Async<Result<>> Prebuilds::settle(Profiles::Handle profile) {
  if (!profile->prebuilds || profile->spec.repositories.empty())
    co_return co_await supersede_all_but(*profile, nullptr);
  if (status_of(*profile).is_paused) co_return Result<>{};
  const Order order = CO_TRY(co_await order_for(*profile));
  if (context_.profiles.find(profile->owner, profile->agent) != profile) co_return Result<>{};
  const auto serving = context_.builds.newest_like(order.wanted, {BuildState::ready});
  const auto newest =
      context_.builds.newest_like(order.wanted, {BuildState::ready, BuildState::failed});
  const bool is_redeployed =
      newest && newest != serving && profile->deployed_ms > newest->record.finished_ms;
  if (is_redeployed ||
      is_due({serving ? &serving->record : nullptr, newest ? &newest->record : nullptr,
              profile->spec.prebuild.value_or(Prebuilding{}).every_ms},
             unix_time_ms(), context_.building.poll_interval.count())) {
    CO_TRY(queue(order));
  }
  co_return co_await supersede_all_but(*profile, serving);
}

Async<Result<>> Prebuilds::poll(Profiles::Handle profile) {
  const auto is_current = [&] {
    return context_.profiles.find(profile->owner, profile->agent) == profile;
  };
  if (!is_current()) co_return Result<>{};
  CO_TRY(co_await settle(profile));
  const Status status = status_of(*profile);
  if (!profile->prebuilds || status.is_paused || !status.newest || !status.newest->is_over())
    co_return Result<>{};
  const Order order = CO_TRY(co_await order_for(*profile));
  if (order.plan.can.is_remote && rounds_ % rounds_per_paid_poll != 0) co_return Result<>{};
  const auto sandbox = CO_TRY(co_await sandboxes_.create_for_build(
      profile->owner, order.plan, {"the prebuilds of " + profile->agent}));
  polling_.at(profile->owner).sandbox = sandbox;
  Result<std::string> commits;
  if (is_current()) commits = co_await locate(context_, *sandbox, order.plan.spec);
  ignore(co_await sandboxes_.remove(sandbox, Removal::forced));
  polling_.at(profile->owner).sandbox = nullptr;
  if (!is_current()) co_return Result<>{};
  const Status now = status_of(*profile);
  const auto is_at = [&](const Build::Handle& build) {
    return build && build->record.commits == *commits;
  };
  CO_TRY(commits);
  if (!is_at(now.newest) && !is_at(now.serving)) CO_TRY(queue(order));
  co_return Result<>{};
}

Prebuilds::Status Prebuilds::status_of(const store::ProfileRecord& profile) const {
  Status status{!context_.builds.check_admitted(
      profile.spec.provider.value_or(context_.policy.default_provider))};
  for (const Build::Handle& build : context_.builds.list(profile.owner)) {
    const BuildRecord& record = build->record;
    if (record.kind != BuildKind::prebuild || record.agent != profile.agent) continue;
    if (!status.newest && record.state != BuildState::superseded) status.newest = build;
    if (record.state == BuildState::ready) status.serving = build;
    if (record.state == BuildState::ready || record.state == BuildState::superseded) break;
  }
  return status;
}

Async<Result<>> Prebuilds::make(Build& build, const Sandboxes::Plan& plan) {
  const SandboxSpec& spec = plan.spec;
  CO_TRY(co_await build.enter("clone", format("prebuilding {} on {}", spec.agent, spec.provider)));
  const StringMap given =
      context_.secrets.placeholders(Secrets::holder(build.record.owner, spec.agent), spec.secrets);
  for (const GitRepository& repository : spec.repositories) {
    const std::string& name = repository.credential;
    if (name.empty() ||
        context_.secrets.check_usable(Secrets::holder(build.record.owner, spec.agent), {name}))
      continue;
    co_return fail(Errc::build_failed,
                   "a prebuild has no caller to forward {0}; store it with `berth secret set {0}`",
                   name);
  }
  for (const std::string& name : spec.secrets) {
    if (given.contains(name)) continue;
    co_await build.say(
        format("setup.sh gets no {0}, whose value could end up in the prebuild; to give it a "
               "placeholder that works, use `berth secret set {0} --host HOST`",
               name));
  }
  CO_TRY(co_await Workshop::use(
      sandboxes_, build, plan, std::nullopt, [&](Workshop& workshop) -> Async<Result<>> {
        build.record.commits = CO_TRY(co_await locate(context_, workshop.sandbox(), spec));
        for (const Phase phase : {Phase::clone, Phase::setup}) {
          for (const GitRepository& repository : spec.repositories) {
            Step step = step_for(phase, repository, spec);
            if (phase == Phase::clone)
              step = with_credential(context_, workshop.sandbox(), step, repository);
            CO_TRY(co_await build.enter(step.phase,
                                        format("{} of {}", step.phase, quote(repository.path))));
            CO_TRY(co_await workshop.execute(
                format("the {} phase of {}", step.phase, quote(repository.path)), step.command));
          }
        }
        co_return co_await capture(build, workshop);
      }));
  const Build::Handle earlier = context_.builds.newest_like(build.record, {BuildState::ready});
  CO_TRY(co_await context_.builds.make_ready(build));
  if (earlier) ignore(co_await context_.builds.supersede(earlier));
  co_return Result<>{};
}

Async<Result<>> Prebuilds::capture(Build& build, Workshop& workshop) {
  CO_TRY(co_await build.enter("capture", "capturing its files"));
  const auto& guest = workshop.access().guest;
  CO_TRY(co_await end_work(guest));
  if (build.record.artifact_kind == ArtifactKind::snapshot) {
    const provider::MachineSpec machine = CO_TRY(co_await workshop.sandbox().machine_spec());
    co_return co_await CO_TRY(context_.provider(build.record.provider))
        ->take_snapshot(machine, build.record.artifact);
  }
  const std::string files = build.folder() + "/files";
  CO_TRY(make_directories(AT_FDCWD, files, 0700));
  for (const char* name : {"workspace", "work"}) {
    CO_TRY(co_await pack_tar(guest, workshop.sandbox().spec().user, format("/{}", name),
                             format("{}/{}.tar", files, name),
                             context_.repository.options.quota.bytes));
  }
  co_return Result<>{};
}

}  // namespace berth::broker
