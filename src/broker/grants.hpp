#pragma once

#include "broker/context.hpp"

// Who may give a sandbox which egress.
namespace berth::broker {

// A sandbox's grant, and the part of it that the operator gave, which no ceiling binds.
struct Grants {
  EgressGrant whole;
  EgressGrant operators;
};

enum class Granting : std::uint8_t { replace, add };

// A member may choose only from its ceiling, the default, and what the operator gave this sandbox.
Result<Grants> decide_grant(Context& context, const Caller& caller, const Grants& present,
                            const EgressGrant& wanted, Granting how);

// What is left of them under the owner's ceiling as it is now.
Grants under_ceiling(Context& context, const std::string& owner, const Grants& present);

}  // namespace berth::broker
