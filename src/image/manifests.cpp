#include "image/manifests.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "image/digest.hpp"
#include "json/parts.hpp"

namespace berth::image {
namespace {

// Go writes null for whatever is empty, and these take a missing or mistyped value as an empty one.
using json::at;
using json::list_at;
using json::text_at;

constexpr std::size_t max_manifests = 256;
constexpr int max_index_depth = 4;
constexpr std::string_view blob_folder = "blobs/sha256/";

Failure malformed(std::string_view what) {
  return fail(Errc::invalid_request, "the image is malformed: {}; build or save it again", what);
}

Result<Blob> blob_of(const json::Value& descriptor) {
  const auto digest = text_at(descriptor, {"digest"});
  if (!is_digest(digest)) return malformed(quote(digest) + " is not a SHA-256 digest");
  return Blob{std::string(blob_folder) + digest.substr(digest.find(':') + 1), digest};
}

// Docker states a digest only by naming a file after it: "HEX.json" or "blobs/sha256/HEX".
Blob blob_named(const std::string& name) {
  if (!name.ends_with(".json") && !name.contains(blob_folder)) return {name, ""};
  const auto base = split_path(name).name;
  const auto digest = "sha256:" + base.substr(0, base.find('.'));
  return {name, is_digest(digest) ? digest : ""};
}

bool is_attestation(const json::Value& descriptor) {
  return !at(descriptor, {"artifactType"}).is_null() ||
         !at(descriptor, {"annotations", "vnd.docker.reference.type"}).is_null() ||
         text_at(descriptor, {"platform", "os"}) == "unknown";
}

Result<Config> config_of(const json::Value& settings) {
  Config config{.working_directory = text_at(settings, {"WorkingDir"}),
                .user = text_at(settings, {"User"})};
  if ((config.working_directory + config.user).contains('\0')) {
    return malformed("WORKDIR or USER has a NUL character");
  }
  for (const auto& item : list_at(settings, {"Env"})) {
    const auto& variable = config.env.emplace_back(text_at(item));
    if (!variable.contains('=') || variable.starts_with('=') || variable.contains('\0')) {
      return malformed("an ENV entry is not NAME=value");
    }
  }
  return config;
}

// An image that can run here. Its configuration is read again if it is chosen, not held.
struct Candidate {
  std::string name;
  std::string variant;
  Blob configuration;
  std::vector<Blob> layers;
};

// Gathers the images in an archive, then chooses among them.
class Survey {
 public:
  explicit Survey(const Bundle& bundle) : bundle_(bundle) {}

  Result<> add_docker_list(const json::Value& list) {
    for (const auto& manifest : list_at(list)) {
      TRY(count_manifest());
      const json::Array& tags = list_at(manifest, {"RepoTags"});
      Candidate image{.name = tags.empty() ? "" : text_at(tags.front()),
                      .configuration = blob_named(text_at(manifest, {"Config"}))};
      for (const auto& layer : list_at(manifest, {"Layers"})) {
        image.layers.push_back(blob_named(text_at(layer)));
      }
      TRY(add(std::move(image)));
    }
    return {};
  }

  // Blobs for other platforms are often left out of a layout, so they are never opened.
  Result<> add_oci_index(const json::Value& index, const std::string& index_name, int depth) {
    if (depth > max_index_depth) {
      return fail(Errc::too_large,
                  "the archive nests more than {} indexes; save only the one image",
                  max_index_depth);
    }
    for (const auto& descriptor : list_at(index, {"manifests"})) {
      if (is_attestation(descriptor) || !runs_here(at(descriptor, {"platform"}))) continue;
      TRY(count_manifest());
      auto name = text_at(descriptor, {"annotations", "org.opencontainers.image.ref.name"});
      if (name.empty()) name = index_name;
      const auto document = TRY(bundle_.read_json(TRY(blob_of(descriptor))));
      if (at(document, {"manifests"}).is_array()) {
        TRY(add_oci_index(document, name, depth + 1));
      } else {
        TRY(add_oci_manifest(document, name, variant_of(at(descriptor, {"platform"}))));
      }
    }
    return {};
  }

  Result<Candidate> choose() {
    if (candidates_.empty()) return none_found();
    // The lowest variant of an architecture runs on every processor.
    const auto lowest = std::ranges::min(candidates_, {}, &Candidate::variant).variant;
    std::erase_if(candidates_, [&](const Candidate& image) { return image.variant != lowest; });
    if (candidates_.size() == 1) return std::move(candidates_.front());

    std::vector<std::string> names;
    names.reserve(candidates_.size());
    for (const auto& image : candidates_) {
      names.push_back(quote(image.name.empty() ? image.configuration.name : image.name));
    }
    return fail(Errc::invalid_request,
                "the archive holds several images ({}); save only the one to import",
                join(names, ", "));
  }

