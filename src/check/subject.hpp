#pragma once

#include <memory>
#include <string>
#include <vector>

#include "broker/commands.hpp"
#include "wire/codec.hpp"

namespace berth::checking {

// A sandbox under examination. All that it does, it does as an ordinary command.
class Subject {
 public:
  using Words = std::vector<std::string>;

  // From a command's working directory, since a provider without isolation has no /work.
  static std::string in_work(std::string_view name) { return format("../work/{}", name); }

  broker::Sandboxes::Handle sandbox;

  // Starts the sandbox if need be.
  Async<Result<>> install_probe(std::string program);

  Async<Result<broker::Collected>> run(Words argv);

  // Each runs berth-probe, and fails with its complaint if it does.
  Async<Result<std::string>> act(Words action);
  template <typename Observation>
  Async<Result<Observation>> observe(Words action) {
    co_return wire::decode<Observation>(CO_TRY(co_await act(std::move(action))));
  }

  // It listens on every address for as long as `task` lives.
  struct Listening {
    std::unique_ptr<broker::Task> task;
    std::uint16_t port = 0;
  };
  Async<Result<Listening>> listen();

  // Fails the command that is under way, and all later ones.
  void abandon();
  [[nodiscard]] Result<> check_wanted() const;

 private:
  Async<Result<std::unique_ptr<broker::Task>>> begin(Words argv, bool open_input);

  broker::Task* awaited_ = nullptr;
  bool is_abandoned_ = false;
};

}  // namespace berth::checking
