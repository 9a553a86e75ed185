#pragma once

#include "compiler/yaml.hpp"

namespace berth::compiler {

inline constexpr std::size_t max_yaml_bytes = 256 * kib;

// The two keys of an agent's file that berth reads.
struct FrontMatter {
  YAML::Node sandbox;
  std::string name;  // Empty if it has none.
};

Result<FrontMatter> read_front_matter(const yaml::Parser& parser, std::string_view text);

}  // namespace berth::compiler
