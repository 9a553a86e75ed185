#include "base/defer.hpp"
#include "broker/broker.hpp"
#include "broker/floor.hpp"
#include "workspace/upkeep.hpp"

namespace berth::broker {
namespace {

// Leaves most of the threads for calls that someone is waiting on.
constexpr std::size_t rounds_at_once = 4;

// A slow commit holds up only its own sandbox's next round.
class Committer {
 public:
  explicit Committer(Broker& broker) : broker_(broker) {}

  Async<> run() {
    for (;;) {
      co_await async::sleep(broker_.context.repository.options.commit_interval);
      for (const Sandboxes::Handle& sandbox : broker_.sandboxes.all()) {
        if (!sandbox->needs_round() || under_way_.contains(sandbox.get())) continue;
        co_await one_ended_.until([this] { return under_way_.size() < rounds_at_once; });
        under_way_.insert(sandbox.get());
        async::spawn(do_round(sandbox));
      }
    }
  }

 private:
  Async<> do_round(Sandboxes::Handle sandbox) {
    const Defer finish([&] {
      under_way_.erase(sandbox.get());
      one_ended_.notify();
    });
    co_await sandbox->do_round();
  }

  Broker& broker_;
  std::set<const Sandbox*> under_way_;
  async::Event one_ended_;
};

Async<> commit_for_ever(Broker& broker) {
  co_await Committer(broker).run();
}

Async<> tidy_for_ever(workspace::Repository& repository) {
  const workspace::Options& options = repository.options;
  for (auto next_drop = Clock::now();;) {
    co_await async::sleep(std::min<Milliseconds>(options.gc_interval, Seconds(60)));
    const bool drops = Clock::now() >= next_drop;
    if (drops) next_drop = Clock::now() + options.gc_interval;
    co_await async::run_on(async::Lane::blocking, [&] {
      if (drops) drop_old_versions(repository);
      collect_untidy_pools(repository);
    });
  }
}

Async<> reconcile_for_ever(Broker& broker) {
  while (!broker.context.is_draining) {
    co_await broker.sandboxes.reconcile();
    co_await broker.context.version_cache.sweep();
    co_await async::sleep(broker.context.lifecycle.reconcile_interval);
  }
}

}  // namespace

void Broker::start_rounds() {
  async::spawn(context.journal.flush_for_ever(context.lifecycle.journal_interval));
  async::spawn(reconcile_for_ever(*this));
  async::spawn(commit_for_ever(*this));
  async::spawn(tidy_for_ever(context.repository));
  async::spawn(context.cleanups.run_for_ever());
  async::spawn(terms.run_for_ever());
  async::spawn(prebuilds.run_for_ever());
  async::spawn(guard_floor(context, sandboxes));
}

}  // namespace berth::broker
