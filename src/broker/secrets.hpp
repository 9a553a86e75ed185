#pragma once

#include <map>

#include "async/event.hpp"
#include "crypto/authority.hpp"
#include "crypto/key.hpp"
#include "egress/credential.hpp"
#include "egress/rule.hpp"
#include "store/store.hpp"

namespace berth::broker {

// Owns the secrets that any sandbox may name. No member can be called this.
inline constexpr std::string_view deployment_owner = "*";

// Values come in through `set`, and go out only to sandboxes and to the hosts that they are bound
// to.
class Secrets {
 public:
  using Names = std::vector<std::string>;

  Secrets(store::Store& store, crypto::Key key) : store_(store), key_(std::move(key)) {}

  Async<Result<>> load(const store::Deployment& deployment);

  // A new value must not hand a bound secret to sandboxes by accident.
  enum class Binding : std::uint8_t { as_given, as_before };

  // `secret` has yet to be sealed.
  Async<Result<store::SecretRecord>> set(store::SecretRecord secret, std::string value,
                                         Binding binding);
  Async<Result<>> remove(const std::string& owner, const std::string& name);
  [[nodiscard]] std::vector<store::SecretRecord> list(const std::string& owner) const;

  // Owns the secrets that only this agent's sandboxes may name. With no agent it is `owner`.
  static std::string holder(const std::string& owner, const std::string& agent);
  static std::string holder(const store::SandboxRecord& sandbox);
  [[nodiscard]] std::vector<store::SecretRecord> list_of_agents(const std::string& owner) const;

  // These are for a sandbox, and take its holder. The agent's secrets come before its owner's, and
  // those before the deployment's.
  [[nodiscard]] StringMap placeholders(const std::string& holder, const Names& names) const;
  [[nodiscard]] Result<> check_usable(const std::string& holder, const Names& names) const;
  // Fails if their variables would leave a command too little room for its own.
  [[nodiscard]] Result<> check_size(const std::string& holder, const Names& names) const;
  [[nodiscard]] StringMap variables(const std::string& holder, const Names& names) const;
  [[nodiscard]] bool any_is_bound(const std::string& holder, const Names& names) const;
  [[nodiscard]] std::vector<egress::Credential> credentials(const std::string& holder,
                                                            const Names& names,
                                                            const egress::Target& target) const;

  // "USER:PASSWORD" from one that is bound to the host with a username, for the broker's own pulls.
  [[nodiscard]] std::optional<std::string> account_for(const std::string& owner,
                                                       const egress::Target& target) const;

  // For a value that one sandbox alone has. One that cannot be read is left out.
  [[nodiscard]] Result<std::string> seal_variable(const std::string& owner, const std::string& name,
                                                  std::string_view value) const;
  [[nodiscard]] StringMap unseal_variables(const std::string& owner, const StringMap& sealed) const;

  // Made on first use.
  Async<Result<crypto::Authority*>> authority();

  [[nodiscard]] const crypto::Key& key() const { return key_; }

 private:
  struct Secret {
    store::SecretRecord record;
    Result<std::string> value;
    std::string placeholder;
  };

  void remember(const store::SecretRecord& record);
  [[nodiscard]] const Secret* find(const std::string& holder, const std::string& name) const;
  [[nodiscard]] std::vector<const Secret*> usable(const std::string& holder,
                                                  const Names& names) const;

  store::Store& store_;
  crypto::Key key_;
  std::string identity_;
  std::map<std::pair<std::string, std::string>, Secret> by_name_;
  std::optional<crypto::Authority> authority_;
  async::Mutex changing_;
};

}  // namespace berth::broker
