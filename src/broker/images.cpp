#include "broker/images.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "image/source.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using provider::keeper_of_images;
using store::ImageRecord;
using store::Store;

constexpr std::uint64_t max_archive_bytes = 64 * gib;

store::CleanupRecord cleanup_of(const ImageRecord& image) {
  return {image.id,      store::ArtifactKind::image, image.provider, image.owner, image.name,
          unix_time_ms()};
}

Async<Result<>> remove_folder(std::string path) {
  co_return co_await async::offload(Lane::blocking, [&] { return remove_tree(AT_FDCWD, path); });
}

Async<Result<>> spool(const ByteSource& source, const std::string& path) {
  const auto file = CO_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  for (std::uint64_t size = 0;;) {
    const std::string piece = CO_TRY(co_await source());
    if (piece.empty()) co_return Result<>{};
    size += piece.size();
    CO_TRY(check_archive_size(size));
    CO_TRY(co_await async::offload(Lane::blocking, [&] { return write_all(file.get(), piece); }));
  }
}

Async<> clear_away(provider::Provider& provider, std::string id) {
  ignore(co_await provider.remove_image(id));
}

std::int64_t total_size(const std::vector<std::string>& paths) {
  std::int64_t total = 0;
  for (const std::string& path : paths) {
    struct stat status{};
    if (::stat(path.c_str(), &status) == 0) total += status.st_size;
  }
  return total;
}

Result<> refuse_built_in(const std::string& name) {
  if (name != host_image) return {};
  return fail(Errc::invalid_request,
              "'host' is the built-in image; it cannot be replaced or removed");
}

Failure no_image(const std::string& name) {
  const bool is_berths = name == base_image || name == dev_image;
  return fail(
      Errc::image_not_found, "there is no image {}; `berth image ls` lists them, and {}",
      quote(name),
      is_berths ? format("images/{}/build makes this one", name) : "`berth image import` adds one");
}

}  // namespace

Result<> check_archive_size(std::uint64_t bytes) {
  if (bytes <= max_archive_bytes) return {};
  return fail(Errc::too_large, "an image's archive may be {} GiB at most", max_archive_bytes / gib);
}

ImageRecord complete(ImageRecord draft, provider::FoundImage found) {
  draft.env = std::move(found.env);
  draft.working_directory = std::move(found.working_directory);
  draft.user = std::move(found.user);
  draft.layers = found.layers;
  draft.size_bytes = found.size_bytes;
  draft.created_ms = unix_time_ms();
  return draft;
}

Images::Images(Context& context) : context_(context) {
  context_.cleanups.retire = [this](const std::string& id) -> Async<Result<>> {
    if (!with_id(id)) co_return Result<>{};
    const auto turn = co_await changing_.lock();
    const auto image = with_id(id);
    co_return image ? co_await unlist(*image) : Result<>{};
  };
}

Images::Key Images::key_of(const ImageRecord& image) {
  return {image.owner, image.name, image.provider};
}

ImageRecord Images::draft(const Key& key) const {
  const auto& [owner, name, provider] = key;
  return {context_.new_id(), owner, name, provider};
}

Async<Result<>> Images::recover() {
  for (auto& record :
       CO_TRY(co_await context_.with_store([](Store& store) { return store.images(); }))) {
    by_name_[key_of(record)] = std::make_shared<const ImageRecord>(record);
  }
  const auto restored =
      CO_TRY(co_await context_.with_store([](Store& store) { return store.restored_images(); }));
  CO_TRY(co_await remove_folder(context_.scratch()));
  CO_TRY(make_directory(AT_FDCWD, context_.scratch(), 0700));
  for (const std::string& name : context_.policy.allowed_providers) {
    provider::Provider& provider = *CO_TRY(context_.provider(keeper_of_images(name)));
    const auto listed = co_await provider.list_images();
    if (!listed) continue;
    for (const std::string& id : restored) {
      const Image image = with_id(id).value_or(nullptr);
      if (!image || image->provider != keeper_of_images(name)) continue;
      if (std::ranges::count(*listed, id) > 0) continue;
      log::warning("image_missing", {{"owner", image->owner}, {"image", image->name}});
      missing_[key_of(*image)] = std::make_shared<ImageRecord>(*image);
      context_.missing_images.insert(id);
      by_name_.erase(key_of(*image));
    }
    for (const std::string& id : *listed) {
      if (!id.starts_with(context_.identity) || with_id(id)) continue;
      if ((co_await provider.describe()).capabilities.is_remote) {
        async::spawn(clear_away(provider, id));  // The start does not wait for a vendor.
      } else {
        co_await clear_away(provider, id);
      }
    }
  }
  co_return Result<>{};
}

