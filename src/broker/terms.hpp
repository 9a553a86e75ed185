#pragma once

#include <map>

#include "broker/sandboxes.hpp"

namespace berth::broker {

using store::Ending;

// Ends the sandboxes that have a term, each at its time or when asked. Calls for one take turns.
class Terms {
 public:
  using Handle = Sandboxes::Handle;

  Terms(Context& context, Sandboxes& sandboxes) : context_(context), sandboxes_(sandboxes) {}

  Async<> run_for_ever();

  using Wake = std::function<Async<Result<>>()>;

  // For a sandbox that was made with a term. Does nothing if it has been started before.
  Async<Result<>> begin(Handle sandbox, const Wake& wake);

  // Fails with `conflict` if the term is over.
  Async<Result<>> move_end(Handle sandbox, std::int64_t ends_ms);

  // Makes a running term last until then at least, or begins another after `wake` has succeeded.
  // Says whether it began one.
  Async<Result<bool>> extend(Handle sandbox, std::int64_t ends_ms, const Wake& wake);

  // Says whether the term was running. Where a provider cannot pause, the sandbox is stopped.
  Async<Result<bool>> end(Handle sandbox, Ending how);

  // While the result is held, `cut` is called when the sandbox's term ends.
  [[nodiscard]] std::shared_ptr<void> on_end(const Sandbox& sandbox, std::function<void()> cut);

 private:
  void note(const store::Term& term);
  Async<> expire(Handle sandbox);
  Async<Result<>> close(Handle sandbox, Ending how);
  Async<Result<>> save(Sandbox& sandbox, store::Term term);

  Context& context_;
  Sandboxes& sandboxes_;
  std::int64_t next_ms_ = 0;
  async::Event sooner_;
  std::set<std::string> expiring_;
  async::Semaphore places_{8};
  std::multimap<std::string, std::function<void()>> to_cut_;
};

}  // namespace berth::broker
