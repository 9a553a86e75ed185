#pragma once

#include <string>
#include <vector>

#include <archive.h>
#include <archive_entry.h>

#include "base/text.hpp"
#include "image/digest.hpp"
#include "image/manifests.hpp"
#include "support/tar_builder.hpp"

// Makes up image archives.
namespace berth::test {

using Strings = std::vector<std::string>;

inline std::string digest_of(std::string_view bytes) {
  image::Digester digester;
  digester.add(bytes);
  return digester.finish();
}

inline std::string hex_of(std::string_view bytes) {
  return digest_of(bytes).substr(std::string_view("sha256:").size());
}

inline std::string compressed(std::string_view bytes, const char* method) {
  std::string output(bytes.size() + kib, '\0');
  std::size_t used = 0;
  archive* writer = ::archive_write_new();
  archive_entry* entry = ::archive_entry_new();
  ::archive_entry_set_filetype(entry, AE_IFREG);
  ::archive_write_add_filter_by_name(writer, method);
  ::archive_write_set_format_raw(writer);
  ::archive_write_open_memory(writer, output.data(), output.size(), &used);
  ::archive_write_header(writer, entry);
  ::archive_write_data(writer, bytes.data(), bytes.size());
  ::archive_write_free(writer);
  ::archive_entry_free(entry);
  return output.substr(0, used);
}

inline std::string configuration(const Strings& layers, std::string_view settings = "null",
                                 std::string_view architecture = image::host_architecture) {
  Strings ids;
  for (const auto& layer : layers) ids.push_back('"' + digest_of(layer) + '"');
  return berth::format(
      R"({{"os":"linux","architecture":"{}","config":{},"rootfs":{{"diff_ids":[{}]}}}})",
      architecture, settings, join(ids, ","));
}

inline std::string platform(std::string_view architecture, std::string_view variant = "") {
  return berth::format(R"(,"platform":{{"os":"linux","architecture":"{}","variant":"{}"}})",
                       architecture, variant);
}

inline std::string tagged(std::string_view name) {
  return berth::format(R"(,"annotations":{{"org.opencontainers.image.ref.name":"{}"}})", name);
}

// Refers to a blob. `more` is from `platform` or `tagged`.
inline std::string descriptor(std::string_view blob, std::string_view more = "") {
  return berth::format(R"({{"digest":"{}"{}}})", digest_of(blob), more);
}

inline std::string index_of(const Strings& descriptors) {
  return R"({"manifests":[)" + join(descriptors, ",") + "]}";
}

struct Layout {
  // Stores a blob, and returns its descriptor.
  std::string add(const std::string& blob, std::string_view more = "") {
    members.push_back(tar_file("./blobs/sha256/" + hex_of(blob), blob));
    return descriptor(blob, more);
  }

  std::string add_image(const std::string& config, const Strings& blobs,
                        std::string_view more = "") {
    Strings layers;
    for (const auto& blob : blobs) layers.push_back(add(blob));
    return add(berth::format(R"({{"config":{},"layers":[{}]}})", add(config), join(layers, ",")),
               more);
  }

  [[nodiscard]] std::string tar(const Strings& descriptors) const {
    return tar_without_end(members) + tar_of({tar_file("./oci-layout", "{}"),
                                              tar_file("./index.json", index_of(descriptors))});
  }

  std::vector<TarEntry> members;
};

// An item of the list in the manifest.json of `docker save`.
inline std::string docker_item(std::string_view tag, std::string_view config,
                               const Strings& layers) {
  return berth::format(R"({{"RepoTags":["{}"],"Config":"{}","Layers":["{}"]}})", tag, config,
                       join(layers, R"(",")"));
}

}  // namespace berth::test
