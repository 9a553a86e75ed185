#pragma once

#include <functional>
#include <map>
#include <memory>

#include "async/event.hpp"
#include "store/store.hpp"

namespace berth::broker {

// Browsers that are signed in to the console, and the tickets with which they sign in.
//
// A session has two secrets. Its cookie alone would not do: a browser sends that to every port of
// the host, and `berth port` puts a sandbox's server on one of them.
class Sessions {
 public:
  static constexpr std::int64_t lifetime_ms = 7LL * 24 * 60 * 60 * 1000;
  static constexpr std::int64_t ticket_lifetime_ms = 5LL * 60 * 1000;
  static constexpr std::size_t max_per_owner = 100;  // Of each. The oldest makes way.

  // Gives what stands for the owner's present token. When that changes, its sessions are void.
  using Seal = std::function<std::string(const std::string& owner)>;

  struct Opened {
    std::string cookie;
    std::string csrf_token;
  };

  Sessions(store::Store& store, Seal seal) : store_(store), seal_(std::move(seal)) {}

  Async<Result<>> load();

  std::string issue_ticket(const std::string& owner, std::int64_t now_ms);
  // Returns its owner, once.
  Result<std::string> redeem(std::string_view ticket, std::int64_t now_ms);

  Async<Result<Opened>> open(std::string owner, std::int64_t now_ms);
  [[nodiscard]] std::optional<store::SessionRecord> find(std::string_view cookie,
                                                         std::int64_t now_ms) const;
  Async<Result<>> close(store::SessionRecord session);

  // `hang_up` is called if the session is closed while the result is held.
  [[nodiscard]] std::shared_ptr<void> attend(const store::SessionRecord& session,
                                             std::function<void()> hang_up);

 private:
  using ByDigest = std::map<std::string, store::SessionRecord>;

  [[nodiscard]] bool is_good(const store::SessionRecord& record, std::int64_t now_ms) const;
  // Those that must go before the owner gets one more.
  [[nodiscard]] std::vector<store::SessionRecord> surplus(const ByDigest& records,
                                                          const std::string& owner,
                                                          std::int64_t now_ms) const;

  store::Store& store_;
  Seal seal_;
  ByDigest sessions_;
  ByDigest tickets_;  // Not stored.
  std::multimap<std::string, std::function<void()>> calls_;
  async::Mutex opening_;
};

}  // namespace berth::broker
