#include "broker/restraint.hpp"

#include "broker/sandbox.hpp"
#include "broker/work.hpp"

namespace berth::broker {

std::string_view name_of(Restraint how) {
  return how == Restraint::pause ? "paused" : "commands_ended";
}

std::string explain(Restraint how, const std::string& sandbox) {
  constexpr const char* cause = "the broker's disk is below its free_space_floor";
  if (how == Restraint::end_commands) {
    return format(
        "its commands were ended, because {} and they kept writing. Its files are kept: delete "
        "those that you do not need, or remove it with `berth rm {}`",
        cause, sandbox);
  }
  return format(
      "paused, because {0} and this sandbox seems to be filling it. End the writer (`berth start "
      "{1} && berth kill {1} --all`) and delete its files, or remove the sandbox. It resumes when "
      "there is room again, and until then only a checkpoint or a stop saves its changes",
      cause, sandbox);
}

Async<Result<>> Sandbox::restrain(Restraint how) {
  const auto turn = co_await turn_.lock();
  if (!exists_ || state() != State::running || !guest_) {
    co_return fail(Errc::conflict, "the sandbox is no longer running");
  }
  // First, since the commands may be cut off by it.
  for (const auto& tell : to_tell_of_restraint_) tell(explain(how, record_.name));
  Errand errand{.order{lifecycle::Goal::pause}, .is_urgent = true};
  CO_TRY(co_await (how == Restraint::pause ? carry_out(errand) : end_work(guest_)));
  recall(how);
  co_return Result<>{};
}

std::shared_ptr<void> Sandbox::on_restraint(std::function<void(std::string)> tell) {
  const auto entry = to_tell_of_restraint_.insert(to_tell_of_restraint_.end(), std::move(tell));
  return {nullptr, [this, entry](void* /*nothing*/) { to_tell_of_restraint_.erase(entry); }};
}

Async<> Sandbox::release() {
  const auto turn = co_await turn_.lock();
  if (restraint_ == Restraint::pause && state() == State::paused) {
    Errand errand{{lifecycle::Goal::wake}};
    ignore(co_await carry_out(errand));
  }
  restraint_.reset();
  is_spared_rounds_ = false;
}

}  // namespace berth::broker
