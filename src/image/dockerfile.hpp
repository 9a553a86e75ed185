#pragma once

#include <optional>
#include <span>

#include "image/source.hpp"
#include "profile/spec.hpp"

namespace berth::image {

// TARGETARCH and the like, which are global ARGs without being declared.
StringMap platform_args();

// Reads just enough of a Dockerfile to find what it takes from outside its context. A builder gets
// the text that `render` writes, one instruction to a line, so it cannot see what this did not.
class Dockerfile {
 public:
  static constexpr std::size_t max_images = 16;

  // Errors begin with the file and line. Refuses what an engine would fetch by itself.
  static Result<Dockerfile> parse(std::string_view text, const Environment& environment);

  // The images that it starts from or copies from, each once.
  [[nodiscard]] const std::vector<std::string>& images() const { return images_; }
  [[nodiscard]] const StringMap& build_args() const { return build_args_; }

  struct Stage {
    std::string name;
    std::optional<std::size_t> image;       // Among `images`, if it starts from one.
    std::string parent;                     // Otherwise an earlier stage, or "scratch".
    std::vector<std::string> instructions;  // Each is a keyword in capitals, a space and the rest.
  };
  struct Outline {
    std::vector<std::string> preamble;  // The ARGs before the first FROM.
    std::vector<Stage> stages;
  };
  [[nodiscard]] Outline outline() const;

  struct Base {
    std::string reference;  // What the builder calls it.
    Config config;
  };
  // `bases` go with `images`. Each stage gets `first_step`, if there is one.
  [[nodiscard]] Result<std::string> render(std::span<const Base> bases,
                                           std::string_view first_step = "") const;

 private:
  struct Instruction {
    std::string before;
    std::optional<std::size_t> image;  // Whose reference goes between the two.
    std::string after;
    bool begins_stage = false;
  };

  Result<> add(std::string_view line);
  Result<> add_stage(std::string_view arguments);
  Result<> add_copy(const std::string& keyword, std::string_view arguments);
  Result<> add_global_args(std::string_view arguments);
  Result<std::size_t> index_of(const std::string& image);
  [[nodiscard]] bool is_stage(std::string_view name, std::size_t among_first) const;

  std::vector<Instruction> instructions_;
  std::vector<std::string> images_;
  std::vector<std::string> stages_;  // Their names, or "".
  StringMap build_args_;
  StringMap global_args_;
  std::size_t expanded_bytes_ = 0;
};

}  // namespace berth::image
