#pragma once

#include <string>
#include <vector>

#include "cli/syntax.hpp"
#include "json/json.hpp"

// Options that several commands share. Most write straight into a request for the API.
namespace berth::cli {

// Sets a field that must be UTF-8.
Take into_field(json::Object& request, std::string_view key);
Take into_list(json::Object& request, std::string_view key);
Take into_duration(json::Object& request, std::string_view key);
Take into_labels(json::Object& request);

// Adds hosts, with commas between them, to an Egress.
void add_hosts(json::Object& grant, std::string_view hosts);

// Fills in a MemberTerms.
void add_member_options(Syntax& syntax, json::Object& member);

void add_egress_option(Syntax& syntax, json::Object& request);

// Fills in a SandboxRequest.
void add_sandbox_options(Syntax& syntax, json::Object& sandbox);

// The few of those that a development machine takes.
void add_machine_options(Syntax& syntax, json::Object& sandbox);

// Fills in a CommandRequest's environment, user and working directory.
void add_context_options(Syntax& syntax, json::Object& command);

// What replaces the `adapter` and `name` of an agent's files.
void add_overrides(Syntax& syntax, std::string& provider, std::string& name);

void add_json_flag(Syntax& syntax, bool& as_json);

// A command to run, and how it is to be connected to berth's own input and terminal.
struct Invocation {
  json::Object fields;  // Of the CommandRequest.
  std::vector<std::string> argv;
  bool interactive = false;
  bool terminal = false;
  std::string timeout;  // As typed.

  // -i, -t, --timeout and the command line.
  void add_options(Syntax& syntax);

  [[nodiscard]] json::Object request() const;
};

}  // namespace berth::cli
