#include "broker/images.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "image/source.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using store::ImageRecord;
using store::Store;

constexpr std::uint64_t max_archive_bytes = 64 * gib;

std::string scratch_root(const Context& context) {
  return context.home + "/imports";
}

Async<Result<>> remove_folder(std::string path) {
  co_return co_await async::offload(Lane::blocking, [&] { return remove_tree(AT_FDCWD, path); });
}

Async<Result<>> spool(const ByteSource& source, const std::string& path) {
  const auto file = CO_TRY(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  for (std::uint64_t size = 0; size <= max_archive_bytes;) {
    const std::string piece = CO_TRY(co_await source());
    if (piece.empty()) co_return Result<>{};
    size += piece.size();
    CO_TRY(co_await async::offload(Lane::blocking, [&] { return write_all(file.get(), piece); }));
  }
  co_return fail(Errc::too_large, "an image's archive may be {} GiB at most",
                 max_archive_bytes / gib);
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

}  // namespace

Async<Result<>> Images::recover() {
  for (auto& record :
       CO_TRY(co_await context_.with_store([](Store& store) { return store.images(); }))) {
    by_name_[{record.owner, record.name}] = std::make_shared<const ImageRecord>(record);
  }
  CO_TRY(co_await remove_folder(scratch_root(context_)));
  CO_TRY(make_directory(AT_FDCWD, scratch_root(context_), 0700));
  for (const std::string& name : context_.policy.allowed_providers) {
    provider::Provider& provider = *CO_TRY(context_.provider(name));
    for (const auto& id : (co_await provider.list_images()).value_or(std::vector<std::string>{})) {
      const auto is_this = [&](const auto& entry) { return entry.second->id == id; };
      if (std::ranges::none_of(by_name_, is_this)) ignore(co_await provider.remove_image(id));
    }
  }
  co_return Result<>{};
}

Result<Images::Image> Images::find(const std::string& owner, const std::string& name) const {
  if (const auto found = by_name_.find({owner, name}); found != by_name_.end())
    return found->second;
  return fail(
      Errc::image_not_found,
      "there is no image {}; `berth image ls` lists them, and `berth image import` adds one",
      quote(name));
}

std::vector<Images::Image> Images::list(const std::string& owner) const {
  std::vector<Image> images;
  for (const auto& [key, image] : by_name_) {
    if (image->owner == owner) images.push_back(image);
  }
  return images;
}

Result<> Images::check_unused(const std::string& owner, const std::string& name) const {
  const auto image = find(owner, name);
  const auto user = image ? find_user(**image) : std::nullopt;
  if (!user) return {};
  return fail(Errc::conflict, "the sandbox {} uses the image {}; remove it first", quote(*user),
              quote(name));
}

Async<Result<Images::Image>> Images::import(const std::string& owner, const std::string& name,
                                            const std::string& provider,
                                            const ByteSource& archive) {
  CO_TRY(validate_image_name(name));
  CO_TRY(refuse_built_in(name));
  CO_TRY(check_unused(owner, name));
  const auto description = co_await CO_TRY(context_.allowed_provider(provider))->describe();
  CO_TRY(description.available());
  if (!description.capabilities.images) {
    co_return fail(Errc::unsupported, "the {} provider runs only the host image", provider);
  }

  const ImageRecord draft{.id = random_hex(8), .owner = owner, .name = name, .provider = provider};
  const std::string scratch = format("{}/{}", scratch_root(context_), draft.id);
  auto unpacked = co_await unpack(draft, scratch, archive);
  ignore(co_await remove_folder(scratch));
  Result<Image> image =
      unpacked ? co_await publish(std::move(*unpacked)) : Failure(unpacked.error());
  if (!image) ignore(co_await discard(draft));
  co_return image;
}

Async<Result<ImageRecord>> Images::unpack(ImageRecord image, const std::string& scratch,
                                          const ByteSource& archive) {
  CO_TRY(make_directories(AT_FDCWD, scratch + "/layers"));
  CO_TRY(co_await spool(archive, scratch + "/archive"));
  auto source = CO_TRY(co_await async::offload(Lane::blocking, [&] {
    return image::read_source(scratch + "/archive", scratch + "/layers");
  }));
  CO_TRY(co_await CO_TRY(context_.provider(image.provider))->import_image(image.id, source.layers));
  image.env = std::move(source.config.env);
  image.working_directory = std::move(source.config.working_directory);
  image.user = std::move(source.config.user);
  image.layers = std::ssize(source.layers);
  image.size_bytes = total_size(source.layers);
  image.created_ms = unix_time_ms();
  co_return image;
}

Async<Result<Images::Image>> Images::publish(ImageRecord record) {
  const auto turn = co_await changing_.lock();
  CO_TRY(check_unused(record.owner, record.name));
  // Out of sight while its row changes, so that no new sandbox can take the image being replaced.
  auto replaced = by_name_.extract({record.owner, record.name});
  const auto saved = co_await context_.with_store([&](Store& store) { return store.put(record); });
  if (!saved) {
    by_name_.insert(std::move(replaced));
    co_return Failure(saved.error());
  }
  const auto image = std::make_shared<const ImageRecord>(std::move(record));
  by_name_[{image->owner, image->name}] = image;
  log::info("image_imported", {{"image", image->name}, {"bytes", image->size_bytes}});
  if (replaced) ignore(co_await discard(*replaced.mapped()));
  co_return image;
}

Async<Result<>> Images::remove(const std::string& owner, const std::string& name) {
  CO_TRY(refuse_built_in(name));
  const auto turn = co_await changing_.lock();
  const Image image = CO_TRY(find(owner, name));
  CO_TRY(check_unused(owner, name));
  auto entry = by_name_.extract({owner, name});
  auto erased = co_await context_.with_store([&](Store& store) { return store.erase(*image); });
  if (erased) co_return co_await discard(*image);
  by_name_.insert(std::move(entry));
  co_return erased;
}

Async<Result<>> Images::discard(const ImageRecord& image) {
  co_return co_await CO_TRY(context_.provider(image.provider))->remove_image(image.id);
}

}  // namespace berth::broker
