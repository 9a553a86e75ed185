#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth::tree {

inline constexpr const char* ignore_file_name = ".berthignore";

// The patterns of one ignore file, in the syntax of gitignore(5).
class IgnoreRules {
 public:
  enum class Verdict : std::uint8_t { silent, ignore, keep };

  explicit IgnoreRules(std::string_view text);

  // `path` is the names from the file's folder down. What is inside an ignored folder is not asked.
  [[nodiscard]] Verdict judge(std::span<const std::string> path, bool is_folder) const;

 private:
  struct Rule {
    std::vector<std::string> parts;  // One pattern for each name, or "**".
    bool is_anchored = false;        // Otherwise its one part is for the last name, at any depth.
    bool only_folders = false;
    bool is_negated = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace berth::tree
