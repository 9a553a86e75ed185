#include "broker/members.hpp"

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "crypto/key.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using store::MemberRecord;
using store::Quotas;

constexpr std::size_t max_members = 10'000;

// It is random and long, so a plain digest is as good as a slow one.
std::string give_new_token(MemberRecord& member) {
  std::string token = "berth_" + random_hex(24);
  member.token_digest = crypto::sha256_hex(token);
  return token;
}

Result<> apply(const MemberTerms& terms, MemberRecord& member) {
  Quotas& quotas = member.quotas;
  Settings most = resolve(quotas.most, terms.most);
  if (most.cpu_cores == 0) most.cpu_cores.reset();
  for (auto* quota : {&most.memory_mib, &most.max_processes, &most.disk_mib}) {
    if (*quota == 0) quota->reset();
  }
  TRY(validate(most));
  quotas = {terms.sandboxes.value_or(quotas.sandboxes),
            terms.workspaces.value_or(quotas.workspaces), terms.images.value_or(quotas.images),
            most};
  member.egress_ceiling = terms.egress_ceiling.value_or(member.egress_ceiling);
  return {};
}

}  // namespace

Async<Result<>> Members::load() {
  for (const MemberRecord& member :
       CO_TRY(co_await async::offload(Lane::database, [this] { return store_.members(); }))) {
    by_name_[member.name] = member;
    names_by_digest_[member.token_digest] = member.name;
  }
  co_return Result<>{};
}

std::optional<std::string> Members::owner_of(std::string_view token) const {
  const auto found = names_by_digest_.find(crypto::sha256_hex(token));
  return found != names_by_digest_.end() ? std::optional(found->second) : std::nullopt;
}

Result<MemberRecord> Members::find(const std::string& name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return found->second;
  return fail(Errc::not_found, "there is no member {}; `berth token ls` lists them", quote(name));
}

Result<MemberRecord> Members::find_active(const std::string& name) const {
  MemberRecord member = TRY(find(name));
  if (!member.token_digest.empty()) return member;
  return fail(Errc::conflict, "{0} is half revoked; finish that with `berth token revoke {0}`",
              name);
}

std::vector<MemberRecord> Members::list() const {
  std::vector<MemberRecord> members;
  members.reserve(by_name_.size());
  for (const auto& [name, member] : by_name_) members.push_back(member);
  return members;
}

Async<Result<>> Members::save(MemberRecord member) {
  CO_TRY(co_await async::offload(Lane::database, [&] { return store_.put(member); }));
  const MemberRecord before = std::exchange(by_name_[member.name], member);
  if (before.token_digest == member.token_digest) co_return Result<>{};
  names_by_digest_.erase(before.token_digest);
  names_by_digest_[member.token_digest] = member.name;
  for (auto [call, end] = calls_.equal_range(member.name); call != end; ++call) call->second();
  co_return Result<>{};
}

Async<Result<std::string>> Members::create(const std::string& name, const MemberTerms& terms) {
  CO_TRY(validate_plain_name("a member's name", name));
  if (name == operator_owner) {
    co_return fail(Errc::invalid_request,
                   "'{}' is the owner of SANDBOX_BROKER_TOKEN; choose another name", name);
  }
  const auto turn = co_await changing_.lock();
  if (by_name_.contains(name)) {
    co_return fail(Errc::conflict,
                   "the member {0} exists; `berth token rotate {0}` gives it a new token", name);
  }
  if (by_name_.size() >= max_members) {
    co_return fail(Errc::too_large, "the broker has its limit of {} members; revoke some",
                   max_members);
  }
  MemberRecord member{.name = name, .created_ms = unix_time_ms()};
  CO_TRY(apply(terms, member));
  std::string token = give_new_token(member);
  CO_TRY(co_await save(std::move(member)));
  log::info("token_created", {{"member", name}});
  co_return token;
}

Async<Result<std::string>> Members::rotate(const std::string& name) {
  const auto turn = co_await changing_.lock();
  MemberRecord member = CO_TRY(find_active(name));
  member.rotated_ms = unix_time_ms();
  std::string token = give_new_token(member);
  CO_TRY(co_await save(std::move(member)));
  log::info("token_rotated", {{"member", name}});
  co_return token;
}

Async<Result<>> Members::change(const std::string& name, const MemberTerms& terms) {
  const auto turn = co_await changing_.lock();
  MemberRecord member = CO_TRY(find_active(name));
  CO_TRY(apply(terms, member));
  CO_TRY(co_await save(std::move(member)));
  log::info("token_changed", {{"member", name}});
  co_return Result<>{};
}

Async<Result<>> Members::revoke(const std::string& name) {
  const auto turn = co_await changing_.lock();
  MemberRecord member = CO_TRY(find(name));
  member.token_digest.clear();
  CO_TRY(co_await save(std::move(member)));
  log::info("token_revoked", {{"member", name}});
  co_return Result<>{};
}

Async<Result<>> Members::erase(const std::string& name) {
  const auto turn = co_await changing_.lock();
  const MemberRecord member = CO_TRY(find(name));
  CO_TRY(co_await async::offload(Lane::database, [&] { return store_.erase(member); }));
  by_name_.erase(name);
  co_return Result<>{};
}

std::shared_ptr<void> Members::attend(const std::string& name, std::function<void()> hang_up) {
  return {nullptr, [this, call = calls_.emplace(name, std::move(hang_up))](void* /*nothing*/) {
            calls_.erase(call);
            call_ended_.notify();
          }};
}

Async<> Members::await_calls(const std::string& name) {
  co_await call_ended_.until([&] { return !calls_.contains(name); });
}

Result<> Members::check_quota(const std::string& owner, std::int64_t Quotas::* quota,
                              std::int64_t count) const {
  const auto found = by_name_.find(owner);
  if (found == by_name_.end() || count <= found->second.quotas.*quota) return {};
  const char* what = quota == &Quotas::sandboxes ? "sandboxes" : "images";
  return fail(Errc::quota_exceeded,
              "the quota of {0} for {1} is {2}; remove some, or ask the operator for more (`berth "
              "token set {1} --max-{0} N`)",
              what, owner, found->second.quotas.*quota);
}

}  // namespace berth::broker
