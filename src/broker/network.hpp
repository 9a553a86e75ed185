#pragma once

#include "broker/context.hpp"
#include "broker/guest_client.hpp"
#include "egress/decision.hpp"
#include "wire/network.hpp"

namespace berth::egress {
class Gateway;
}

namespace berth::broker {

// Joins a sandbox's guest to a gateway that enforces the sandbox's grant.
class Network : public std::enable_shared_from_this<Network> {
 public:
  Network(Context& context, const store::SandboxRecord& record);

  // Serves the guest for as long as it lasts. Waits for nothing.
  void attach(const std::shared_ptr<GuestClient>& guest, const provider::Capabilities& can);

  void set_grant(const EgressGrant& grant);

  // Whether the guest has been set up for the grant and the secrets as they are now.
  [[nodiscard]] bool is_ready() const;
  // What fails here is noted, and must not keep out the commands that need no network.
  Async<> prepare();
  [[nodiscard]] std::vector<std::string> notes() const;

  // That lead a command's programs to the gateway, and make them trust it.
  [[nodiscard]] StringMap variables() const;

  // The first denial of each host in that time, from the latest few.
  [[nodiscard]] std::vector<store::DecisionRecord> denials(std::int64_t from_ms,
                                                           std::uint64_t duration_ms) const;

  // For a step that berth itself ran: ", and was denied HOST…", or nothing.
  [[nodiscard]] std::string advise_on_denials(std::int64_t from_ms) const;

  // A line for each of those, with its fix.
  [[nodiscard]] std::string explain_denials(std::int64_t from_ms) const;

  // As for egress::Decision::sentence.
  static std::string granting(const store::SandboxRecord& record);

 private:
  struct Link;

  static Async<> take_arrivals(std::shared_ptr<Network> self, std::shared_ptr<Link> link);
  static Async<> serve(std::shared_ptr<Network> self, std::shared_ptr<Link> link,
                       wire::Arrival arrival);
  std::unique_ptr<egress::Gateway> make_gateway();
  void note(const egress::Decision& decision);
  [[nodiscard]] bool lacks_routes(const Link& link) const;
  [[nodiscard]] bool wants_trust() const;
  Async<Result<>> give_trust(std::shared_ptr<GuestClient> guest);

  Context& context_;
  store::SandboxKey key_;
  std::string holder_;  // Of its secrets.
  std::string user_;
  std::string granting_;
  EgressGrant grant_;
  std::vector<std::string> secrets_;
  std::vector<std::string> given_secrets_;  // Also those that replace the provider's variables.
  std::weak_ptr<Link> link_;
  std::vector<store::DecisionRecord> denials_;  // Oldest first.
};

store::DecisionRecord record_of(const egress::Decision& decision, std::int64_t time_ms);
egress::Decision decision_of(const store::DecisionRecord& record);

}  // namespace berth::broker
