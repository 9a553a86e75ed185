#include "image/source.hpp"

#include <sys/stat.h>

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "image/digest.hpp"
#include "image/manifests.hpp"

namespace berth::image {
namespace {

struct File {
  std::string path;
  UniqueFd fd;
  std::uint64_t size = 0;

  [[nodiscard]] Extent extent() const { return {fd.get(), 0, size}; }
};

Result<File> open_file(const std::string& path) {
  auto fd = TRY(open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (::fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail(Errc::invalid_request, "{} is not a regular file", quote(path));
  }
  return File{path, std::move(fd), static_cast<std::uint64_t>(status.st_size)};
}

// Also feeds what it writes to `digester`, if there is one.
Result<File> decompress(Extent input, const std::string& path, std::uint64_t limit,
                        Digester* digester = nullptr) {
  File file{path, TRY(open_at(AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL, 0600))};
  TRY(read_decompressed(input, limit, [&](std::string_view bytes) -> Result<> {
    if (!write_all(file.fd.get(), bytes)) return fail_errno("write {}", quote(path));
    if (digester != nullptr) digester->add(bytes);
    file.size += bytes.size();
    return {};
  }));
  return file;
}

Result<File> open_uncompressed(const std::string& path, const std::string& scratch) {
  auto file = TRY(open_file(path));
  if (!TRY(is_compressed(file.extent()))) return file;
  return decompress(file.extent(), scratch + "/archive.tar", max_decompressed_size);
}

Result<std::vector<std::string>> extract_layers(const Bundle& bundle, std::span<const Layer> layers,
                                                const std::string& scratch) {
  std::vector<std::string> paths;
  std::map<std::pair<std::uint64_t, std::string>, std::string> extracted;  // A layer may repeat.
  std::uint64_t allowance = max_decompressed_size;
  for (const auto& [blob, diff_id] : layers) {
    // An uncompressed layer's two digests are the same, and hashing it once is enough.
    const Extent content = TRY(bundle.find({blob.name, blob.digest == diff_id ? "" : blob.digest}));
    auto& path = extracted[{content.offset, diff_id}];
    if (path.empty()) {
      path = format("{}/layer-{}.tar", scratch, paths.size());
      Digester digester;
      allowance -= TRY(decompress(content, path, allowance, &digester)).size;
      TRY(require_digest(blob.name, diff_id, digester.finish()));
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace

Result<Source> read_source(const std::string& archive_path, const std::string& scratch) {
  const auto tar = TRY(open_uncompressed(archive_path, scratch));
  const auto bundle = TRY(Bundle::open(tar.extent()));
  auto image = TRY(find_image(bundle));
  if (!image) return Source{.layers = {tar.path}};
  return Source{std::move(image->config), TRY(extract_layers(bundle, image->layers, scratch))};
}

}  // namespace berth::image
