#pragma once

#include "broker/report.hpp"
#include "json/json.hpp"
#include "tree/compare.hpp"
#include "workspace/agents.hpp"
#include "workspace/manage.hpp"
#include "workspace/upkeep.hpp"

// Stored files and their versions, as the schemas of docs/openapi.yaml describe them.
namespace berth::api {

json::Object view_of(const workspace::Workspace& workspace, const workspace::Version& head);
json::Object view_of(const workspace::Version& version);
json::Object view_of(const tree::Entry& entry);
json::Object view_of(const std::string& path, const tree::Pair& change);
json::Object view_of(const broker::Report& report);
json::Object view_of(const workspace::Key& key, const workspace::Synced& synced);
json::Object view_of(const workspace::Key& key, const workspace::Imported& imported);
json::Object view_of(const workspace::Key& key, const workspace::Proposal& proposal);
json::Object view_of(const workspace::Tidied& tidied);
json::Object view_of(const workspace::Verified& verified);

}  // namespace berth::api
