#pragma once

#include <map>

#include "async/event.hpp"
#include "store/store.hpp"

namespace berth::broker {

// Whoever presents SANDBOX_BROKER_TOKEN.
inline constexpr std::string_view operator_owner = "operator";

// Whose things a call is about. The operator may act on a member's, without the member's ceilings.
struct Caller {
  std::string owner;
  bool is_member = false;
};

// What is not given stays as it is.
struct MemberTerms {
  std::optional<EgressGrant> egress_ceiling;
  std::optional<std::int64_t> sandboxes;
  std::optional<std::int64_t> workspaces;
  std::optional<std::int64_t> images;
  Settings most;  // Zero takes a quota away.
};

// Those to whom the operator has given a token.
class Members {
 public:
  explicit Members(store::Store& store) : store_(store) {}

  Async<Result<>> load();

  [[nodiscard]] std::optional<std::string> owner_of(std::string_view token) const;
  [[nodiscard]] Result<store::MemberRecord> find(const std::string& name) const;
  [[nodiscard]] Result<store::MemberRecord> find_active(const std::string& name) const;
  [[nodiscard]] std::vector<store::MemberRecord> list() const;

  // These two return the token, of which only a digest is kept.
  Async<Result<std::string>> create(const std::string& name, const MemberTerms& terms);
  Async<Result<std::string>> rotate(const std::string& name);
  Async<Result<>> change(const std::string& name, const MemberTerms& terms);

  // The token stops working, and the name stays taken until `erase`.
  Async<Result<>> revoke(const std::string& name);
  Async<Result<>> erase(const std::string& name);

  // Counts a call as under way while the result is held. `hang_up` is called if the member's token
  // is replaced or revoked meanwhile.
  [[nodiscard]] std::shared_ptr<void> attend(const std::string& name,
                                             std::function<void()> hang_up);
  Async<> await_calls(const std::string& name);

  // Fails unless the owner may have that many.
  [[nodiscard]] Result<> check_quota(const std::string& owner, std::int64_t store::Quotas::* quota,
                                     std::int64_t count) const;

 private:
  Async<Result<>> save(store::MemberRecord member);

  store::Store& store_;
  std::map<std::string, store::MemberRecord> by_name_;
  std::map<std::string, std::string> names_by_digest_;
  std::multimap<std::string, std::function<void()>> calls_;
  async::Event call_ended_;
  async::Mutex changing_;
};

}  // namespace berth::broker
