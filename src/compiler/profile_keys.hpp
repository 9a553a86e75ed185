#pragma once

#include "compiler/yaml.hpp"
#include "profile/spec.hpp"

namespace berth::compiler {

struct Network {
  std::optional<bool> has_internet;
  std::optional<std::vector<std::string>> allow;

  // Nothing if the profile says nothing.
  [[nodiscard]] std::optional<EgressGrant> grant() const;
};

// A path, with the "FILE:LINE" that gave it.
struct GivenPath {
  std::string path;
  std::string place;
};

// A profile as far as it has been read. What is read later replaces what it has.
struct Draft {
  SandboxRequest spec;
  Network network;
  Network build_network;
  GivenPath context;  // From the agent's folder.
  std::string dockerfile_place;
  std::string verify_place;
  std::map<std::string, std::string> credential_places;
};

// `folder` is the one that the node's file is in, from the agent's.
Result<> read_profile(const yaml::Parser& parser, const YAML::Node& node, const std::string& folder,
                      Draft& draft);

}  // namespace berth::compiler
