#include "api/e2b/identity.hpp"

#include <unistd.h>

#include <cmath>

#include "base/text.hpp"
#include "broker/previews.hpp"
#include "profile/fields.hpp"
#include "profile/json.hpp"

namespace berth::api::e2b {
namespace {

// The SDKs turn their features on by this.
constexpr std::string_view envd_version = "0.6.4";

json::Object object_of(const StringMap& map) {
  json::Object object;
  for (const auto& [key, value] : map) object[key] = value;
  return object;
}

json::Object common_view(const broker::Sandbox& sandbox, const Identity& identity) {
  return {{"sandboxID", sandbox.record().id},
          {"templateID", identity.template_id},
          {"alias", identity.template_id},
          {"clientID", "berth"},
          {"envdVersion", envd_version}};
}

}  // namespace

Identity identity_of(const store::SandboxRecord& record) {
  const json::Value value = json::parse(record.e2b).value_or(json::Object{});
  Fields fields(value);
  return {.template_id = fields.text("template").value_or(""),
          .metadata = fields.map_of_text("metadata"),
          .network{.allows_internet = fields.boolean("allowsInternet"),
                   .allow_out = fields.list_of_text("allowOut"),
                   .deny_out = fields.list_of_text("denyOut"),
                   .is_public = fields.boolean("isPublic").value_or(false),
                   .masked_host = fields.text("maskedHost").value_or("")},
          .timeout_ms = fields.integer("timeoutMs").value_or(0),
          .resumes_itself = fields.boolean("resumesItself").value_or(false),
          .start_command = fields.text("startCommand").value_or(""),
          .ready_command = fields.text("readyCommand").value_or(""),
          .is_built = fields.boolean("isBuilt").value_or(false),
          .snapshot_of = fields.text("snapshotOf").value_or(""),
          .snapshot_name = fields.text("snapshotName").value_or("")};
}

std::string text_of(const Identity& identity) {
  const Network& network = identity.network;
  json::Object object{{"template", identity.template_id},
                      {"metadata", object_of(identity.metadata)},
                      {"allowOut", array_of(network.allow_out)},
                      {"denyOut", array_of(network.deny_out)},
                      {"isPublic", network.is_public},
                      {"maskedHost", network.masked_host},
                      {"timeoutMs", identity.timeout_ms},
                      {"resumesItself", identity.resumes_itself},
                      {"startCommand", identity.start_command},
                      {"readyCommand", identity.ready_command},
                      {"isBuilt", identity.is_built},
                      {"snapshotOf", identity.snapshot_of},
                      {"snapshotName", identity.snapshot_name}};
  if (network.allows_internet) object["allowsInternet"] = *network.allows_internet;
  return json::serialize(object);
}

std::string access_token(const broker::Context& context, const broker::Sandbox& sandbox) {
  return sign_for(context, sandbox, "e2b access");
}

std::string traffic_token(const broker::Context& context, const broker::Sandbox& sandbox) {
  return sign_for(context, sandbox, "e2b traffic");
}

// Where no limit is enforced, a sandbox has what the host has.
std::int64_t cpu_count(const SandboxSpec& spec) {
  const auto cores = spec.settings.cpu_cores;
  return cores ? std::llround(std::ceil(*cores)) : ::sysconf(_SC_NPROCESSORS_ONLN);
}

std::int64_t memory_mib(const SandboxSpec& spec) {
  return spec.settings.memory_mib.value_or(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) /
                                           static_cast<std::int64_t>(mib));
}

json::Object handle_view(const broker::Context& context, const broker::Sandbox& sandbox) {
  json::Object view = common_view(sandbox, identity_of(sandbox.record()));
  view["envdAccessToken"] = access_token(context, sandbox);
  view["trafficAccessToken"] = traffic_token(context, sandbox);
  view["domain"] = domain_of(context.preview_site);
  return view;
}

json::Object listed_view(const broker::Sandbox& sandbox) {
  const store::SandboxRecord& record = sandbox.record();
  const Identity identity = identity_of(record);
  json::Object view = common_view(sandbox, identity);
  view["startedAt"] = format_time(record.created_ms);
  view["endAt"] = format_time(record.term.ends_ms);
  view["state"] = record.term.is_over ? "paused" : "running";
  view["cpuCount"] = cpu_count(record.spec);
  view["memoryMB"] = memory_mib(record.spec);
  view["diskSizeMB"] = record.spec.settings.disk_mib.value_or(0);
  view["metadata"] = object_of(identity.metadata);
  view["volumeMounts"] = json::Array{};
  return view;
}

json::Object detailed_view(const broker::Context& context, const broker::Sandbox& sandbox) {
  const store::SandboxRecord& record = sandbox.record();
  const Identity identity = identity_of(record);
  const Network& asked = identity.network;
  json::Object network{
      {"allowPublicTraffic", asked.is_public && context.policy.allow_public_ports}};
  if (!asked.allow_out.empty()) network["allowOut"] = array_of(asked.allow_out);
  if (!asked.deny_out.empty()) network["denyOut"] = array_of(asked.deny_out);
  if (!asked.masked_host.empty()) network["maskRequestHost"] = asked.masked_host;

  json::Object view = listed_view(sandbox);
  view["envdAccessToken"] = access_token(context, sandbox);
  view["domain"] = domain_of(context.preview_site);
  view["network"] = std::move(network);
  view["allowInternetAccess"] = record.spec.egress.mode == EgressMode::open;
  view["lifecycle"] =
      json::Object{{"onTimeout", record.term.ending == store::Ending::remove ? "kill" : "pause"},
                   {"autoResume", identity.resumes_itself}};
  return view;
}

}  // namespace berth::api::e2b
