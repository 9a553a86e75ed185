#include "provider/hosted/artifacts.hpp"

namespace berth::provider::hosted {

Async<Result<Artifact>> Artifacts::find(const std::string& id) {
  const auto artifact = CO_TRY(co_await ledger_.find(id));
  if (artifact && (artifact->kind == Artifact::Kind::base || !artifact->id.empty()))
    co_return *artifact;
  co_return fail(Errc::not_found, "the broker has no record of it at {}", vendor_.remote().name());
}

Async<Result<std::vector<std::string>>> Artifacts::list() {
  return ledger_.keys();
}

Async<Result<>> Artifacts::capture(const std::string& id, const std::string& machine_id) {
  co_return co_await machines_.with(machine_id, [&](Machine& machine) -> Async<Result<>> {
    const auto earlier = CO_TRY(co_await ledger_.find(id));
    Artifact artifact{.kind = Artifact::Kind::captured,
                      .name = format("{}{}", name_prefix, id),
                      .is_ours = true,
                      .source_name = machine.name,
                      .source_id = machine.id};
    CO_TRY(co_await ledger_.put(id, artifact));
    if (!earlier || !CO_TRY(co_await vendor_.recover(artifact))) {
      // A vendor may copy the disk from beneath the machine's page cache.
      if (CO_TRY(co_await vendor_.look(machine)).phase == Phase::running)
        CO_TRY(co_await vendor_.run(machine, "sync"));
      const Result<> captured = co_await vendor_.capture(machine, artifact);
      const bool was_reply_lost =
          failed_with(captured, Errc::unavailable) && CO_TRY(co_await vendor_.recover(artifact));
      if (!was_reply_lost) CO_TRY(captured);
    }
    if (artifact.id.empty()) co_return vendor_.remote().puzzled("the snapshot's id");
    co_return co_await ledger_.put(id, artifact);
  });
}

Async<Result<>> Artifacts::adopt(const std::string& id, const std::string& name) {
  Artifact artifact{.kind = name == base_image ? Artifact::Kind::base : Artifact::Kind::named,
                    .name = name};
  if (artifact.kind == Artifact::Kind::named) CO_TRY(co_await vendor_.adopt(artifact));
  co_return co_await ledger_.put(id, artifact);
}

Async<Result<>> Artifacts::remove(const std::string& id) {
  auto artifact = CO_TRY(co_await ledger_.find(id));
  if (artifact && artifact->is_ours) {
    // One that failed half made has an id to remove, too.
    const auto found = artifact->id.empty() ? co_await vendor_.recover(*artifact) : true;
    if (artifact->id.empty()) CO_TRY(found);
    if (!artifact->id.empty()) CO_TRY(co_await vendor_.remove(*artifact));
  }
  co_return co_await ledger_.erase(id);
}

}  // namespace berth::provider::hosted
