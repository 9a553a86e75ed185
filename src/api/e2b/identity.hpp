#pragma once

#include "broker/sandbox.hpp"
#include "json/json.hpp"

namespace berth::api::e2b {

// A sandbox's network settings, as they were asked for.
struct Network {
  std::optional<bool> allows_internet;
  std::vector<std::string> allow_out;
  std::vector<std::string> deny_out;
  bool is_public = false;
  std::string masked_host;
};

// What the protocol knows of a sandbox and the broker does not. It is stored with the sandbox.
struct Identity {
  std::string template_id;
  StringMap metadata;
  Network network;
  std::int64_t timeout_ms = 0;
  bool resumes_itself = false;
  std::string start_command;
  std::string ready_command;
  bool is_built = false;  // From a template's image, which may have files for /workspace and /work.

  // A snapshot is a fork that is never started, and so has no term.
  std::string snapshot_of;
  std::string snapshot_name;
};

Identity identity_of(const store::SandboxRecord& record);
std::string text_of(const Identity& identity);

std::string access_token(const broker::Context& context, const broker::Sandbox& sandbox);
std::string traffic_token(const broker::Context& context, const broker::Sandbox& sandbox);

// The protocol's Sandbox, ListedSandbox and SandboxDetail.
json::Object handle_view(const broker::Context& context, const broker::Sandbox& sandbox);
json::Object listed_view(const broker::Sandbox& sandbox);
json::Object detailed_view(const broker::Context& context, const broker::Sandbox& sandbox);

std::int64_t cpu_count(const SandboxSpec& spec);
std::int64_t memory_mib(const SandboxSpec& spec);

}  // namespace berth::api::e2b
