#pragma once

#include "base/fd.hpp"
#include "image/context.hpp"
#include "image/dockerignore.hpp"

namespace berth::image {

// A context on the user's own disk. These calls block.
class ContextFolder {
 public:
  // `path` is from `boundary`, the folder that neither it nor any link in it may lead out of.
  static Result<ContextFolder> open(const std::string& boundary, const std::string& path);

  // The path in the context of the file that `path` leads to, which .dockerignore then spares.
  Result<std::string> require_file(const std::string& path);

  [[nodiscard]] Result<Manifest> scan() const;
  Result<> pack(int output) const;

 private:
  // Is given a file's descriptor with it.
  using Visit = std::function<Result<>(const archive::Entry&, int)>;

  Result<> walk(int folder, const std::string& folder_path, const Visit& visit) const;
  Result<> visit_one(int folder, const std::string& name, archive::Entry entry,
                     const Visit& visit) const;
  [[nodiscard]] Result<> check_link(const archive::Entry& link) const;
  [[nodiscard]] std::string shown(const std::string& path) const;

  UniqueFd boundary_;
  UniqueFd folder_;
  std::string boundary_name_;
  std::string path_;  // From the boundary, through no link.
  Dockerignore ignored_;
};

}  // namespace berth::image
