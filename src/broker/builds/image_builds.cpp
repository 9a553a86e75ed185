#include "broker/builds/image_builds.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/builds/pulling.hpp"
#include "broker/builds/workshop.hpp"
#include "broker/files.hpp"
#include "broker/floor.hpp"
#include "image/context.hpp"
#include "profile/profile.hpp"
#include "provider/skopeo.hpp"

namespace berth::broker {
namespace {

using store::BuildRecord;
using store::ImageRecord;

// What a builder adds to an image that has no PATH. It lacks the folder that pip and npm install
// to.
constexpr std::string_view builders_path =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

struct Received {
  std::shared_ptr<const std::string> scratch;
  image::Dockerfile dockerfile;

  [[nodiscard]] std::string tar() const { return *scratch + "/context.tar"; }
};

Result<> store_context(const archive::Reader::Input& input, const Environment& environment,
                       const std::string& fingerprint, Received& received) {
  const auto file = TRY(open_at(AT_FDCWD, received.tar(), O_WRONLY | O_CREAT | O_EXCL, 0600));
  archive::Reader reader(input, archive::EndMarker::required);
  archive::Writer writer(file.get());
  const auto context = TRY(image::receive_context(reader, environment, writer));
  if (const std::string found = context.manifest.fingerprint(environment); found != fingerprint) {
    return fail(Errc::conflict,
                "the context has the fingerprint {}, not the build's; if its files changed while "
                "they were being sent, deploy again",
                found);
  }
  auto dockerfile = image::Dockerfile::parse(context.dockerfile, environment);
  if (!dockerfile) return fail(Errc::build_failed, "{}", dockerfile.error().message);
  received.dockerfile = std::move(*dockerfile);
  return {};
}

// A script that has lost its executable bit still runs, and one with CRLF line ends is not just
// "not found".
std::string verification_script(const std::string& command) {
  const std::string script = command.substr(0, command.find_first_of(" \t\n;&|<>"));
  if (!script.starts_with("./")) return command;
  return format(R"sh(chmod +x {0} 2> /dev/null; read -r first < {0}
case $first in '#!'*"$(printf '\r')") echo {0} has CRLF line ends: save it with LF >&2; exit 126; esac
{1})sh",
                script, command);
}

Result<> check_builds(const std::string& name, const provider::Description& description) {
  TRY(check_available(name, description));
  const Result<>& can = description.capabilities.builds;
  if (can) return {};
  return fail(Errc::unsupported, "the {} provider cannot build an image: {}", name,
              can.error().message);
}

ImageRecord draft_for(const BuildRecord& build) {
  return {build.artifact, build.owner, build.image, build.provider};
}

}  // namespace

struct ImageBuilds::Job {
  Caller caller;
  Environment environment;
  SandboxRequest sandbox;  // Of its workshop, and of the one that verifies it.
  provider::Description provider;
  std::optional<Received> context;
};

