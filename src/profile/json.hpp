#pragma once

#include "json/json.hpp"
#include "profile/spec.hpp"

// Requests in the API's form, which `berth compile` prints and the database keeps.
namespace berth {

// `path` is as for Fields. A grant's rules are read as they are written, and nothing is validated.
Result<Settings> read_settings(const json::Value& value, const std::string& path);
Result<EgressGrant> read_grant(const json::Value& value, const std::string& path);
Result<SandboxRequest> read_request(const json::Value& value, const std::string& path = "");

json::Array array_of(const std::vector<std::string>& texts);
json::Object view_of(const Settings& settings);
json::Object view_of(const EgressGrant& grant);
json::Array view_of(const std::vector<GitRepository>& repositories);
// Only what a profile can give.
json::Object view_of_profile(const SandboxRequest& profile);

}  // namespace berth
