#include "broker/secrets.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using store::SecretRecord;

constexpr std::size_t max_value_bytes = 64 * kib;
constexpr std::size_t max_bound_value_bytes = 8 * kib;
constexpr std::size_t max_secrets_of_an_owner = 1000;
constexpr std::size_t max_hosts = 32;
constexpr std::size_t longest_word = 256;
constexpr std::uint16_t https_port = 443;
constexpr std::string_view authority_context = "authority";

// A row that is moved to another owner, or bound to another host, no longer opens.
std::string context_of(const SecretRecord& secret) {
  return format("secret\n{}\n{}\n{}\n{}\n{}", secret.owner, secret.name, join(secret.hosts, " "),
                secret.header, secret.username);
}

std::string context_of_variable(const std::string& owner, const std::string& name) {
  return format("variable\n{}\n{}", owner, name);
}

std::string owner_in(const std::string& holder) {
  return holder.substr(0, holder.find('/'));
}

bool has_control_character(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; });
}

Result<> normalise_binding(SecretRecord& secret, std::string_view value) {
  if (secret.hosts.empty()) {
    if (secret.header.empty() && secret.username.empty()) return {};
    return fail(Errc::invalid_request, "a header or a username needs a host to bind the secret to");
  }
  if (secret.hosts.size() > max_hosts) {
    return fail(Errc::too_large, "a secret may be bound to {} hosts at most", max_hosts);
  }
  for (std::string& host : secret.hosts) {
    egress::Rule rule = TRY(egress::Rule::parse(host));
    if (rule.range) {
      return fail(Errc::invalid_request, "a secret is bound to a host's name, and {} is an address",
                  quote(host));
    }
    if (rule.port == 0) rule.port = https_port;
    host = rule.text();
  }
  if (has_control_character(value) || value.size() > max_bound_value_bytes) {
    return fail(Errc::invalid_request,
                "a secret that is bound to a host goes in a header, so it must be one line of "
                "text, of {} KiB at most",
                max_bound_value_bytes / kib);
  }
  for (const std::string* word : {&secret.header, &secret.username}) {
    if (word->size() > longest_word || word->contains(':') || has_control_character(*word)) {
      return fail(Errc::invalid_request,
                  "{} cannot be a header's or a user's name; leave out the colon, and keep it to "
                  "one line of {} bytes at most",
                  quote(*word), longest_word);
    }
  }
  return {};
}

Result<> validate_value(std::string_view value) {
  if (value.size() > max_value_bytes) {
    return fail(Errc::too_large, "a secret may be {} KiB at most", max_value_bytes / kib);
  }
  if (!value.empty() && !value.contains('\0')) return {};
  return fail(Errc::invalid_request, "a secret's value must not be empty, nor hold a NUL byte");
}

}  // namespace

void Secrets::remember(const SecretRecord& record) {
  by_name_.insert_or_assign(
      {record.owner, record.name},
      Secret{record, key_.unseal(record.sealed, context_of(record)),
             "berth_placeholder_" +
                 key_.sign(format("placeholder\n{}\n{}", record.owner, record.name))});
}

Async<Result<>> Secrets::load(const store::Deployment& deployment) {
  identity_ = deployment.identity;
  if (auto pem = key_.unseal(deployment.sealed_authority, authority_context))
    authority_.emplace(std::move(*pem));
  for (const SecretRecord& record :
       CO_TRY(co_await async::offload(Lane::database, [this] { return store_.secrets(); }))) {
    remember(record);
    if (!find(record.owner, record.name)->value) {
      log::error("secret_unreadable", {{"owner", record.owner}, {"secret", record.name}});
    }
  }
  co_return Result<>{};
}

Async<Result<SecretRecord>> Secrets::set(SecretRecord secret, std::string value, Binding binding) {
  CO_TRY(validate_secret_name(secret.name));
  CO_TRY(validate_value(value));
  const auto turn = co_await changing_.lock();
  const auto earlier = by_name_.find({secret.owner, secret.name});
  if (earlier != by_name_.end() && binding == Binding::as_before) secret = earlier->second.record;
  CO_TRY(normalise_binding(secret, value));
  const std::string owner = owner_in(secret.owner);
  if (earlier == by_name_.end() &&
      list(owner).size() + list_of_agents(owner).size() >= max_secrets_of_an_owner) {
    co_return fail(Errc::quota_exceeded, "an owner may have {} secrets at most; remove some",
                   max_secrets_of_an_owner);
  }
  secret.sealed = CO_TRY(key_.seal(value, context_of(secret)));
  secret.updated_ms = unix_time_ms();
  CO_TRY(co_await async::offload(Lane::database, [&] { return store_.put(secret); }));
  remember(secret);
  log::info("secret_set", {{"owner", secret.owner}, {"secret", secret.name}});
  co_return secret;
}

Async<Result<>> Secrets::remove(const std::string& owner, const std::string& name) {
  const auto turn = co_await changing_.lock();
  const auto found = by_name_.find({owner, name});
  if (found == by_name_.end()) {
    co_return fail(Errc::not_found,
                   "there is no secret {} in that scope; `berth secret ls` lists them, and one of "
                   "the deployment's or an agent's needs --deployment or --agent",
                   quote(name));
  }
  CO_TRY(
      co_await async::offload(Lane::database, [&] { return store_.erase(found->second.record); }));
  by_name_.erase(found);
  log::info("secret_removed", {{"owner", owner}, {"secret", name}});
  co_return Result<>{};
}

