#include "api/rest/problem.hpp"

#include "base/text.hpp"
#include "http/message.hpp"

namespace berth::api {

int status_of(Errc code) {
  switch (code) {
    case Errc::invalid_request:
    case Errc::disconnected: return 400;
    case Errc::unauthorized: return 401;
    case Errc::forbidden:
    case Errc::permission_denied: return 403;
    case Errc::not_found:
    case Errc::sandbox_not_found:
    case Errc::process_not_found:
    case Errc::image_not_found:
    case Errc::workspace_not_found:
    case Errc::file_not_found: return 404;
    case Errc::method_not_allowed: return 405;
    case Errc::timeout: return 408;
    case Errc::conflict:
    case Errc::already_exists:
    case Errc::workspace_in_use:
    case Errc::is_a_directory:
    case Errc::not_a_directory:
    case Errc::directory_not_empty:
    case Errc::not_built:
    case Errc::prebuilds_paused:
    case Errc::input_closed: return 409;
    case Errc::too_large:
    case Errc::quota_exceeded: return 413;
    case Errc::range_not_satisfiable: return 416;
    case Errc::hook_failed:
    case Errc::build_failed:
    case Errc::unsupported: return 422;
    case Errc::busy: return 429;
    case Errc::protocol_error:
    case Errc::machine_lost: return 502;
    case Errc::unavailable: return 503;
    case Errc::no_space: return 507;
    case Errc::damaged:
    case Errc::internal: break;
  }
  return 500;
}

json::Object problem_of(const Error& error) {
  const int status = status_of(error.code);
  return {{"type", "about:blank"},
          {"title", http::reason_phrase(status)},
          {"status", status},
          {"code", name_of(error.code)},
          {"detail", to_utf8(error.message)}};
}

}  // namespace berth::api
