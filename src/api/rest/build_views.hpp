#pragma once

#include "api/rest/views.hpp"
#include "broker/broker.hpp"

// Builds, profiles and hooks, as the schemas of docs/openapi.yaml describe them.
namespace berth::api {

json::Object view_of(const broker::Build& build);
json::Object view_of(const broker::Cleanups::Entry& cleanup);
json::Object view_of_prebuilds(const broker::Broker& broker, const store::ProfileRecord& profile);
json::Object view_of_hooks(const broker::Sandbox& sandbox);

}  // namespace berth::api
