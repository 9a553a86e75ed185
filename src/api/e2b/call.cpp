#include "api/e2b/call.hpp"

#include "api/e2b/booting.hpp"

namespace berth::api::e2b {

Memory& memory_of(broker::Sandbox& sandbox) {
  if (!sandbox.e2b_memory) sandbox.e2b_memory = std::make_shared<Memory>();
  return *std::static_pointer_cast<Memory>(sandbox.e2b_memory);
}

Handle live_sandbox(const broker::Broker& broker, const std::string& id) {
  Handle sandbox = broker.sandboxes.with_id(id);
  if (!sandbox || sandbox->is_removing()) return nullptr;
  const store::Term& term = sandbox->record().term;
  return term.ends_ms != 0 && !term.is_final ? sandbox : nullptr;
}

Failure not_found(std::string_view id) {
  return fail(Errc::sandbox_not_found, "the sandbox {} was not found", quote(id));
}

Failure not_supported(std::string_view what, std::string_view instead) {
  return fail(Errc::unsupported, "{} is not supported by berth; {}", what, instead);
}

Result<Handle> Call::named_sandbox() const {
  Handle sandbox = live_sandbox(broker, path_value("sandbox"));
  if (sandbox && sandbox->record().owner == owner) return sandbox;
  return not_found(path_value("sandbox"));
}

Async<Result<>> Call::reach() {
  constexpr std::int64_t shortest_renewal_ms = 300'000;
  const store::SandboxRecord& record = target->record();
  if (!record.term.is_over && target->state() == broker::State::running) co_return Result<>{};
  const Identity identity = identity_of(record);
  if (record.term.is_final || (record.term.is_over && !identity.resumes_itself))
    co_return not_found(record.id);
  const std::int64_t ends_ms =
      record.term.is_over ? unix_time_ms() + std::max(identity.timeout_ms, shortest_renewal_ms) : 0;
  CO_TRY(co_await broker.terms.extend(target, ends_ms, [&]() -> Async<Result<>> {
    if (record.term.is_over && !identity.resumes_itself) co_return not_found(record.id);
    co_return co_await boot(*target);
  }));
  co_return Result<>{};
}

std::shared_ptr<void> Call::on_cut(const std::function<void()>& cut) {
  struct Watches {
    Defer<std::function<void()>> hangup;
    std::shared_ptr<void> end;
  };
  if (target->record().term.is_over) cut();
  // NOLINTNEXTLINE(modernize-make-shared): a Defer cannot be moved.
  return std::shared_ptr<Watches>(
      new Watches{exchange.on_hangup(cut), broker.terms.on_end(*target, cut)});
}

}  // namespace berth::api::e2b
