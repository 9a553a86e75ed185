#include "guest/routing.hpp"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#include "base/fd.hpp"
#include "guest/netlink.hpp"
#include "wire/network.hpp"

namespace berth::guest {
namespace {

using namespace netlink;

// Without an address beyond 127/8, libc takes the machine to be offline.
constexpr const char* own_address = "198.18.0.1";
constexpr int loopback_index = 1;

std::string expression(std::string_view name, const std::string& attributes) {
  return nested(NFTA_LIST_ELEM, text(NFTA_EXPR_NAME, name) + nested(NFTA_EXPR_DATA, attributes));
}

std::string equals(std::string_view bytes, int comparison = NFT_CMP_EQ) {
  return expression("cmp", big_endian(NFTA_CMP_SREG, NFT_REG_1) +
                               big_endian(NFTA_CMP_OP, comparison) +
                               nested(NFTA_CMP_DATA, attribute(NFTA_DATA_VALUE, bytes)));
}

std::string header_has(int header, int offset, std::string_view bytes) {
  return expression("payload",
                    big_endian(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                        big_endian(NFTA_PAYLOAD_BASE, header) +
                        big_endian(NFTA_PAYLOAD_OFFSET, offset) +
                        big_endian(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(bytes.size()))) +
         equals(bytes);
}

std::string goes_to(int family, std::string_view prefix) {
  return header_has(NFT_PAYLOAD_NETWORK_HEADER, family == AF_INET ? 16 : 24, prefix);
}

std::string is_dns() {
  return header_has(NFT_PAYLOAD_TRANSPORT_HEADER, 2, raw(htons(wire::resolver_port)));
}

std::string fact(int key) {
  return expression("meta", big_endian(NFTA_META_DREG, NFT_REG_1) + big_endian(NFTA_META_KEY, key));
}

std::string protocol_is(std::uint8_t protocol) {
  return fact(NFT_META_L4PROTO) + equals(raw(protocol));
}

// Root in a VM may make networks of its own, and only the default route is the loopback's.
std::string has_own_route() {
  return fact(NFT_META_OIF) + equals(raw(loopback_index), NFT_CMP_NEQ);
}

std::string would_have_own_route() {
  return expression("fib", big_endian(NFTA_FIB_DREG, NFT_REG_1) +
                               big_endian(NFTA_FIB_RESULT, NFT_FIB_RESULT_OIF) +
                               big_endian(NFTA_FIB_FLAGS, NFTA_FIB_F_DADDR)) +
         equals(raw(loopback_index), NFT_CMP_NEQ);
}

std::string load(int place, const std::string& data) {
  return expression("immediate",
                    big_endian(NFTA_IMMEDIATE_DREG, place) + nested(NFTA_IMMEDIATE_DATA, data));
}

std::string verdict(int code) {
  return load(NFT_REG_VERDICT, nested(NFTA_DATA_VERDICT, big_endian(NFTA_VERDICT_CODE, code)));
}

std::string divert(int family, std::string_view address, std::uint16_t port) {
  return load(NFT_REG_1, attribute(NFTA_DATA_VALUE, address)) +
         load(NFT_REG_2, attribute(NFTA_DATA_VALUE, raw(htons(port)))) +
         expression("nat", big_endian(NFTA_NAT_TYPE, NFT_NAT_DNAT) +
                               big_endian(NFTA_NAT_FAMILY, family) +
                               big_endian(NFTA_NAT_REG_ADDR_MIN, NFT_REG_1) +
                               big_endian(NFTA_NAT_REG_PROTO_MIN, NFT_REG_2));
}

// One table, with one chain on the first packet of each connection that passes `place`.
Result<> add_rules(int netfilter, std::uint8_t family, int place,
                   std::initializer_list<std::string> rules) {
  const char* name = place == NF_INET_LOCAL_OUT ? "berth" : "berth-forwarded";
  constexpr int nftables = NFNL_SUBSYS_NFTABLES << 8;
  const std::string bracket = raw(nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)});
  const std::string head = raw(nfgenmsg{.nfgen_family = family});
  const std::string hook = big_endian(NFTA_HOOK_HOOKNUM, place) + big_endian(NFTA_HOOK_PRIORITY, 0);

