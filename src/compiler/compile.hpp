#pragma once

#include <optional>
#include <string>

#include "image/context_folder.hpp"
#include "profile/spec.hpp"

// Turns an agent's file into the request that the API takes. These calls block.
namespace berth::compiler {

struct Compiled {
  SandboxRequest spec;
  std::string profile_file;  // Empty if the agent's own file has it all.

  std::optional<image::ContextFolder> context;  // With an environment.
  std::size_t context_entries = 0;
  std::uint64_t context_bytes = 0;
};

// What the command line says in place of the files. Empty for nothing.
struct Overrides {
  std::string provider;
  std::string name;
};

// `path` may be the folder that has agent.md. Errors begin with the file and line.
Result<Compiled> compile(std::string path, const Overrides& overrides);

// The same for a folder with a Dockerfile, and no agent.
Result<Compiled> compile_folder(const std::string& folder, Environment environment);

}  // namespace berth::compiler
