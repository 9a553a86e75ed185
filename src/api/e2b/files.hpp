#pragma once

#include "api/e2b/call.hpp"
#include "broker/files.hpp"

// What envd's two ways to files have in common.
namespace berth::api::e2b {

wire::StartFileJob file_job(const Call& call, wire::FileAction action, const std::string& path);

// Without "." and "..", or a slash at its end.
std::string plain_path(const std::string& path);

// Nothing is added if the file has none.
void add_metadata(json::Object& view, const wire::FileInfo& file);

json::Object entry_view(const wire::FileInfo& file);

}  // namespace berth::api::e2b
