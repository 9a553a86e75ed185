#include "base/error.hpp"

#include <system_error>

namespace berth {
namespace {

Errc category_of(int error_number) {
  switch (error_number) {
    case ENOENT: return Errc::file_not_found;
    case EACCES:
    case EPERM:
    case EROFS: return Errc::permission_denied;
    case EEXIST: return Errc::already_exists;
    case EISDIR: return Errc::is_a_directory;
    case ENOTDIR: return Errc::not_a_directory;
    case ENOTEMPTY: return Errc::directory_not_empty;
    case ENOSPC:
    case EDQUOT: return Errc::no_space;
    case E2BIG:
    case EFBIG: return Errc::too_large;
    case ENAMETOOLONG:
    case ELOOP:
    case EINVAL: return Errc::invalid_request;
    case EBUSY:
    case ETXTBSY: return Errc::conflict;
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM: return Errc::busy;
    case EPIPE:
    case ECONNRESET:
    case ECONNREFUSED: return Errc::disconnected;
    default: return Errc::internal;
  }
}

}  // namespace

std::string_view name_of(Errc code) {
  switch (code) {
    case Errc::internal: return "internal";
    case Errc::invalid_request: return "invalid_request";
    case Errc::unauthorized: return "unauthorized";
    case Errc::forbidden: return "forbidden";
    case Errc::not_found: return "not_found";
    case Errc::method_not_allowed: return "method_not_allowed";
    case Errc::conflict: return "conflict";
    case Errc::too_large: return "too_large";
    case Errc::unsupported: return "unsupported";
    case Errc::busy: return "busy";
    case Errc::timeout: return "timeout";
    case Errc::unavailable: return "unavailable";
    case Errc::disconnected: return "disconnected";
    case Errc::protocol_error: return "protocol_error";
    case Errc::machine_lost: return "machine_lost";
    case Errc::sandbox_not_found: return "sandbox_not_found";
    case Errc::process_not_found: return "process_not_found";
    case Errc::image_not_found: return "image_not_found";
    case Errc::file_not_found: return "file_not_found";
    case Errc::permission_denied: return "permission_denied";
    case Errc::already_exists: return "already_exists";
    case Errc::is_a_directory: return "is_a_directory";
    case Errc::not_a_directory: return "not_a_directory";
    case Errc::directory_not_empty: return "directory_not_empty";
    case Errc::no_space: return "no_space";
    case Errc::range_not_satisfiable: return "range_not_satisfiable";
    case Errc::input_closed: return "input_closed";
    case Errc::workspace_not_found: return "workspace_not_found";
    case Errc::workspace_in_use: return "workspace_in_use";
    case Errc::quota_exceeded: return "quota_exceeded";
    case Errc::damaged: return "damaged";
    case Errc::hook_failed: return "hook_failed";
    case Errc::build_failed: return "build_failed";
    case Errc::not_built: return "not_built";
    case Errc::prebuilds_paused: return "prebuilds_paused";
  }
  return "internal";
}

Failure fail_system(int error_number, std::string_view action) {
  return fail(category_of(error_number), "cannot {}: {}", action,
              std::generic_category().message(error_number));
}

}  // namespace berth