 private:
  static std::string variant_of(const json::Value& platform) {
    const auto variant = text_at(platform, {"variant"});
    return variant == "v1" || variant == "v8" ? "" : variant;  // The defaults of amd64 and arm64.
  }

  Result<> add_oci_manifest(const json::Value& manifest, std::string name, std::string variant) {
    Candidate image{
        std::move(name), std::move(variant), TRY(blob_of(at(manifest, {"config"}))), {}};
    for (const auto& layer : list_at(manifest, {"layers"})) {
      image.layers.push_back(TRY(blob_of(layer)));
    }
    return add(std::move(image));
  }

  Result<> add(Candidate image) {
    if (image.layers.size() > max_layers) {
      return fail(Errc::too_large, "the image has {} layers and the limit is {}; squash it",
                  image.layers.size(), max_layers);
    }
    // One image is listed once for each of its tags, and for each way of compressing it.
    const auto is_same = [&](const Candidate& other) {
      return other.configuration.name == image.configuration.name;
    };
    if (std::ranges::any_of(candidates_, is_same)) return {};
    if (runs_here(TRY(bundle_.read_json(image.configuration)))) {
      candidates_.push_back(std::move(image));
    }
    return {};
  }

  // Takes a descriptor's platform or an image's configuration, and notes those that are foreign.
  bool runs_here(const json::Value& platform) {
    const auto system = text_at(platform, {"os"});
    const auto architecture = text_at(platform, {"architecture"});
    if ((system.empty() || system == "linux") &&
        (architecture.empty() || architecture == host_architecture)) {
      return true;
    }
    if (foreign_.size() < max_manifests) foreign_.insert(quote(system + '/' + architecture));
    return false;
  }

  Result<> count_manifest() {
    if (++manifests_ <= max_manifests) return {};
    return fail(Errc::too_large, "the archive has more than {} manifests; save only the one image",
                max_manifests);
  }

  [[nodiscard]] Failure none_found() const {
    if (foreign_.empty()) return malformed("its index lists no image");
    return fail(Errc::unsupported,
                "the image is for {0} and this machine is linux/{1}; pull or build it with "
                "`--platform linux/{1}`",
                join(std::vector(foreign_.begin(), foreign_.end()), ", "), host_architecture);
  }

  const Bundle& bundle_;
  std::vector<Candidate> candidates_;
  std::set<std::string> foreign_;
  std::size_t manifests_ = 0;
};

Result<Image> image_of(const Bundle& bundle, const Candidate& chosen) {
  const auto configuration = TRY(bundle.read_json(chosen.configuration));
  const json::Array& diff_ids = list_at(configuration, {"rootfs", "diff_ids"});
  if (diff_ids.size() != chosen.layers.size()) {
    return malformed(format("its manifest lists {} layers and its configuration {}",
                            chosen.layers.size(), diff_ids.size()));
  }
  Image image{.config = TRY(config_of(at(configuration, {"config"})))};
  for (std::size_t index = 0; index < diff_ids.size(); ++index) {
    image.layers.push_back({chosen.layers[index], text_at(diff_ids[index])});
  }
  return image;
}

// A root file system may well have files with the same names as an image's, so content decides.
bool file_mentions(const Bundle& bundle, const std::string& name, std::string_view words) {
  return bundle.read_start({name, ""}).value_or("").contains(words);
}

// Forms of image that would otherwise pass for a root file system.
Result<> refuse_other_formats(const Bundle& bundle) {
  if (file_mentions(bundle, "repositories", "{\"")) {
    return fail(Errc::unsupported,
                "the archive has no manifest; save it with Docker 1.10 or later");
  }
  if (file_mentions(bundle, "version", "Directory Transport")) {
    return fail(Errc::unsupported,
                "this is skopeo's `dir:` format; copy the image to `oci:` instead");
  }
  return {};
}

}  // namespace

Result<std::optional<Image>> find_image(const Bundle& bundle) {
  const bool is_docker = file_mentions(bundle, "manifest.json", "\"Layers\"");
  if (!is_docker && !bundle.contains("oci-layout")) {
    TRY(refuse_other_formats(bundle));
    return std::nullopt;
  }
  TRY(bundle.require_all_known());

  // Newer Docker writes both. Its own list names just what was saved, and the index may name more.
  Survey survey(bundle);
  if (is_docker) {
    TRY(survey.add_docker_list(TRY(bundle.read_json({"manifest.json", ""}))));
  } else {
    TRY(survey.add_oci_index(TRY(bundle.read_json({"index.json", ""})), "", 1));
  }
  return TRY(image_of(bundle, TRY(survey.choose())));
}

}  // namespace berth::image
