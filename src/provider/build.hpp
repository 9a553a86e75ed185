#pragma once

#include <functional>

#include "image/recipe.hpp"
#include "provider/provider.hpp"

namespace berth::provider {

struct ImageBuild {
  std::string image_id;  // Of the image to make.
  image::Dockerfile dockerfile;
  std::vector<image::Dockerfile::Base> bases;  // Each reference is an image's id.
  std::string target;
  std::string context_tar;
  std::string scratch;  // A folder on the broker's host, which is removed afterwards.
};

// A running sandbox, whose limits and egress grant a build's steps are to have. It is of the host
// image where there is one.
class Workshop {
 public:
  using Sink = std::function<Async<Result<>>(std::string_view)>;

  virtual ~Workshop() = default;

  [[nodiscard]] virtual const std::string& machine_id() const = 0;
  [[nodiscard]] virtual const Settings& settings() const = 0;
  // That lead programs to the sandbox's way out. None is a secret.
  [[nodiscard]] virtual StringMap variables() const = 0;

  virtual Async<> log(std::string_view text) = 0;
  // While the result is held, `interrupt` is called if the build is given up.
  [[nodiscard]] virtual std::shared_ptr<void> on_abort(std::function<void()> interrupt) = 0;

  // These two act as root. The command's error output is logged, and it must exit with 0.
  virtual Async<Result<>> unpack(const std::string& tar_path, const std::string& folder) = 0;
  virtual Async<Result<>> run(std::vector<std::string> argv, std::string input, Sink output) = 0;
  // All its output is logged.
  virtual Async<Result<>> take(const image::Recipe::Step& step) = 0;
};

}  // namespace berth::provider
