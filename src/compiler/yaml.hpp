#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include <yaml-cpp/yaml.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace berth::yaml {

using Reader = std::function<Result<>(const YAML::Node&)>;
using Keys = std::map<std::string_view, Reader>;

// Reads a file that people type. Its errors begin with "FILE:LINE: ". It only ever descends along
// keys that it knows, so aliases cannot multiply its work. It must outlive its readers.
class Parser {
 public:
  explicit Parser(std::string file) : file_(std::move(file)) {}

  // The text's one document, which is null if it has none.
  [[nodiscard]] Result<YAML::Node> load(const std::string& text) const;

  [[nodiscard]] std::string place(const YAML::Mark& mark) const;
  [[nodiscard]] Failure refuse(const YAML::Mark& mark, const std::string& complaint) const;
  // Puts a failure at the node's line.
  [[nodiscard]] Result<> blame(const YAML::Node& node, const Result<>& result) const;

  Result<> read_map(const YAML::Node& node, const Keys& keys) const;
  Result<std::string> read_text(const YAML::Node& node) const;
  Result<std::string> choice(const YAML::Node& node,
                             std::span<const std::string_view> choices) const;

  [[nodiscard]] Reader map(Keys keys) const;
  [[nodiscard]] Reader text(std::string& value) const;
  // A single value is a list of one.
  [[nodiscard]] Reader each(Reader element) const;
  [[nodiscard]] Reader list(std::vector<std::string>& values) const;
  [[nodiscard]] Reader boolean(bool& value) const;
  [[nodiscard]] Reader duration(Milliseconds& value) const;
  [[nodiscard]] Reader size(std::uint64_t& value) const;

  template <typename Number>
  [[nodiscard]] Reader count(Number& value) const {
    return [this, &value](const YAML::Node& node) -> Result<> {
      value = parse_number<std::uint32_t>(trim(node.Scalar())).value_or(0);
      if (value > 0) return {};
      return refuse(node.Mark(), format("expected a whole number from 1 to {}, not {}", UINT32_MAX,
                                        quote(node.Scalar())));
    };
  }

 private:
  std::string file_;
};

}  // namespace berth::yaml