std::vector<SecretRecord> Secrets::list(const std::string& owner) const {
  std::vector<SecretRecord> records;
  for (auto next = by_name_.lower_bound({owner, ""});
       next != by_name_.end() && next->first.first == owner; ++next) {
    records.push_back(next->second.record);
  }
  return records;
}

std::string Secrets::holder(const std::string& owner, const std::string& agent) {
  return agent.empty() ? owner : format("{}/{}", owner, agent);
}

std::string Secrets::holder(const store::SandboxRecord& sandbox) {
  return holder(sandbox.owner,
                sandbox.spec.agent.empty() ? sandbox.secrets_agent : sandbox.spec.agent);
}

std::vector<SecretRecord> Secrets::list_of_agents(const std::string& owner) const {
  const std::string prefix = owner + "/";
  std::vector<SecretRecord> records;
  for (auto next = by_name_.lower_bound({prefix, ""});
       next != by_name_.end() && next->first.first.starts_with(prefix); ++next) {
    records.push_back(next->second.record);
  }
  return records;
}

const Secrets::Secret* Secrets::find(const std::string& holder, const std::string& name) const {
  auto found = by_name_.find({holder, name});
  if (found == by_name_.end()) found = by_name_.find({owner_in(holder), name});
  if (found == by_name_.end()) found = by_name_.find({std::string(deployment_owner), name});
  return found != by_name_.end() ? &found->second : nullptr;
}

std::vector<const Secrets::Secret*> Secrets::usable(const std::string& holder,
                                                    const Names& names) const {
  std::vector<const Secret*> secrets;
  for (const std::string& name : names) {
    if (const Secret* secret = find(holder, name); secret != nullptr && secret->value)
      secrets.push_back(secret);
  }
  return secrets;
}

Result<> Secrets::check_usable(const std::string& holder, const Names& names) const {
  for (const std::string& name : names) {
    const Secret* secret = find(holder, name);
    if (secret == nullptr) {
      return fail(Errc::not_found, "there is no secret {0}; add it with `berth secret set {0}`",
                  name);
    }
    if (!secret->value) {
      return fail(Errc::damaged,
                  "the secret {} cannot be read: {}. Restore the broker's key file, or set the "
                  "secret again",
                  name, secret->value.error().message);
    }
  }
  return {};
}

Result<> Secrets::check_size(const std::string& holder, const Names& names) const {
  constexpr std::size_t most = 512 * kib;
  std::size_t size = 0;
  for (const auto& [name, value] : variables(holder, names)) size += value.size();
  if (size <= most) return {};
  return fail(Errc::too_large, "a sandbox's secrets may have {} in all; name fewer",
              human_size(most));
}

StringMap Secrets::variables(const std::string& holder, const Names& names) const {
  StringMap variables;
  for (const Secret* secret : usable(holder, names)) {
    variables[secret->record.name] =
        secret->record.hosts.empty() ? *secret->value : secret->placeholder;
  }
  return variables;
}

StringMap Secrets::placeholders(const std::string& holder, const Names& names) const {
  StringMap variables;
  for (const Secret* secret : usable(holder, names)) {
    if (!secret->record.hosts.empty()) variables[secret->record.name] = secret->placeholder;
  }
  return variables;
}

bool Secrets::any_is_bound(const std::string& holder, const Names& names) const {
  return std::ranges::any_of(usable(holder, names),
                             [](const Secret* secret) { return !secret->record.hosts.empty(); });
}

std::vector<egress::Credential> Secrets::credentials(const std::string& holder, const Names& names,
                                                     const egress::Target& target) const {
  const auto matches = [&](const std::string& host) {
    const auto rule = egress::Rule::parse(host);
    return rule && rule->matches(target);
  };
  std::vector<egress::Credential> found;
  for (const Secret* secret : usable(holder, names)) {
    const SecretRecord& record = secret->record;
    if (std::ranges::none_of(record.hosts, matches)) continue;
    found.push_back(
        {record.name, *secret->value, secret->placeholder, record.header, record.username});
  }
  return found;
}

std::optional<std::string> Secrets::account_for(const std::string& owner,
                                                const egress::Target& target) const {
  Names names;
  for (const std::string& scope : {owner, std::string(deployment_owner)}) {
    for (const SecretRecord& secret : list(scope)) names.push_back(secret.name);
  }
  for (const egress::Credential& credential : credentials(owner, names, target)) {
    if (!credential.username.empty()) return format("{}:{}", credential.username, credential.value);
  }
  return std::nullopt;
}

Result<std::string> Secrets::seal_variable(const std::string& owner, const std::string& name,
                                           std::string_view value) const {
  return key_.seal(value, context_of_variable(owner, name));
}

StringMap Secrets::unseal_variables(const std::string& owner, const StringMap& sealed) const {
  StringMap variables;
  for (const auto& [name, text] : sealed) {
    if (auto value = key_.unseal(text, context_of_variable(owner, name)))
      variables[name] = std::move(*value);
  }
  return variables;
}

Async<Result<crypto::Authority*>> Secrets::authority() {
  if (authority_) co_return &*authority_;
  const auto turn = co_await changing_.lock();
  if (!authority_) {
    std::string pem = CO_TRY(crypto::Authority::generate("berth " + identity_));
    const std::string sealed = CO_TRY(key_.seal(pem, authority_context));
    CO_TRY(co_await async::offload(Lane::database, [&] { return store_.put_authority(sealed); }));
    authority_.emplace(std::move(pem));
  }
  co_return &*authority_;
}

}  // namespace berth::broker
