#include "provider/docker/loading.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "image/digest.hpp"

namespace berth::provider::docker {
namespace {

using json::Array;
using json::Object;

// Returns the layer's digest.
Result<std::string> add_layer(archive::Writer& tar, const std::string& name,
                              const std::string& path) {
  const auto file = TRY(open_at(AT_FDCWD, path, O_RDONLY));
  const off_t size = TRY(check(::lseek(file.get(), 0, SEEK_END), "measure a layer"));
  ::lseek(file.get(), 0, SEEK_SET);
  TRY(tar.add_entry({.kind = archive::Kind::file, .path = name, .mode = 0644, .size = size}));
  image::Digester digester;
  std::string block(archive::block_size, '\0');
  while (const std::size_t count = TRY(read_some(file.get(), block))) {
    digester.add({block.data(), count});
    TRY(tar.add_content({block.data(), count}));
  }
  return digester.finish();
}

// As `docker save` would write it.
Result<> write_image(archive::Writer& tar, const std::string& tag, const std::string& architecture,
                     std::span<const std::string> layers) {
  Array names;
  Array digests;
  for (const std::string& layer : layers) {
    const std::string name = format("{}.tar", names.size());
    digests.emplace_back(TRY(add_layer(tar, name, layer)));
    names.emplace_back(name);
  }
  const Object config{{"architecture", architecture},
                      {"os", "linux"},
                      {"config", Object{}},
                      {"rootfs", Object{{"type", "layers"}, {"diff_ids", digests}}}};
  const Object manifest{
      {"Config", "config.json"}, {"RepoTags", Array{json::Value(tag)}}, {"Layers", names}};
  TRY(add_file(tar, "config.json", json::serialize(config)));
  return add_file(tar, "manifest.json", json::serialize(Array{json::Value(manifest)}));
}

}  // namespace

Async<Result<>> write_tar(Exchange& exchange,
                          const std::function<Result<>(archive::Writer&)>& fill) {
  co_return co_await async::offload(async::Lane::transfer, [&]() -> Result<> {
    archive::Writer tar(
        [&](std::string_view bytes) {
          return async::wait_for([&] { return exchange.write(bytes); });
        },
        archive::Writer::Times::whole_seconds);
    TRY(tar.start());
    TRY(fill(tar));
    return tar.finish();
  });
}

Async<Result<>> send_tar(Engine& engine, std::string_view method, const std::string& path,
                         const std::function<Result<>(archive::Writer&)>& fill) {
  const auto exchange = CO_TRY(co_await engine.open(bulk_patience));
  CO_TRY(co_await exchange->begin(method, path));
  const auto written = co_await write_tar(*exchange, fill);
  co_return co_await exchange->conclude(written);
}

Result<> add_file(archive::Writer& tar, const std::string& path, std::string_view content,
                  mode_t mode) {
  TRY(tar.add_entry(
      {.kind = archive::Kind::file, .path = path, .mode = mode, .size = std::ssize(content)}));
  return content.empty() ? Result<>{} : tar.add_content(content);
}

Async<Result<>> load_layers(Engine& engine, const std::string& tag,
                            std::span<const std::string> layers) {
  const std::string architecture = text_at(CO_TRY(co_await engine.get("/version")), {"Arch"});
  auto loaded = co_await send_tar(engine, "POST", "/images/load?quiet=1", [&](auto& tar) {
    return write_image(tar, tag, architecture, layers);
  });
  if (!failed_with(loaded, Errc::internal)) co_return loaded;
  co_return fail(Errc::invalid_request, "the image cannot be unpacked. {}", loaded.error().message);
}

}  // namespace berth::provider::docker
