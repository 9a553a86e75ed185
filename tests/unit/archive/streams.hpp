#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "archive/tar.hpp"
#include "support/tar_builder.hpp"
#include "support/temp_folder.hpp"

namespace berth::test {

using Names = std::vector<std::string>;

inline UniqueFd memory_file() {
  return must(own(::memfd_create("tar", MFD_CLOEXEC), "make a file"));
}

inline std::string content_of(const UniqueFd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return must(read_all(file.get(), gib));
}

inline Result<std::string> packed(const TempFolder& folder,
                                  const archive::PackOptions& options = {}) {
  const auto file = memory_file();
  TRY(archive::pack(folder.fd(), file.get(), options));
  return content_of(file);
}

inline Result<> unpack_bytes(std::string_view tar, const TempFolder& folder,
                             const archive::UnpackOptions& options = {}) {
  const auto file = memory_file();
  must(write_all(file.get(), tar));
  ::lseek(file.get(), 0, SEEK_SET);
  return archive::unpack(file.get(), folder.fd(), options);
}

// "d/d/d", for three levels.
inline std::string nested(std::size_t levels) {
  std::string path = "d";
  while (--levels > 0) path += "/d";
  return path;
}

}  // namespace berth::test