std::string Images::usual_name(const provider::Capabilities& can) const {
  const std::string& chosen = context_.policy.default_image;
  if (can.images && !chosen.empty() && chosen != host_image) return chosen;
  return std::string(can.host_image ? host_image : base_image);
}

Async<Result<Images::Image>> Images::choose(const std::string& owner,
                                            const std::optional<std::string>& name,
                                            const std::string& provider,
                                            const provider::Capabilities& can) {
  const std::string wanted = name.value_or(usual_name(can));
  const bool may_use_operators = owner == operator_owner || wanted == usual_name(can) ||
                                 wanted == base_image || wanted == interpreter_image ||
                                 wanted == dev_image;
  if (wanted == host_image) {
    if (may_use_operators) co_return nullptr;
    co_return fail(
        Errc::forbidden,
        "the host image is the operator's to choose; leave `image` out, or import your own");
  }
  if (const auto own = find(owner, wanted, provider)) co_return own->front();
  if (may_use_operators) {
    auto adopted =
        co_await adopt({std::string(operator_owner), wanted, keeper_of_images(provider)});
    if (adopted || adopted.error().code != Errc::image_not_found) co_return adopted;
    // Where a name is looked for in a registry, there are many ways for it not to be found.
    if (can.is_remote && !can.lifecycle.keeps_files() && !find(owner, wanted, ""))
      co_return adopted;
  }
  const Image others = CO_TRY(find(owner, wanted, "")).front();
  co_return fail(Errc::unsupported, "the image {} is for the {} provider; import it for {} too",
                 quote(wanted), others->provider, provider);
}

Async<Result<Images::Image>> Images::choose(const std::string& owner, const SandboxRequest& request,
                                            const provider::Capabilities& can) {
  const std::string provider =
      keeper_of_images(request.provider.value_or(context_.policy.default_provider));
  if (!request.fingerprint) co_return co_await choose(owner, request.image, provider, can);
  const Build::Handle build = context_.builds.newest_like(
      {.owner = owner, .provider = provider, .fingerprint = *request.fingerprint},
      {BuildState::ready});
  if (const auto image = build ? with_id(build->record.artifact) : no_image("")) co_return image;
  const Build::Handle tried = context_.builds.newest_like(
      {.owner = owner, .provider = provider, .fingerprint = *request.fingerprint},
      {BuildState::queued, BuildState::building, BuildState::failed});
  std::string reason = "`berth deploy` builds it";
  if (const Result<> admitted = context_.builds.check_admitted(provider); !admitted)
    reason = admitted.error().message;
  if (!can.builds)
    reason = format("that provider cannot build one: {}", can.builds.error().message);
  if (tried && !tried->is_over())
    reason = format("the build {} is still under way", tried->record.id);
  if (tried && tried->is_over()) {
    reason = format("its build failed (`berth build logs {}`): {}", tried->record.id,
                    tried->record.error);
  }
  co_return fail(Errc::not_built, "the environment {} is not ready on the {} provider; {}",
                 request.fingerprint->substr(0, 12), provider, reason);
}

Async<Result<Images::Image>> Images::adopt(const Key& key) {
  co_await adoption_ended_.until([&] { return !adopting_.contains(key); });
  if (const auto found = by_name_.find(key); found != by_name_.end()) co_return found->second;
  adopting_.insert(key);
  const Defer end([&] {
    adopting_.erase(key);
    adoption_ended_.notify();
  });
  ImageRecord record = draft(key);
  if (!validate_image_name(record.name)) co_return no_image(record.name);
  auto found = CO_TRY(
      co_await CO_TRY(context_.provider(record.provider))->adopt_image(record.id, record.name));
  record = complete(std::move(record), std::move(found));
  auto image = co_await publish(record);
  if (!image) ignore(co_await discard(record));
  co_return image;
}

