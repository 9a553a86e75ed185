#include "broker/sessions.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "crypto/key.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using crypto::sha256_hex;
using store::SessionRecord;

constexpr std::size_t secret_bytes = 24;

}  // namespace

Async<Result<>> Sessions::load() {
  for (const SessionRecord& session :
       CO_TRY(co_await async::offload(Lane::database, [this] { return store_.sessions(); }))) {
    sessions_[session.digest] = session;
  }
  co_return Result<>{};
}

bool Sessions::is_good(const SessionRecord& record, std::int64_t now_ms) const {
  return now_ms < record.expires_ms && record.token_seal == seal_(record.owner);
}

std::vector<SessionRecord> Sessions::surplus(const ByDigest& records, const std::string& owner,
                                             std::int64_t now_ms) const {
  std::vector<SessionRecord> going;
  std::vector<SessionRecord> owned;
  for (const auto& [digest, record] : records) {
    if (record.expires_ms <= now_ms) {
      going.push_back(record);
    } else if (record.owner == owner) {
      (is_good(record, now_ms) ? owned : going).push_back(record);
    }
  }
  if (owned.size() >= max_per_owner)
    going.push_back(std::ranges::min(owned, {}, &SessionRecord::expires_ms));
  return going;
}

std::string Sessions::issue_ticket(const std::string& owner, std::int64_t now_ms) {
  for (const SessionRecord& old : surplus(tickets_, owner, now_ms)) tickets_.erase(old.digest);
  std::string ticket = random_hex(secret_bytes);
  const std::string digest = sha256_hex(ticket);
  tickets_[digest] = {digest, "", owner, seal_(owner), now_ms + ticket_lifetime_ms};
  return ticket;
}

Result<std::string> Sessions::redeem(std::string_view ticket, std::int64_t now_ms) {
  const auto taken = tickets_.extract(sha256_hex(ticket));
  if (taken && is_good(taken.mapped(), now_ms)) return taken.mapped().owner;
  return fail(Errc::unauthorized,
              "this sign-in link has been used, or has expired; `berth console` makes a new one");
}

Async<Result<Sessions::Opened>> Sessions::open(std::string owner, std::int64_t now_ms) {
  Opened opened{random_hex(secret_bytes), random_hex(secret_bytes)};
  // Sealed before the wait, during which the token may be replaced.
  const SessionRecord session{sha256_hex(opened.cookie), sha256_hex(opened.csrf_token), owner,
                              seal_(owner), now_ms + lifetime_ms};
  const auto turn = co_await opening_.lock();
  for (const SessionRecord& old : surplus(sessions_, owner, now_ms)) CO_TRY(co_await close(old));
  CO_TRY(co_await async::offload(Lane::database, [&] { return store_.put(session); }));
  sessions_[session.digest] = session;
  co_return opened;
}

std::optional<SessionRecord> Sessions::find(std::string_view cookie, std::int64_t now_ms) const {
  const auto found = sessions_.find(sha256_hex(cookie));
  if (found == sessions_.end() || !is_good(found->second, now_ms)) return std::nullopt;
  return found->second;
}

Async<Result<>> Sessions::close(SessionRecord session) {
  // First, so that a full disk keeps nobody signed in.
  sessions_.erase(session.digest);
  for (auto [call, end] = calls_.equal_range(session.digest); call != end; ++call) call->second();
  co_return co_await async::offload(Lane::database, [&] { return store_.erase(session); });
}

std::shared_ptr<void> Sessions::attend(const SessionRecord& session,
                                       std::function<void()> hang_up) {
  return {nullptr, [this, call = calls_.emplace(session.digest, std::move(hang_up))](
                       void* /*nothing*/) { calls_.erase(call); }};
}

}  // namespace berth::broker
