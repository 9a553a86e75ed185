#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "image/bundle.hpp"
#include "image/source.hpp"

namespace berth::image {

// This machine's architecture, as images name it.
#ifdef __x86_64__
inline constexpr std::string_view host_architecture = "amd64";
#elifdef __aarch64__
inline constexpr std::string_view host_architecture = "arm64";
#elif defined(__riscv) && __riscv_xlen == 64
inline constexpr std::string_view host_architecture = "riscv64";
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
inline constexpr std::string_view host_architecture = "ppc64le";
#elifdef __s390x__
inline constexpr std::string_view host_architecture = "s390x";
#else
#error "Add the name that OCI images give this architecture."
#endif

struct Layer {
  Blob blob;
  std::string diff_id;  // The digest of the tar, once decompressed.
};

struct Image {
  Config config;
  std::vector<Layer> layers;
};

// The one image for this machine in an OCI layout or the output of `docker save`. Nothing if the
// archive is neither.
Result<std::optional<Image>> find_image(const Bundle& bundle);

}  // namespace berth::image