Async<Result<Build::Handle>> ImageBuilds::request(const Caller& caller,
                                                  const SandboxRequest& profile,
                                                  const std::string& name, Reuse reuse) {
  CO_TRY(validate_as_profile(profile));
  if (!profile.environment || (name.empty() && !profile.agent)) {
    co_return fail(Errc::invalid_request,
                   "a build needs a profile with an `environment`, and its `agent` or a `name`");
  }
  const std::string asked = profile.provider.value_or(context_.policy.default_provider);
  const std::string builder = provider::builder_for(asked);
  CO_TRY(context_.allowed_provider(asked));
  if (!context_.allowed_provider(builder)) {
    co_return fail(
        Errc::forbidden,
        "the {} provider's images are built on the {} provider, which is not allowed here; "
        "import one, or ask the operator to add it to allowed_providers",
        asked, builder);
  }
  if (const std::string keeper = provider::keeper_of_images(asked); keeper != asked) {
    SandboxRequest there = profile;
    there.provider = keeper;
    there.settings.swap_mib.reset();
    co_return co_await request(caller, there, name, reuse);
  }
  const BuildRecord wanted{.owner = caller.owner,
                           .kind = name.empty() ? BuildKind::environment : BuildKind::image,
                           .provider = asked,
                           .agent = profile.agent.value_or(""),
                           .image = name,
                           .fingerprint = profile.fingerprint.value_or("")};
  const auto description = CO_TRY(co_await describe_for(context_, caller.owner, profile));
  Builds& builds = context_.builds;
  if (const auto ready = builds.newest_like(wanted, {BuildState::ready});
      ready && reuse == Reuse::ready) {
    if (images_.with_id(ready->record.artifact)) co_return ready;
  }
  if (auto shared = builds.newest_like(wanted, {BuildState::queued, BuildState::building}))
    co_return shared;

  CO_TRY(check_builds(asked, description));
  if (builder != asked)
    CO_TRY(check_builds(builder, co_await CO_TRY(context_.provider(builder))->describe()));
  if (caller.is_member && !context_.policy.allow_writable_root) {
    co_return fail(Errc::forbidden,
                   "a build's steps run as root, which the operator has forbidden "
                   "(allow_writable_rootfs); ask the operator to deploy it");
  }
  CO_TRY(images_.check_importable(caller.owner, name.empty() ? wanted.agent + "@" : name,
                                  wanted.provider));
  CO_TRY(check_floor(context_));

  const auto job = std::make_shared<Job>(caller, *profile.environment, profile, description);
  const EgressGrant egress =
      job->environment.egress.value_or(profile.egress.value_or(context_.policy.default_egress));
  job->sandbox = {.provider = wanted.provider,
                  .writable_root = profile.writable_root,
                  .user = profile.user,
                  .working_directory = std::string(default_workspace_path),
                  .env = profile.env,
                  .settings = profile.settings,
                  .egress = caller.is_member
                                ? context_.profiles.granted(caller.owner, wanted.agent, egress)
                                : egress};
  const ImageRecord any;
  CO_TRY(admit_for(context_, caller, job->sandbox, description, &any));
  const Milliseconds timeout(
      job->environment.timeout_ms.value_or(context_.building.timeout.count()));
  if (caller.is_member && timeout > context_.building.timeout) {
    co_return fail(Errc::forbidden,
                   "a member's build may take {} s at most; the operator can raise builds.timeout "
                   "in berth.yaml",
                   context_.building.timeout.count() / 1000);
  }
  const auto build =
      CO_TRY(builds.queue(wanted, time_allowed(timeout, description.capabilities.lifecycle),
                          [this, job](Build& queued) { return make(queued, *job); }));
  std::erase_if(jobs_, [](const auto& entry) { return entry.second.expired(); });
  jobs_[build->record.id] = job;
  co_return build;
}

Async<Result<>> ImageBuilds::receive_context(Build::Handle build, const ByteSource& tar) {
  const auto found = jobs_.find(build->record.id);
  const auto job = found != jobs_.end() && build->awaits_context ? found->second.lock() : nullptr;
  if (!job) {
    // Another sender was first, and this one may not be listening until it has sent all.
    while (!CO_TRY(co_await tar()).empty()) {
    }
    co_return Result<>{};
  }
  Received received{CO_TRY(make_scratch(context_))};
  const std::string fingerprint = build->record.fingerprint;
  const auto place = co_await context_.share_of(build->record.owner).transfers.enter();
  const auto stored = co_await async::offload(async::Lane::transfer, [&] {
    return store_context([&] { return async::wait_for(tar); }, job->environment, fingerprint,
                         received);
  });
  // Only a fault in what was hashed is the build's own. After any other it waits for another
  // sender.
  if (!stored && stored.error().code == Errc::build_failed) {
    build->record.phase = "build";
    build->abort(stored.error());
    co_return Result<>{};
  }
  CO_TRY(stored);
  if (std::exchange(build->awaits_context, false)) job->context = std::move(received);
  build->note_change();
  co_return Result<>{};
}

