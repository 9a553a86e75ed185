#pragma once

#include "broker/builds/steps.hpp"
#include "provider/build.hpp"

namespace berth::broker {

// A sandbox at work for a build, whose log gets what its commands print.
class Workshop final : public provider::Workshop {
 public:
  using Work = std::function<Async<Result<>>(Workshop&)>;

  // Makes the sandbox, does the work and removes the sandbox, at once if the build is given up.
  static Async<Result<>> use(Sandboxes& sandboxes, Build& build, const Sandboxes::Plan& plan,
                             std::optional<std::vector<std::string>> bases, const Work& work);

  [[nodiscard]] Sandbox& sandbox() const { return sandbox_; }
  [[nodiscard]] const Access& access() const { return access_; }

  // Fails unless it exits with 0. `what` names it then. Without `output`, that is logged too.
  Async<Result<>> execute(std::string_view what, const CommandRequest& command,
                          const Sink& output = {});

  [[nodiscard]] const std::string& machine_id() const override { return sandbox_.record().id; }
  [[nodiscard]] const Settings& settings() const override { return sandbox_.spec().settings; }
  [[nodiscard]] StringMap variables() const override { return sandbox_.network().variables(); }
  Async<> log(std::string_view text) override { return build_.log(text); }
  std::shared_ptr<void> on_abort(std::function<void()> interrupt) override {
    return build_.on_abort(std::move(interrupt));
  }
  Async<Result<>> unpack(const std::string& tar_path, const std::string& folder) override;
  Async<Result<>> run(std::vector<std::string> argv, std::string input, Sink output) override;
  Async<Result<>> take(const image::Recipe::Step& step) override;

 private:
  Workshop(Build& build, Sandbox& sandbox, Access access)
      : build_(build), sandbox_(sandbox), access_(std::move(access)) {}

  Build& build_;
  Sandbox& sandbox_;
  Access access_;
};

// Makes an empty folder, and removes it when the last holder lets go.
Result<std::shared_ptr<const std::string>> make_scratch(const Context& context);

}  // namespace berth::broker
