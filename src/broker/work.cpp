#include "broker/work.hpp"

namespace berth::broker {
namespace {

constexpr Milliseconds patience = Seconds(10);
constexpr int most_rounds = 5;

}  // namespace

Async<Result<wire::CommandList>> list_once_started(std::shared_ptr<GuestClient> guest) {
  const auto deadline = Clock::now() + patience;
  for (Milliseconds pause(1);; pause = std::min(pause * 2, Milliseconds(100))) {
    wire::CommandList list = CO_TRY(co_await guest->ask(wire::List{}));
    if (!list.is_starting || Clock::now() >= deadline) co_return list;
    co_await async::sleep(pause);
  }
}

Async<Result<>> end_work(std::shared_ptr<GuestClient> guest) {
  for (int round = 0; round < most_rounds; ++round) {
    const wire::CommandList list = CO_TRY(co_await list_once_started(guest));
    std::vector<Call> kills;
    for (const wire::CommandInfo& command : list.commands) {
      if (command.has_processes) kills.push_back(guest->send(wire::Kill{command.id}));
    }
    for (const wire::TaskId& job : list.file_jobs) kills.push_back(guest->send(wire::Kill{job}));
    if (kills.empty() && !list.is_starting) co_return Result<>{};
    for (const Call& kill : kills) ignore(co_await reply_to<wire::CommandInfo>(kill));
  }
  co_return fail(Errc::conflict, "the sandbox's commands cannot be ended; try again later");
}

}  // namespace berth::broker