Async<Result<>> ImageBuilds::make(Build& build, Job& job) {
  std::vector<Images::Image> bases;
  for (const std::string& name : job.context->dockerfile.images()) {
    bases.push_back(CO_TRY(co_await find_base(build, job, name)));
    build.images_in_use.push_back(bases.back()->id);
  }
  CO_TRY(co_await build.enter(
      "build",
      format("building {} on {}", build.record.fingerprint.substr(0, 12), build.record.provider)));
  const ImageRecord image = CO_TRY(co_await run_builder(build, job, bases));
  if (!job.environment.verify_command.empty()) CO_TRY(co_await verify(build, job, image));
  build.images_in_use.clear();
  const Build::Handle earlier = context_.builds.newest_like(build.record, {BuildState::ready});
  CO_TRY(co_await publish(build, image));
  if (earlier) ignore(co_await context_.builds.supersede(earlier));
  co_return Result<>{};
}

Async<Result<Images::Image>> ImageBuilds::find_base(Build& build, const Job& job,
                                                    const std::string& name) {
  const BuildRecord& record = build.record;
  build.record.phase = "pull";
  if (name == host_image)
    co_return fail(Errc::build_failed,
                   "a Dockerfile cannot start from the host image; name another");
  const auto find = [&]() -> Async<Result<Images::Image>> {
    co_return co_await images_.choose(record.owner, name, record.provider,
                                      job.provider.capabilities);
  };
  auto found = co_await find();
  if (found || name == base_image) co_return found;
  if (const Result<>& imports = job.provider.capabilities.imports; !imports) {
    co_return fail(Errc::build_failed, "FROM {} cannot be used: {}. Also, {}", name,
                   found.error().message, imports.error().message);
  }
  if (job.caller.is_member) {
    co_return fail(Errc::forbidden,
                   "there is no image {0}, and only the operator pulls; import it, or ask for "
                   "`berth --owner {1} image pull {0}`",
                   name, record.owner);
  }
  const auto turn = co_await pulling_bases_.lock();
  if (found = co_await find(); found) co_return found;
  CO_TRY(images_.check_importable(record.owner, name, record.provider));
  const ImageRecord draft{context_.new_id(), record.owner, name, record.provider};
  const auto pulled = co_await pull(build, name, draft);
  found = pulled ? co_await images_.publish(*pulled) : Failure(pulled.error());
  if (!found) ignore(co_await CO_TRY(context_.provider(record.provider))->remove_image(draft.id));
  co_return found;
}

Async<Result<ImageRecord>> ImageBuilds::run_builder(Build& build, const Job& job,
                                                    std::span<const Images::Image> bases) {
  provider::Provider& provider = *CO_TRY(context_.provider(build.record.provider));
  const std::string builder = provider::builder_for(build.record.provider);
  const auto site =
      builder == build.record.provider
          ? job.provider
          : CO_TRY(co_await describe_for(context_, build.record.owner,
                                         {.provider = builder, .settings = job.sandbox.settings}));
  const provider::Capabilities& can = site.capabilities;
  provider::ImageBuild order{.image_id = build.record.artifact,
                             .dockerfile = job.context->dockerfile,
                             .target = job.environment.target,
                             .context_tar = job.context->tar(),
                             .scratch = *job.context->scratch};
  for (const Images::Image& base : bases) {
    CO_TRY(co_await provider.lend_image(base->id));
    order.bases.push_back({base->id, {base->env, base->working_directory, base->user}});
  }

  Images::Image image;
  if (!can.host_image) {
    image = bases.empty() ? CO_TRY(co_await images_.choose(build.record.owner, std::nullopt,
                                                           build.record.provider, can))
                          : bases[0];
  }
  const SandboxRequest request{
      .provider = builder, .settings = job.sandbox.settings, .egress = job.sandbox.egress};
  const Sandboxes::Plan plan{
      CO_TRY(admit_for(context_, job.caller, request, site, image.get())).spec, image, can};
  ImageRecord made;
  CO_TRY(co_await Workshop::use(
      sandboxes_, build, plan, build.images_in_use, [&](Workshop& workshop) -> Async<Result<>> {
        auto built = co_await provider.build_image(order, workshop);
        if (!built && !built.error().message.contains(", and was denied")) {
          built.error().message +=
              workshop.sandbox().network().advise_on_denials(build.record.started_ms);
        }
        provider::FoundImage found = CO_TRY(std::move(built));
        std::erase(found.env, builders_path);
        if (found.working_directory == "/") found.working_directory.clear();
        made = complete(draft_for(build.record), std::move(found));
        co_return Result<>{};
      }));
  co_return made;
}

