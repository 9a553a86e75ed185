#pragma once

#include <memory>

#include "broker/broker.hpp"
#include "broker/previews.hpp"
#include "http/server.hpp"

// The protocol of the E2B SDKs, as docs/e2b.md describes it: a control API, and traffic for each
// sandbox's "envd", code interpreter and ports.
namespace berth::api::e2b {

class Drafts;

class Service {
 public:
  explicit Service(broker::Broker& broker);

  // `host` is what the request's Host names, if that is a sandbox's port.
  [[nodiscard]] bool claims(const http::Request& request,
                            const std::optional<broker::Preview>& host) const;
  Async<> serve(http::Exchange& exchange, std::optional<broker::Preview> host);

 private:
  broker::Broker& broker_;
  std::shared_ptr<Drafts> drafts_;
};

}  // namespace berth::api::e2b