bool Images::is_current(const Image& image) const {
  const auto found = by_name_.find(key_of(*image));
  return found != by_name_.end() && found->second == image;
}

Result<Images::Image> Images::with_id(const std::string& id) const {
  for (const auto& [key, image] : by_name_) {
    if (image->id == id) return image;
  }
  return no_image(id);
}

Result<Images::Image> Images::of_sandbox(const std::string& id) const {
  for (const auto& [key, image] : missing_) {
    if (image->id == id) return image;
  }
  return with_id(id);
}

Result<std::vector<Images::Image>> Images::find(const std::string& owner, const std::string& name,
                                                const std::string& provider) const {
  std::vector<Image> images;
  for (auto next = by_name_.lower_bound({owner, name, ""});
       next != by_name_.end() && next->second->owner == owner && next->second->name == name;
       ++next) {
    if (provider.empty() || next->second->provider == keeper_of_images(provider))
      images.push_back(next->second);
  }
  if (images.empty()) return no_image(name);
  return images;
}

std::vector<Images::Image> Images::list(const std::string& owner) const {
  std::vector<Image> images;
  for (const auto& [key, image] : by_name_) {
    if (image->owner == owner) images.push_back(image);
  }
  return images;
}

Result<> Images::check_room_for(const Key& key) const {
  if (by_name_.contains(key)) return {};
  const std::string& owner = std::get<0>(key);
  return context_.members.check_quota(owner, &store::Quotas::images, std::ssize(list(owner)) + 1);
}

Result<> Images::check_unused(const Key& key) const {
  const auto found = by_name_.find(key);
  if (found == by_name_.end()) return {};
  const ImageRecord& image = *found->second;
  const auto used_by = [&](std::string_view kind, const std::string& user,
                           std::string_view advice) {
    return fail(Errc::conflict, "the {} {} uses the image {}; {} first", kind, quote(user),
                quote(image.name), advice);
  };
  if (const auto sandbox = find_user(image)) return used_by("sandbox", *sandbox, "remove it");
  if (const auto build = context_.builds.using_image(image.id))
    return used_by("build", build->record.id, "let it end");
  const Build::Handle maker = context_.builds.with_artifact(image.id);
  if (!maker || maker->record.kind != BuildKind::environment ||
      maker->record.state != BuildState::ready)
    return {};
  const auto profile = context_.profiles.with_fingerprint(image.owner, maker->record.fingerprint);
  const bool is_deployed_there =
      profile &&
      keeper_of_images(profile->spec.provider.value_or(context_.policy.default_provider)) ==
          image.provider;
  return is_deployed_there
             ? used_by("agent", profile->agent, "remove it, or deploy another environment")
             : Result<>{};
}

Result<> Images::check_importable(const std::string& owner, const std::string& name,
                                  const std::string& provider) const {
  TRY(validate_image_name(name));
  TRY(refuse_built_in(name));
  const Key key{owner, name, keeper_of_images(provider)};
  TRY(check_unused(key));
  return check_room_for(key);
}

Async<Result<Images::Image>> Images::import(const std::string& owner, const std::string& name,
                                            const std::string& provider,
                                            const ByteSource& archive) {
  CO_TRY(check_importable(owner, name, provider));
  CO_TRY(context_.allowed_provider(provider));
  const std::string keeper = keeper_of_images(provider);
  const auto description = co_await CO_TRY(context_.provider(keeper))->describe();
  CO_TRY(description.available());
  if (!description.capabilities.images) {
    co_return fail(Errc::unsupported, "the {} provider runs only the host image", provider);
  }
  CO_TRY(description.capabilities.imports);

  const ImageRecord blank = draft({owner, name, keeper});
  const std::string scratch = format("{}/{}", context_.scratch(), blank.id);
  auto unpacked = co_await receive(blank, scratch, archive);
  ignore(co_await remove_folder(scratch));
  Result<Image> image =
      unpacked ? co_await publish(std::move(*unpacked)) : Failure(unpacked.error());
  if (!image) ignore(co_await discard(blank));
  co_return image;
}

