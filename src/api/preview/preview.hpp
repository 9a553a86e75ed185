#pragma once

#include "broker/broker.hpp"
#include "broker/previews.hpp"
#include "http/server.hpp"

namespace berth::api {

// Checks the request's credential, and passes it to the server in the sandbox as if it had been
// made there, to localhost:PORT.
Async<Result<>> serve_preview(broker::Broker& broker, http::Exchange& exchange,
                              const broker::Preview& preview);

bool has_preview_credential(const broker::Context& context, http::Request request);

// The last step of that, for a request that has been let in.
struct Passage {
  broker::Preview preview;
  broker::Sandbox::PortConnection connection;
  std::string host;     // For the server to see, in place of localhost:PORT.
  http::Headers added;  // To the response.
};
Async<Result<>> pass_to_port(const broker::PreviewSite& site, http::Exchange& exchange,
                             http::Request request, Passage passage);

inline constexpr std::string_view preview_parameter = "berth_token";

}  // namespace berth::api
