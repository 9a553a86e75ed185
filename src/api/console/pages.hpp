#pragma once

#include <map>
#include <string>

#include "broker/context.hpp"
#include "http/server.hpp"

namespace berth::api::console {

// The console's static files, from share/berth/console. They are read once, so that an upgrade
// under a running broker cannot mix two versions.
class Pages {
 public:
  static Pages load();

  static bool claims(const http::Request& request);

  Async<Result<>> serve(const broker::Context& context, http::Exchange& exchange) const;

 private:
  Result<std::map<std::string, std::string, std::less<>>> files_;
};

}  // namespace berth::api::console
