#pragma once

#include "broker/guest_client.hpp"

// Makes a sandbox's programs trust more certificate authorities, though its root is read-only.
namespace berth::broker {

inline constexpr const char* trust_file = "/dev/shm/.berth-certificates.pem";

// It has the image's own authorities, or failing those the host's, and then `more`.
Async<Result<>> write_trust_file(std::shared_ptr<GuestClient> guest, std::string user,
                                 std::string more);

StringMap trust_variables();

}  // namespace berth::broker
