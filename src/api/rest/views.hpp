#pragma once

#include <string>

#include "broker/sandbox.hpp"
#include "profile/json.hpp"
#include "wire/messages.hpp"

// The broker's things, as the schemas of docs/openapi.yaml describe them.
namespace berth::api {

json::Object view_of(const broker::Sandbox& sandbox);
json::Object view_of(const broker::Woken& woken);
json::Object view_of(const broker::Usage& usage);
json::Object view_of(const store::SnapshotRecord& snapshot, const broker::Sandbox& sandbox);
json::Object view_of(const store::DecisionRecord& record, const broker::Sandbox& sandbox);
// Given when the command began, it has the hosts that were denied while it ran.
json::Object view_of(const wire::Outcome& outcome, const broker::Sandbox& sandbox,
                     std::optional<std::int64_t> began_ms = {});
json::Object view_of(const wire::CommandInfo& command, const broker::Sandbox& sandbox);
json::Object view_of(const wire::FileInfo& file);
json::Object view_of(const store::ImageRecord& image);
json::Object view_of(const provider::Capabilities& capabilities);
json::Object view_of(const Finding& finding);

std::string mode_text(std::uint32_t mode);

// Adds to a problem document what is known of a command that gave no result.
void note_start(json::Object& problem, const Error& error, std::optional<bool> started);

}  // namespace berth::api
