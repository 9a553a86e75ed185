#include "broker/floor_survey.hpp"

#include <algorithm>

#include "base/defer.hpp"

namespace berth::broker {
namespace {

// A guest that does not answer may be anything.
Async<bool> may_be_writing(std::shared_ptr<GuestClient> guest) {
  if (!guest) co_return true;
  const auto tasks = co_await reply_to<wire::CommandList>(guest->send_aside(wire::List{}));
  co_return !tasks || !tasks->file_jobs.empty() ||
      std::ranges::any_of(tasks->commands, &wire::CommandInfo::has_processes);
}

// Stands for the size where the provider cannot measure one: it grows as the files do.
Async<std::optional<std::uint64_t>> written_by_commands(std::shared_ptr<GuestClient> guest) {
  if (!guest) co_return std::nullopt;
  const auto usage = co_await reply_to<wire::Usage>(guest->send_aside(wire::Measure{}));
  co_return usage ? std::optional(usage->written_bytes) : std::nullopt;
}

}  // namespace

void Surveyor::begin(std::span<const Sandbox::Handle> sandboxes) {
  auto earlier = std::exchange(writers_, {});
  for (const Sandbox::Handle& sandbox : sandboxes) {
    const std::string& id = sandbox->record().id;
    const lifecycle::Traits& traits = sandbox->lifecycle().traits();
    writers_[id] = {id, traits.pauses && !traits.pause_fills_disk, earlier[id].size};
    // A walk that is left from the last survey serves this one too.
    if (under_way_.insert(id).second) async::spawn(measure(sandbox));
  }
}

Async<> Surveyor::measure(Sandbox::Handle sandbox) {
  const std::string& id = sandbox->record().id;
  const Defer end([&] {
    under_way_.erase(id);
    one_ended_.notify();
  });
  const auto provider = context_.provider(sandbox->spec().provider);
  if (!provider || (co_await (*provider)->describe()).capabilities.is_remote ||
      !co_await may_be_writing(sandbox->look_in().guest)) {
    writers_.erase(id);
    co_return;
  }
  const auto usage = co_await (*provider)->measure(id, true);
  auto size = usage ? usage->disk_bytes : std::nullopt;
  if (usage && !size) size = co_await written_by_commands(sandbox->look_in().guest);
  if (const auto writer = writers_.find(id); size && writer != writers_.end())
    writer->second.size = size;
}

Async<bool> Surveyor::wait(Clock::time_point deadline) {
  co_return co_await one_ended_.until([this] { return under_way_.empty(); }, deadline);
}

std::vector<Writer> Surveyor::writers() const {
  std::vector<Writer> writers;
  writers.reserve(writers_.size());
  for (const auto& [id, writer] : writers_) writers.push_back(writer);
  return writers;
}

}  // namespace berth::broker