  Batch batch;
  batch.add_mark(NFNL_MSG_BATCH_BEGIN, bracket);
  batch.add_new(nftables | NFT_MSG_NEWTABLE, head + text(NFTA_TABLE_NAME, name));
  batch.add_new(nftables | NFT_MSG_NEWCHAIN,
                head + text(NFTA_CHAIN_TABLE, name) + text(NFTA_CHAIN_NAME, name) +
                    nested(NFTA_CHAIN_HOOK, hook) + text(NFTA_CHAIN_TYPE, "nat"));
  for (const std::string& rule : rules) {
    batch.add_new(nftables | NFT_MSG_NEWRULE,
                  head + text(NFTA_RULE_TABLE, name) + text(NFTA_RULE_CHAIN, name) +
                      nested(NFTA_RULE_EXPRESSIONS, rule),
                  NLM_F_APPEND);
  }
  batch.add_mark(NFNL_MSG_BATCH_END, bracket);
  return batch.send(netfilter, "add nftables rules");
}

// A default route through the loopback, so that packets get as far as the rules.
Result<> add_route(std::uint8_t family, const std::string& source) {
  Batch batch;
  if (family == AF_INET) {
    const ifaddrmsg address{
        .ifa_family = AF_INET, .ifa_prefixlen = 32, .ifa_index = loopback_index};
    batch.add_new(RTM_NEWADDR, raw(address) + attribute(IFA_LOCAL, source), NLM_F_REPLACE);
  }
  // IPv6 turns any other kind of route through the loopback into a refusal.
  const rtmsg route{
      .rtm_family = family,
      .rtm_table = RT_TABLE_MAIN,
      .rtm_protocol = RTPROT_BOOT,
      .rtm_scope = RT_SCOPE_LINK,
      .rtm_type = static_cast<std::uint8_t>(family == AF_INET ? RTN_UNICAST : RTN_LOCAL)};
  batch.add_new(
      RTM_NEWROUTE,
      raw(route) + attribute(RTA_OIF, raw(loopback_index)) + attribute(RTA_PREFSRC, source),
      NLM_F_REPLACE);
  const auto socket =
      TRY(own(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE), "make a socket"));
  return batch.send(socket.get(), "add a route");
}

}  // namespace

Result<> redirect_ipv4(int netfilter, std::uint16_t port) {
  const std::string gateway = raw(::inet_addr(wire::gateway_address));
  const std::string own = raw(::inet_addr(own_address));
  const std::string catch_tcp = protocol_is(IPPROTO_TCP) + divert(AF_INET, gateway, port);
  TRY(add_rules(
      netfilter, AF_INET, NF_INET_LOCAL_OUT,
      {has_own_route() + verdict(NF_ACCEPT), goes_to(AF_INET, gateway) + is_dns() + catch_tcp,
       goes_to(AF_INET, gateway.substr(0, 1)) + verdict(NF_ACCEPT),
       goes_to(AF_INET, own) + verdict(NF_ACCEPT),
       protocol_is(IPPROTO_UDP) + is_dns() + divert(AF_INET, gateway, wire::resolver_port),
       catch_tcp, verdict(NF_DROP)}));
  return add_route(AF_INET, own);
}

Result<> redirect_forwarded(int netfilter, std::uint16_t port) {
  const std::string gateway = raw(::inet_addr(wire::gateway_address));
  return add_rules(
      netfilter, AF_INET, NF_INET_PRE_ROUTING,
      {would_have_own_route() + verdict(NF_ACCEPT),
       protocol_is(IPPROTO_UDP) + is_dns() + divert(AF_INET, gateway, wire::resolver_port),
       protocol_is(IPPROTO_TCP) + divert(AF_INET, gateway, port), verdict(NF_DROP)});
}

Result<> redirect_ipv6(int netfilter, std::uint16_t port) {
  const std::string loopback = raw(in6addr_loopback);
  TRY(add_rules(
      netfilter, AF_INET6, NF_INET_LOCAL_OUT,
      {has_own_route() + verdict(NF_ACCEPT), goes_to(AF_INET6, loopback) + verdict(NF_ACCEPT),
       protocol_is(IPPROTO_TCP) + divert(AF_INET6, loopback, port), verdict(NF_DROP)}));
  return add_route(AF_INET6, loopback);
}

}  // namespace berth::guest
