#include "provider/docker/images.hpp"

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "image/digest.hpp"
#include "provider/docker/furnishing.hpp"
#include "provider/docker/loading.hpp"

namespace berth::provider::docker {
namespace {

constexpr std::string_view plain_repository = "berth-image";
constexpr std::string_view boot_repository = "berth-boot";
constexpr std::size_t key_size = 32;

std::string plain_name(const std::string& id) {
  return format("{}:{}", plain_repository, id);
}

std::string workshop_name(const std::string& id) {
  return "berth-furnish-" + id;
}

// With a tag, so that the engine cannot take it for the beginning of an image's id.
std::string reference_for(const std::string& name) {
  if (name == base_image || name == dev_image) return format("berth-{}:latest", name);
  return split_path(name).name.contains(':') ? name : name + ":latest";
}

Result<std::string> read_guest() {
  return read_file(AT_FDCWD, TRY(installed_program("bin/berth-guest")), 60 * mib);
}

std::string digest_of(std::string_view bytes) {
  image::Digester digester;
  digester.add(bytes);
  const std::string digest = digester.finish();
  return digest.substr(digest.size() - key_size);
}

FoundImage described(const json::Value& image) {
  FoundImage found{.working_directory = text_at(image, {"Config", "WorkingDir"}),
                   .user = text_at(image, {"Config", "User"}),
                   .layers = std::ssize(list_at(image, {"RootFS", "Layers"})),
                   .size_bytes = number_at(image, {"Size"})};
  for (const auto& entry : list_at(image, {"Config", "Env"})) found.env.push_back(text_at(entry));
  return found;
}

}  // namespace

Async<Result<>> Images::import(const std::string& id, std::span<const std::string> layers) {
  CO_TRY(make_directory(AT_FDCWD, mark_, 0700));
  co_return co_await load_layers(engine_, plain_name(id), layers);
}

Async<Result<FoundImage>> Images::adopt(const std::string& id, const std::string& name) {
  const std::string reference = reference_for(name);
  const Failure missing = fail(Errc::image_not_found, "Docker has no image {}", quote(reference));
  // It goes into a path, which the engine would tidy up.
  if (reference.contains("..") || reference.contains("//") || reference.contains("/./")) {
    co_return missing;
  }
  const auto found = co_await engine_.get(format("/images/{}/json", reference));
  if (failed_with(found, Errc::not_found) || failed_with(found, Errc::invalid_request)) {
    co_return missing;
  }
  const json::Value image = CO_TRY(found);
  CO_TRY(make_directory(AT_FDCWD, mark_, 0700));
  CO_TRY(co_await add_tag(text_at(image, {"Id"}), plain_repository, id));
  co_return described(image);
}

Async<Result<FoundImage>> Images::build(const Facts& facts, ImageBuild build, Workshop& workshop) {
  CO_TRY(make_directory(AT_FDCWD, mark_, 0700));
  for (auto& base : build.bases) {
    // The engine would pull one that it lacked.
    CO_TRY(co_await key_of(base.reference));
    base.reference = plain_name(base.reference);
  }
  const std::string name = plain_name(build.image_id);
  CO_TRY(co_await run_builder(engine_, facts, build, name, workshop));
  ignore(co_await clear_after_build(engine_, build.image_id));
  co_return described(CO_TRY(co_await engine_.get(format("/images/{}/json", name))));
}

Async<Result<>> Images::remove(const std::string& id) {
  CO_TRY(co_await remove_container(engine_, workshop_name(id)));
  CO_TRY(co_await remove_furnished(id));
  CO_TRY(co_await engine_.remove("/images/" + plain_name(id)));
  co_return co_await clear_after_build(engine_, id);
}

// A broker that has never used Docker does not wait for it as it starts.
Async<Result<std::vector<std::string>>> Images::list() {
  if (!exists(AT_FDCWD, mark_)) co_return std::vector<std::string>{};
  co_return co_await tags_in(plain_repository);
}

Async<Result<std::string>> Images::bootable(const std::string& id) {
  const std::string key = CO_TRY(co_await key_of(id));
  const std::string name = format("{}:{}-{}", boot_repository, id, key);
  const std::string path = format("/images/{}/json", name);
  if (co_await engine_.get(path)) co_return name;
  const auto turn = co_await furnishing_.lock();
  if (!co_await engine_.get(path)) CO_TRY(co_await make_bootable(id, key));
  co_return name;
}

Async<Result<std::string>> Images::key_of(const std::string& id) {
  if (guest_digest_.empty()) {
    guest_digest_ = digest_of(CO_TRY(co_await async::offload(async::Lane::blocking, read_guest)));
  }
  const auto image = co_await engine_.get(format("/images/{}/json", plain_name(id)));
  if (failed_with(image, Errc::not_found)) {
    co_return fail(Errc::image_not_found,
                   "the sandbox's image, {}, was removed from Docker; remove the sandbox and the "
                   "image with `berth rm` and `berth image rm`, and make them again",
                   plain_name(id));
  }
  co_return digest_of(
      format("{} {} {}", furnishing_version, guest_digest_, text_at(CO_TRY(image), {"Id"})));
}

Async<Result<>> Images::make_bootable(const std::string& id, const std::string& key) {
  ignore(co_await remove_furnished(id));  // One that a container still uses stays.
  const std::string tag = format("{}-{}", id, key);
  // Another name for the same image, or another broker, may have done the work.
  for (const std::string& other : CO_TRY(co_await tags_in(boot_repository))) {
    const std::string name = format("{}:{}", boot_repository, other);
    if (other.ends_with(key) && co_await add_tag(name, boot_repository, tag)) co_return Result<>{};
  }
  const std::string guest = CO_TRY(co_await async::offload(async::Lane::blocking, read_guest));
  const Furnishing job{.source = plain_name(id),
                       .workshop = workshop_name(id),
                       .guest_program = guest,
                       .repository = std::string(boot_repository),
                       .tag = tag};
  co_return co_await furnish(engine_, job);
}

Async<Result<std::vector<std::string>>> Images::tags_in(std::string_view repository) {
  const auto images =
      CO_TRY(co_await engine_.get("/images/json?" + filter("reference", repository)));
  const std::string prefix = format("{}:", repository);
  std::vector<std::string> tags;
  for (const json::Value& image : list_at(images)) {
    for (const json::Value& entry : list_at(image, {"RepoTags"})) {
      const std::string name = text_at(entry);
      if (name.starts_with(prefix)) tags.push_back(name.substr(prefix.size()));
    }
  }
  co_return tags;
}

Async<Result<>> Images::remove_furnished(const std::string& id) {
  for (const std::string& tag : CO_TRY(co_await tags_in(boot_repository))) {
    if (!tag.starts_with(id + "-")) continue;
    CO_TRY(co_await engine_.remove(format("/images/{}:{}", boot_repository, tag)));
  }
  co_return Result<>{};
}

Async<Result<>> Images::add_tag(const std::string& image, std::string_view repository,
                                const std::string& tag) {
  CO_TRY(co_await engine_.call("POST",
                               format("/images/{}/tag?repo={}&tag={}", image, repository, tag)));
  co_return Result<>{};
}

}  // namespace berth::provider::docker