Async<Result<>> ImageBuilds::verify(Build& build, const Job& job, const ImageRecord& image) {
  const std::string& command = job.environment.verify_command;
  CO_TRY(co_await build.enter("verify", format("verifying it with {}", quote(command))));
  const Sandboxes::Plan plan{
      CO_TRY(admit_for(context_, job.caller, job.sandbox, job.provider, &image)).spec,
      std::make_shared<const ImageRecord>(image), job.provider.capabilities};
  co_return co_await Workshop::use(
      sandboxes_, build, plan, std::nullopt, [&](Workshop& workshop) -> Async<Result<>> {
        CO_TRY(co_await unpack_tar(workshop.access().guest, plan.spec.user, job.context->tar(),
                                   plan.spec.working_directory));
        co_return co_await workshop.execute(format("verifyCommand {}", quote(command)),
                                            {.script = verification_script(command)});
      });
}

Async<Result<>> ImageBuilds::publish(Build& build, const ImageRecord& image) {
  co_return co_await context_.builds.make_ready(build,
                                                [&](const BuildRecord& ready) -> Async<Result<>> {
                                                  CO_TRY(co_await images_.publish(image, &ready));
                                                  co_return Result<>{};
                                                });
}

Async<Result<ImageRecord>> ImageBuilds::pull(Build& build, const std::string& reference,
                                             ImageRecord image) {
  CO_TRY(co_await build.enter(
      "pull", format("pulling {} from {}", reference, provider::registry_of(reference))));
  const auto scratch = CO_TRY(make_scratch(context_));
  const std::string archive = CO_TRY(co_await pull_archive(context_, build, reference, *scratch));
  co_await build.say("unpacking it");
  co_return co_await images_.unpack(std::move(image), archive, *scratch);
}

Async<Result<Build::Handle>> ImageBuilds::request_pull(const Caller& caller,
                                                       const std::string& reference,
                                                       const std::string& name,
                                                       const std::string& provider) {
  if (caller.is_member) {
    co_return fail(
        Errc::forbidden,
        "only the operator pulls images; import one, or ask for `berth --owner {} image pull`",
        caller.owner);
  }
  CO_TRY(validate_image_name(reference));
  CO_TRY(context_.allowed_provider(provider));
  const std::string keeper = provider::keeper_of_images(provider);
  const auto description = co_await CO_TRY(context_.provider(keeper))->describe();
  CO_TRY(check_available(keeper, description));
  if (!description.capabilities.images)
    co_return fail(Errc::unsupported, "the {} provider runs only the host image", provider);
  CO_TRY(description.capabilities.imports);
  const BuildRecord wanted{.owner = caller.owner,
                           .kind = BuildKind::pull,
                           .provider = keeper,
                           .image = name,
                           .fingerprint = crypto::sha256_hex(reference)};
  if (auto shared = context_.builds.newest_like(wanted, {BuildState::queued, BuildState::building}))
    co_return shared;
  CO_TRY(images_.check_importable(caller.owner, name, provider));
  CO_TRY(check_floor(context_));
  co_return context_.builds.queue(
      wanted, context_.building.timeout, [this, reference](Build& build) -> Async<Result<>> {
        const ImageRecord image = CO_TRY(co_await pull(build, reference, draft_for(build.record)));
        co_return co_await publish(build, image);
      });
}

}  // namespace berth::broker
