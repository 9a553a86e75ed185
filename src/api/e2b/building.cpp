#include "api/e2b/building.hpp"

#include <algorithm>

#include "api/e2b/drafts.hpp"
#include "api/e2b/network.hpp"
#include "api/e2b/recipe.hpp"
#include "api/e2b/templates.hpp"
#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/random.hpp"
#include "broker/builds/workshop.hpp"
#include "broker/floor.hpp"
#include "image/context.hpp"

namespace berth::api::e2b {
namespace {

using async::Lane;
using broker::Build;
using store::TemplateRecord;

constexpr std::size_t max_tags = 100;
constexpr std::size_t max_command_bytes = 60 * kib;

std::string random_uuid() {
  return format("{}-{}-4{}-a{}-{}", random_hex(4), random_hex(2), random_hex(2).substr(1),
                random_hex(2).substr(1), random_hex(6));
}

// Sets where the recipe starts from, and what it inherits from there.
Async<Result<>> choose_origin(Call& call, Fields& fields, Recipe& recipe) {
  std::optional<std::string> origin = fields.text("fromTemplate");
  recipe.image = fields.text("fromImage").value_or("e2bdev/base");
  const std::string untagged = recipe.image.substr(0, recipe.image.rfind(":latest"));
  if (!origin && untagged == "e2bdev/base") recipe.image = base_image;
  if (!origin && untagged == "e2bdev/code-interpreter") recipe.image = interpreter_image;
  if (origin) {
    const auto [snapshot, built] = CO_TRY(co_await find_template(call, *origin));
    if (snapshot) co_return not_supported("building on a snapshot", "name a template or an image");
    recipe.image = built.image == host_image ? std::string(base_image) : built.image;
    if (recipe.start_command.empty() && recipe.ready_command.empty()) {
      recipe.start_command = built.start_command;
      recipe.ready_command = built.ready_command;
    }
  }
  CO_TRY(validate_image_name(recipe.image));

  broker::Context& context = call.broker.context;
  const std::string& provider = context.policy.default_provider;
  const auto description = co_await CO_TRY(context.allowed_provider(provider))->describe();
  const auto image = co_await call.broker.images.choose(call.owner, recipe.image, provider,
                                                        description.capabilities);
  if (!image && (recipe.image == base_image || recipe.image == interpreter_image)) {
    co_return fail(
        Errc::not_found,
        "there is no image {} to build on; the operator makes it with `images/base/build{}`",
        recipe.image, recipe.image == base_image ? "" : " --interpreter");
  }
  if (!image || !*image) co_return Result<>{};  // The build pulls it, or says why not.
  recipe.image_id = (*image)->id;
  if (origin && !(*image)->user.empty()) recipe.user = (*image)->user;
  if (origin) recipe.folder = (*image)->working_directory;
  co_return Result<>{};
}

// Returns whether any step asks not to be cached.
Result<bool> read_steps(Call& call, const json::Value* steps, Recipe& recipe,
                        std::vector<Drafts::Upload>& uploads) {
  if (steps == nullptr) return false;
  if (!steps->is_array()) return fail(Errc::invalid_request, "'steps' must be a list");
  bool is_forced = false;
  for (const json::Value& given : steps->get_array()) {
    Fields fields(given, "steps.");
    Step step{fields.text("type").value_or(""), fields.list_of_text("args")};
    is_forced = fields.boolean("force").value_or(false) || is_forced;
    const std::string hash = fields.text("filesHash").value_or("");
    TRY(fields.check());
    if (step.type == "COPY")
      step.tar_path = uploads.emplace_back(TRY(call.drafts.take_upload(call.owner, hash))).path();
    recipe.steps.push_back(std::move(step));
  }
  return is_forced;
}

std::string image_prefix(const TemplateRecord& record) {
  return format("e2b/{}:", record.name);
}

// A build of the same thing that is ready or under way, or else null.
Build::Handle find_cached(const Call& call, const TemplateRecord& wanted,
                          const std::string& fingerprint) {
  for (const Build::Handle& build : call.broker.context.builds.list(call.owner)) {
    const store::BuildRecord& record = build->record;
    if (record.fingerprint == fingerprint && record.image.starts_with(image_prefix(wanted)) &&
        record.state <= broker::BuildState::ready && !build->why_aborted()) {
      return build;
    }
  }
  return nullptr;
}

Async<Result<Build::Handle>> queue(Call& call, const TemplateRecord& wanted, const Recipe& recipe,
                                   const std::string& fingerprint, const std::string& tar_path) {
  const SandboxRequest profile{.writable_root = true,
                               .settings{wanted.cpu_cores, wanted.memory_mib},
                               .egress = granted_internet(call.broker.context, call.owner),
                               .environment = environment_of(recipe),
                               .fingerprint = fingerprint};
  const std::string image = image_prefix(wanted) + wanted.id.substr(0, 8);
  broker::ImageBuilds& builds = call.broker.image_builds;
  const Build::Handle build = CO_TRY(
      co_await builds.request(call.caller(), profile, image, broker::Reuse::nothing_finished));
  const auto tar = CO_TRY(open_at(AT_FDCWD, tar_path, O_RDONLY));
  const auto read_piece = [&]() -> Result<std::string> {
    std::string piece(archive::block_size, '\0');
    piece.resize(TRY(read_some(tar.get(), piece)));
    return piece;
  };
  const Result<> received = co_await builds.receive_context(
      build, [&] { return async::offload(Lane::blocking, read_piece); });
  if (!received) build->abort(received.error());
  co_return build;
}

Async<> tidy_after(broker::Broker* broker, Build::Handle build, std::string name) {
  co_await build->changed.until([&] { return build->is_over(); });
  ignore(co_await tidy_template(*broker, build->record.owner, std::move(name)));
}

}  // namespace

Async<Result<>> announce_build(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::string given = fields.text("name").value_or(fields.text("alias").value_or(""));
  Drafts::Build build{.record{.owner = call.owner,
                              .id = random_uuid(),
                              .cpu_cores = fields.number("cpuCount"),
                              .memory_mib = fields.integer("memoryMB"),
                              .tagged_ms = unix_time_ms()},
                      .tags = fields.list_of_text("tags")};
  ignore(fields.integer("minFreeDiskMb"));  // A sandbox shares the broker's disk.
  CO_TRY(fields.finish());
  CO_TRY(validate(Settings{build.record.cpu_cores, build.record.memory_mib}));
  const TemplateName name = CO_TRY(TemplateName::parse(given));
  CO_TRY(check_not_a_snapshots(call, name.name));
  build.record.name = name.name;
  const bool adds_tag = given.contains(':') || build.tags.empty();
  if (adds_tag && std::ranges::count(build.tags, name.tag) == 0)
    build.tags.insert(build.tags.begin(), name.tag);
  if (build.tags.size() > max_tags)
    co_return fail(Errc::too_large, "a build may have {} tags at most", max_tags);
  for (const std::string& tag : build.tags) CO_TRY(validate_tag(tag));

  json::Object reply{{"templateID", name.name},
                     {"buildID", build.record.id},
                     {"public", false},
                     {"names", json::Array{name.name}},
                     {"aliases", json::Array{name.name}},
                     {"tags", json::Array(build.tags.begin(), build.tags.end())}};
  CO_TRY(call.drafts.add(std::move(build)));
  co_return co_await call.reply(202, std::move(reply));
}

Async<Result<>> offer_upload(Call& call) {
  const http::Request& request = call.exchange.request();
  const std::string& hash = call.path_value("hash");
  if (hash.size() > 128) co_return fail(Errc::invalid_request, "that is not a hash");
  const std::string token = CO_TRY(call.drafts.claim_upload(call.owner, hash));
  const bool is_secure =
      call.broker.context.has_tls || header_of(request, "X-Forwarded-Proto") == "https";
  const std::string url = format("{}://{}/templates/uploads/{}", is_secure ? "https" : "http",
                                 to_utf8(header_of(request, "Host")), token);
  co_return co_await call.reply(201, json::Object{{"present", false}, {"url", url}});
}

Async<Result<>> receive_upload(Call& call) {
  broker::Context& context = call.broker.context;
  const std::string& token = call.path_value("token");
  const auto check_room_for = [&](std::uint64_t more) -> Result<> {
    const std::uint64_t taken = TRY(call.drafts.with_token(token)).owners_bytes;
    if (more <= image::max_context_bytes - taken) return {};
    return fail(Errc::too_large, "the files that wait for builds may be {} at most",
                human_size(image::max_context_bytes));
  };
  CO_TRY(check_room_for(call.exchange.body_length().value_or(0)));
  std::uint64_t* const arriving = CO_TRY(call.drafts.with_token(token)).arriving;
  Drafts::Upload received{.scratch = CO_TRY(make_scratch(context))};
  const Defer end([&] { *arriving -= received.size; });
  const auto file = CO_TRY(open_at(AT_FDCWD, received.path(), O_WRONLY | O_CREAT | O_EXCL, 0600));
  for (std::string piece; !(piece = CO_TRY(co_await call.exchange.read_some())).empty();) {
    CO_TRY(check_room_for(piece.size()));
    received.size += piece.size();
    *arriving += piece.size();
    CO_TRY(check_floor(context));
    CO_TRY(co_await async::offload(Lane::blocking, [&] { return write_all(file.get(), piece); }));
  }
  Drafts::Upload& upload = *CO_TRY(call.drafts.with_token(token)).upload;
  upload.scratch = received.scratch;
  upload.size = std::exchange(received.size, 0);
  *arriving -= upload.size;
  co_return co_await call.exchange.respond({200});
}

Async<Result<>> begin_build(Call& call) {
  broker::Context& context = call.broker.context;
  const json::Value body = CO_TRY(co_await call.json_body());
  auto [record, tags] = CO_TRY(call.drafts.take(call.owner, call.path_value("build")));
  Fields fields(body);
  Recipe recipe{.start_command = fields.text("startCmd").value_or(""),
                .ready_command = fields.text("readyCmd").value_or("")};
  std::vector<Drafts::Upload> uploads;
  bool is_forced = CO_TRY(read_steps(call, fields.value("steps"), recipe, uploads));
  is_forced = fields.boolean("force").value_or(false) || is_forced;
  CO_TRY(refuse_if_given(fields, "fromImageRegistry",
                         "the operator can pull it with `berth image pull`"));
  if (std::max(recipe.start_command.size(), recipe.ready_command.size()) > max_command_bytes)
    co_return fail(Errc::too_large, "a start or ready command may be {} at most",
                   human_size(max_command_bytes));
  CO_TRY(co_await choose_origin(call, fields, recipe));
  CO_TRY(fields.finish());
  CO_TRY(co_await context.with_store(
      [&](store::Store& store) { return check_room_for_tags(store, record, tags); }));

  const auto scratch = CO_TRY(make_scratch(context));
  const std::string tar_path = *scratch + "/context.tar";
  std::shared_ptr<void> place = co_await context.share_of(call.owner).transfers.enter();
  const std::string fingerprint = CO_TRY(
      co_await async::offload(Lane::transfer, [&] { return write_context(recipe, tar_path); }));
  place.reset();
  Build::Handle build = is_forced ? nullptr : find_cached(call, record, fingerprint);
  if (!build) build = CO_TRY(co_await queue(call, record, recipe, fingerprint, tar_path));

  record.build = build->record.id;
  record.image = build->record.image;
  record.start_command = recipe.start_command;
  record.ready_command = recipe.ready_command;
  record.tagged_ms = unix_time_ms();
  CO_TRY(co_await context.with_store([&](store::Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      for (const std::string& tag : tags) {
        record.tag = tag;
        TRY(store.put(record));
      }
      return {};
    });
  }));
  async::spawn(tidy_after(&call.broker, build, record.name));
  co_return co_await call.exchange.respond({202});
}

}  // namespace berth::api::e2b
