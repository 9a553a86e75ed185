#include "lifecycle/breaker.hpp"

#include "lifecycle/steps.hpp"

namespace berth::lifecycle {
namespace {

bool is_providers_fault(const Error& error) {
  return !is_transient(error) && error.code != Errc::invalid_request &&
         error.code != Errc::unsupported && error.code != Errc::machine_lost &&
         error.code != Errc::not_found;
}

}  // namespace

Result<> Breaker::admit(const std::string& sandbox, Time now) {
  if (!is_open() || only_sandbox_.value_or(sandbox) != sandbox) return {};
  if (now >= next_trial_) {
    next_trial_ = now + pause_;
    return {};
  }
  return fail(Errc::unavailable,
              "the last {} starts failed, so none is tried for another {} s. The latest error: {}",
              failures_, (next_trial_ - now + 999) / 1000, last_error_);
}

void Breaker::note(const std::string& sandbox, const Result<>& start, Time now) {
  if (start) failures_ = 0;
  if (start || !is_providers_fault(start.error())) return;
  if (failures_++ == 0) only_sandbox_ = sandbox;
  if (only_sandbox_ != sandbox) only_sandbox_.reset();
  last_error_ = start.error().message;
  next_trial_ = now + pause_;
}

}  // namespace berth::lifecycle
