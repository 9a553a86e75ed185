#include "provider/kubernetes/images.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "provider/native/buildah.hpp"

namespace berth::provider::kubernetes {
namespace {

constexpr Milliseconds longest_transfer = std::chrono::hours(1);

// What the kubelet and the runtime add to an image's variables.
bool is_the_clusters(std::string_view entry) {
  return entry.starts_with("KUBERNETES_") || entry.starts_with("HOSTNAME=") || entry == "HOME=/" ||
         entry == "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
}

Result<FoundImage> described(const Pod& pod, std::string_view output) {
  FoundImage image;
  for (const std::string_view line : split(trim(output), '\n')) {
    const auto text = from_hex(line);
    if (!text) return fail(Errc::unavailable, "the log of the pod that read the image is garbled");
    if (image.working_directory.empty()) {
      image.working_directory = *text;
    } else if (!is_the_clusters(*text) &&
               std::ranges::count(pod.injected_variables, text->substr(0, text->find('='))) == 0) {
      image.env.push_back(*text);
    }
  }
  if (image.working_directory == "/") image.working_directory.clear();
  return image;
}

// By its digest if it was pulled, so that every node has the same one though the tag moves. One
// that was loaded into a node may have a digest that no registry knows.
std::string pinned(const std::string& reference, std::string_view image_id) {
  const auto at_sign = image_id.find('@');
  if (reference.contains('@') || at_sign == std::string_view::npos) return reference;
  const std::string repository = reference.substr(0, reference.find(':', reference.rfind('/') + 1));
  if (!image_id.substr(0, at_sign).ends_with(repository)) return reference;
  return repository + std::string(image_id.substr(at_sign));
}

}  // namespace

json::Object ImageRecord::to_json() const {
  return {{"reference", reference},
          {"onNodes", is_on_nodes},
          {"pushedAs", pushed_as},
          {"lent", is_lent}};
}

ImageRecord ImageRecord::from_json(const json::Value& value) {
  return {text_at(value, {"reference"}), flag_at(value, {"onNodes"}), text_at(value, {"pushedAs"}),
          flag_at(value, {"lent"})};
}

// berth's own images are in no public registry, and someone else's might take their names.
ImageName Images::resolve(const std::string& name) const {
  const std::string& chosen = cluster_.choices.base_image;
  if (name == base_image && !chosen.empty()) return {chosen};
  const bool is_berths = name == base_image || name == dev_image || name == interpreter_image;
  return {is_berths ? "berth-" + name : name, is_berths};
}

Async<Result<ImageRecord>> Images::record_of(const std::string& id) {
  const auto record = CO_TRY(co_await ledger_.find(id));
  if (record && !record->reference.empty()) co_return *record;
  co_return fail(
      Errc::image_not_found,
      "BERTH_HOME/kubernetes has lost the record of the sandbox's image; restore it from "
      "a backup");
}

Async<Result<ImageName>> Images::find(const std::string& id) {
  const ImageRecord record = CO_TRY(co_await record_of(id));
  co_return ImageName{record.reference, record.is_on_nodes};
}

// A pod reads it, so the broker needs no way to its registry, and a pull that would fail does now.
Async<Result<FoundImage>> Images::adopt(const std::string& id, const std::string& name) {
  const ImageName image = resolve(name);
  const auto runner = CO_TRY(co_await cluster_.begin_errand(sandbox_role, image, {"describe"}));
  const auto read = co_await cluster_.output_of(runner);
  if (failed_with(read, Errc::image_not_found)) {
    co_return fail(Errc::image_not_found, "there is no image {}: {}; {}", quote(name),
                   read.error().message,
                   name == base_image
                       ? "set providers.kubernetes.base_image, or import one with images/base/build"
                       : "check its name and providers.kubernetes.pull_secrets, or add it with "
                         "`berth image import`");
  }
  if (!read)
    co_return fail(read.error().code, "cannot read the image {}: {}", quote(name),
                   read.error().message);
  FoundImage found = CO_TRY(described(read->first, read->second));
  const std::string reference =
      image.is_on_nodes ? image.reference : pinned(image.reference, read->first.image_id);
  CO_TRY(co_await ledger_.put(id, {reference, image.is_on_nodes}));
  co_return found;
}

Async<Result<>> Images::push(const std::string& id, std::span<const std::string> layers,
                             const Registry::Watch& watch) {
  const std::string& repository = cluster_.choices.registry;
  ImageRecord record{.pushed_as = format("{}:{}", repository, id)};
  CO_TRY(co_await ledger_.put(id, record));
  const auto digest = co_await registry_.push(record.pushed_as, layers, watch);
  // The tag is written last, so there is nothing to remove, and the registry may stay out of reach.
  if (!digest) ignore(co_await ledger_.erase(id));
  record.reference = format("{}@{}", repository, CO_TRY(digest));
  co_return co_await ledger_.put(id, record);
}

Async<Result<>> Images::import(const std::string& id, std::span<const std::string> layers) {
  co_return co_await push(id, layers, kill_after(longest_transfer));
}

Async<Result<FoundImage>> Images::build(const ImageBuild& build, Workshop& workshop) {
  CO_TRY(find_buildah());
  const std::string tar = build.scratch + "/image.tar";
  FoundImage image = CO_TRY(co_await run_buildah(build, workshop, tar));
  co_await workshop.log(format("berth: pushing it to {}\n", cluster_.choices.registry));
  CO_TRY(co_await push(build.image_id, {&tar, 1}, [&](std::function<void()> kill) {
    return workshop.on_abort(std::move(kill));
  }));
  co_return image;
}

Async<Result<>> Images::lend(const std::string& id) {
  const auto turn = co_await lending_.lock();
  if (std::ranges::count(CO_TRY(co_await builder_.list_images()), id) > 0) co_return Result<>{};
  ImageRecord record = CO_TRY(co_await record_of(id));
  if (record.is_on_nodes) {
    co_return fail(Errc::build_failed,
                   "the image {} is only on the cluster's nodes, so a build cannot start from it; "
                   "import it with `berth image import`",
                   record.reference);
  }
  record.is_lent = true;
  CO_TRY(co_await ledger_.put(id, record));
  co_return co_await registry_.pull(
      record.reference, kill_after(longest_transfer),
      [&](std::span<const std::string> layers) { return builder_.import_image(id, layers); });
}

Async<Result<>> Images::remove(const std::string& id) {
  const auto record = CO_TRY(co_await ledger_.find(id));
  if (!record) co_return Result<>{};
  if (record->is_lent) CO_TRY(co_await builder_.remove_image(id));
  if (!record->pushed_as.empty()) CO_TRY(co_await registry_.remove(record->pushed_as));
  co_return co_await ledger_.erase(id);
}

Async<Result<std::vector<std::string>>> Images::list() {
  return ledger_.keys();
}

}  // namespace berth::provider::kubernetes
