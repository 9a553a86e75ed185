#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cli/broker.hpp"
#include "cli/syntax.hpp"

// What the commands for workspaces and agents share.
namespace berth::cli {

// W, or W@N.
struct VersionName {
  std::string workspace;
  std::optional<std::int64_t> version;

  // Empty for the head.
  [[nodiscard]] std::string number() const { return version ? std::to_string(*version) : ""; }
  // With the version in its query.
  [[nodiscard]] std::string route(std::string_view action) const;
};

Take into(VersionName& name);

std::string workspace_route(std::string_view workspace);

// Prints a Commit: its notes, and "W@N" with what is in it.
Result<> print_commit(const json::Object& commit, bool as_json);

// Copies a reply's body to standard output.
Async<Result<>> print_download(Broker& broker, std::string route);

struct DiffStyle {
  bool names_only = false;
  bool as_json = false;

  void add_options(Syntax& syntax);
  // From BASE/patch or BASE/diff, as the options say.
  Async<Result<>> print(Broker& broker, const std::string& base, const std::string& query) const;
};

}  // namespace berth::cli