Async<Result<ImageRecord>> Images::receive(ImageRecord image, const std::string& scratch,
                                           const ByteSource& archive) {
  CO_TRY(make_directories(AT_FDCWD, scratch));
  CO_TRY(co_await spool(archive, scratch + "/archive"));
  co_return co_await unpack(std::move(image), scratch + "/archive", scratch);
}

Async<Result<ImageRecord>> Images::unpack(ImageRecord image, const std::string& archive,
                                          const std::string& scratch) {
  CO_TRY(make_directories(AT_FDCWD, scratch + "/layers"));
  auto source = CO_TRY(co_await async::offload(
      Lane::blocking, [&] { return image::read_source(archive, scratch + "/layers"); }));
  CO_TRY(co_await CO_TRY(context_.provider(image.provider))->import_image(image.id, source.layers));
  co_return complete(std::move(image),
                     {.env = std::move(source.config.env),
                      .working_directory = std::move(source.config.working_directory),
                      .user = std::move(source.config.user),
                      .layers = std::ssize(source.layers),
                      .size_bytes = total_size(source.layers)});
}

Async<Result<Images::Image>> Images::publish(ImageRecord record, const store::BuildRecord* build) {
  const auto turn = co_await changing_.lock();
  CO_TRY(check_unused(key_of(record)));
  CO_TRY(check_room_for(key_of(record)));
  // Out of sight while its row changes, so that no new sandbox can take the image being replaced.
  auto replaced = by_name_.extract(key_of(record));
  const auto missing = missing_.find(key_of(record));
  const auto image = missing != missing_.end() ? missing->second : std::make_shared<ImageRecord>();
  const auto saved = co_await context_.with_store([&](Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      if (!image->id.empty()) TRY(store.repoint_sandboxes(image->id, record.id));
      if (replaced) TRY(store.put(cleanup_of(*replaced.mapped())));
      if (build != nullptr) TRY(store.put(*build));
      return store.put(record);
    });
  });
  if (!saved) {
    by_name_.insert(std::move(replaced));
    co_return Failure(saved.error());
  }
  *image = std::move(record);  // In place, for the sandboxes that hold a missing one.
  missing_.erase(key_of(*image));
  by_name_[key_of(*image)] = image;
  log::info("image_imported", {{"image", image->name}, {"bytes", image->size_bytes}});
  if (replaced) co_await clean_up_after(*replaced.mapped());
  co_return image;
}

Async<Result<>> Images::remove(const std::string& owner, const std::string& name,
                               const std::string& provider) {
  CO_TRY(refuse_built_in(name));
  const auto turn = co_await changing_.lock();
  for (const Image& image : CO_TRY(find(owner, name, provider))) {
    CO_TRY(co_await unlist(image));
    co_await clean_up_after(*image);
  }
  co_return Result<>{};
}

Async<Result<>> Images::unlist(Image image) {
  CO_TRY(check_unused(key_of(*image)));
  auto entry = by_name_.extract(key_of(*image));
  const auto erased = co_await context_.with_store([&](Store& store) {
    return context_.repository.freeing_transaction([&]() -> Result<> {
      TRY(store.put(cleanup_of(*image)));
      return store.erase(*image);
    });
  });
  if (!erased) by_name_.insert(std::move(entry));
  co_return erased;
}

Async<> Images::clean_up_after(const ImageRecord& image) {
  co_await context_.cleanups.add_and_try(cleanup_of(image));
  if (const Build::Handle build = context_.builds.with_artifact(image.id)) {
    build->is_cleaned_up = true;
    ignore(co_await context_.builds.supersede(build));
  }
}

Async<Result<>> Images::discard(const ImageRecord& image) {
  co_return co_await CO_TRY(context_.provider(image.provider))->remove_image(image.id);
}

}  // namespace berth::broker
