#include "api/e2b/network.hpp"

#include <algorithm>

#include "api/e2b/call.hpp"

namespace berth::api::e2b {
namespace {

bool is_everything(const std::string& range) {
  return range == "0.0.0.0/0" || range == "::/0";
}

// They are kept as they were written, to be shown again.
Result<> check_rules(const std::vector<std::string>& rules) {
  constexpr std::size_t longest = 300;
  const auto is_too_long = [](const std::string& rule) { return rule.size() > longest; };
  if (rules.size() <= egress::max_rules && std::ranges::none_of(rules, is_too_long)) return {};
  return fail(Errc::too_large, "allowOut and denyOut may each list {} hosts of {} bytes at most",
              egress::max_rules, longest);
}

}  // namespace

EgressGrant granted_internet(const broker::Context& context, const std::string& owner) {
  const auto member = context.members.find(owner);
  return egress::unite(context.policy.default_egress,
                       member ? member->egress_ceiling : EgressGrant{});
}

Result<EgressGrant> grant_for(const broker::Context& context, const std::string& owner,
                              const Network& network) {
  EgressGrant listed{.allow = network.allow_out};
  const bool allows_all = std::erase_if(listed.allow, is_everything) > 0;
  if (!listed.allow.empty()) listed.mode = EgressMode::allow;
  listed = TRY(egress::normalise(listed));

  const bool denies_all =
      network.allows_internet == false || std::ranges::count(network.deny_out, "0.0.0.0/0") > 0;
  const EgressGrant blanket =
      allows_all || !denies_all ? granted_internet(context, owner) : EgressGrant{};
  if (!allows_all && blanket.mode != EgressMode::off && !network.deny_out.empty()) {
    return not_supported("denying single addresses",
                         "deny 0.0.0.0/0, and list in allowOut what the sandbox may reach");
  }
  return egress::unite(blanket, listed);
}

Result<> refuse_if_given(Fields& fields, std::string_view key, std::string_view instead) {
  const json::Value* value = fields.value(key);
  if (value == nullptr || *value == json::Array{} || *value == json::Object{}) return {};
  return not_supported(quote(key), instead);
}

Result<> read_ways_out(Fields& fields, Network& network) {
  network.allow_out = fields.list_of_text("allowOut");
  network.deny_out = fields.list_of_text("denyOut");
  TRY(check_rules(network.allow_out));
  TRY(check_rules(network.deny_out));
  TRY(egress::normalise({EgressMode::open, network.deny_out}));
  TRY(refuse_if_given(fields, "rules", "its own API can bind a secret to a host"));
  TRY(refuse_if_given(fields, "egressProxy", "the operator can set egress.proxy in berth.yaml"));
  return refuse_if_given(fields, "dnsServers", "the broker looks names up itself");
}

Result<> read_ways_in(Fields& fields, const broker::Policy& policy, Network& network) {
  network.is_public = fields.boolean("allowPublicTraffic").value_or(policy.allow_public_ports);
  if (network.is_public && !policy.allow_public_ports) {
    return fail(Errc::forbidden,
                "ports that need no token are the operator's to allow, with e2b.public_ports in "
                "berth.yaml; or leave allowPublicTraffic out, and send the trafficAccessToken");
  }
  network.masked_host = fields.text("maskRequestHost").value_or("");
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (network.masked_host.size() > 255 || !std::ranges::all_of(network.masked_host, is_plain))
    fields.reject("maskRequestHost", "a host, such as localhost:${PORT}");
  return refuse_if_given(fields, "httpsPorts", "serve plain HTTP in the sandbox");
}

}  // namespace berth::api::e2b
