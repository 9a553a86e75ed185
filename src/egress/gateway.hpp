#pragma once

#include <expected>
#include <functional>
#include <list>

#include "async/ration.hpp"
#include "egress/credential.hpp"
#include "egress/decision.hpp"
#include "egress/dialer.hpp"
#include "egress/names.hpp"

namespace berth::http {
class Connection;
class Exchange;
}  // namespace berth::http

namespace berth::egress {

// One sandbox's way out. It decides on each lookup and connection, and carries those it allows. It
// must outlive its calls.
class Gateway {
 public:
  struct Setup {
    std::function<void(const Decision&)> on_decision;
    std::function<std::vector<Credential>(const Target&)> credentials_for;
    std::function<Async<Result<crypto::TlsServer>>(const std::string& host)> impersonate;
    std::string granting;  // As for Decision::sentence.
  };

  Gateway(Dialer& dialer, async::Semaphore& owners_lookups, const EgressGrant& grant, Setup setup)
      : dialer_(dialer), owners_lookups_(owners_lookups), grant_(grant), setup_(std::move(setup)) {}

  // Each decision is logged, so a sandbox's are slowed to this.
  static async::Pace usual_pace() { return {Milliseconds(1), 4000}; }

  // Closes the connections that it forbids.
  void set_grant(const EgressGrant& grant);
  // Closes them all.
  void hang_up();

  // The answer to a DNS query, or "" for none. It has the name's real addresses unless every
  // connection comes here.
  Async<std::string> answer(std::string packet, bool catches_everything);

  Async<> serve_redirected(async::SharedStream client, Address address, std::uint16_t port);
  // The client speaks to an HTTP proxy.
  Async<> serve_proxied(async::SharedStream client);

 private:
  template <typename T>
  using Decided = std::expected<T, Decision>;

  // A client's connection, for as long as it is served.
  class Flow {
   public:
    Flow(Gateway& gateway, async::SharedStream from);
    Flow(const Flow&) = delete;
    Flow& operator=(const Flow&) = delete;
    ~Flow();

    void abort();

    async::SharedStream client;
    std::optional<Target> target;  // Once it has been allowed.
    Dialer::Line line;
    bool wants_whole_urls = false;  // The line leads to the company's proxy.
    bool is_aborted = false;

   private:
    std::list<Flow*>& flows_;
    std::list<Flow*>::iterator place_;
  };

  enum class Protocol : std::uint8_t { any, http };

  // These log what they decide. No address means that the company's proxy is to find one.
  Async<Decided<std::vector<Address>>> judge(const Target& target);
  Async<Decided<void>> dial(Flow& flow, const Target& target, Protocol protocol);
  std::unexpected<Decision> refuse(Decision decision) const;

  Async<Result<std::vector<Address>>> resolve(const std::string& host);
  Async<Result<>> reach(Flow& flow, const Target& target, std::span<const Address> addresses,
                        Protocol protocol);
  [[nodiscard]] bool allows(const Target& target, const std::optional<Address>& address) const;
  Async<> answer_over_tcp(async::Stream& client);
  Async<> carry(Flow& flow);

  // gateway_http.cpp
  Async<> serve_plain_http(Flow& flow, const std::optional<Target>& dialled);
  Async<Result<>> forward_plain(Flow& flow, http::Exchange& exchange,
                                const std::optional<Target>& dialled);
  Async<Result<>> intercept(Flow& flow);
  Async<Result<>> forward_with_credentials(const Flow& flow, http::Exchange& exchange,
                                           http::Connection& upstream);
  Async<Result<>> tell_refusal(http::Exchange& exchange, const Decision& decision) const;

  Dialer& dialer_;
  async::Semaphore& owners_lookups_;
  Grant grant_;
  Setup setup_;
  Names names_;
  std::list<Flow*> flows_;
  async::Semaphore lookups_{4};  // The resolver's threads are shared with other sandboxes.
  async::Pace pace_ = usual_pace();
};

}  // namespace berth::egress
