#pragma once

#include "api/e2b/identity.hpp"
#include "profile/fields.hpp"

// E2B's network settings, as berth's grants.
namespace berth::api::e2b {

// What a request for the internet comes to: as much of it as the operator has granted the key.
EgressGrant granted_internet(const broker::Context& context, const std::string& owner);

// The hosts in `allow_out` are asked for as they are, so the broker refuses a member's that go
// beyond its ceiling.
Result<EgressGrant> grant_for(const broker::Context& context, const std::string& owner,
                              const Network& network);

// Each reads its part of a `network` object.
Result<> read_ways_out(Fields& fields, Network& network);
Result<> read_ways_in(Fields& fields, const broker::Policy& policy, Network& network);

// Fails if the field has anything in it.
Result<> refuse_if_given(Fields& fields, std::string_view key, std::string_view instead);

}  // namespace berth::api::e2b
