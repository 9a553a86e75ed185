#include "image/dockerfile.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"
#include "image/manifests.hpp"
#include "image/recipe_words.hpp"

namespace berth::image {
namespace {

constexpr auto keywords = std::to_array<std::string_view>(
    {"ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL",
     "MAINTAINER", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"});
constexpr std::size_t max_instructions = 2000;
constexpr std::size_t longest_line = 60 * kib;  // The engines read no more than 64 KiB.
constexpr std::size_t max_expanded_bytes = mib;

template <typename... Arguments>
Failure refuse(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return fail(Errc::invalid_request, pattern, std::forward<Arguments>(arguments)...);
}

bool is_control(unsigned char byte) {
  return (byte < ' ' && byte != '\t') || byte == 0x7F;
}

std::string without_quotes(std::string_view text) {
  std::string bare(text);
  std::erase_if(bare, [](char letter) { return letter == '"' || letter == '\''; });
  return bare;
}

// $NAME, ${NAME} and ${NAME:-default}, as FROM may have them.
std::string expand(std::string_view text, const StringMap& values) {
  std::string expanded;
  while (text.contains('$') && expanded.size() <= longest_line) {
    expanded += text.substr(0, text.find('$'));
    text.remove_prefix(text.find('$') + 1);
    const bool is_braced = text.starts_with('{') && text.contains('}');
    const auto is_in_name = [](unsigned char byte) {
      return std::isalnum(byte) != 0 || byte == '_';
    };
    const std::string_view inner =
        is_braced ? text.substr(1, text.find('}') - 1)
                  : std::string_view(text.begin(), std::ranges::find_if_not(text, is_in_name));
    text.remove_prefix(inner.size() + (is_braced ? 2 : 0));
    const auto dash = inner.find(":-");
    const auto found = values.find(std::string(inner.substr(0, dash)));
    if (found != values.end() && !found->second.empty()) {
      expanded += found->second;
    } else if (dash != std::string_view::npos) {
      expanded += inner.substr(dash + 2);
    }
  }
  return expanded.append(text);
}

// Whether it is a URL, or could be once the engine has expanded it.
bool may_be_url(std::string_view source) {
  const std::string_view literal = source.substr(0, source.find_first_of("$\\\"'"));
  const auto may_begin = [&](std::string_view start) {
    return literal.starts_with(start) || (literal != source && start.starts_with(literal));
  };
  return may_begin("http://") || may_begin("https://") || may_begin("git@") || may_begin("git://");
}

Result<> check_sources_are_local(std::string_view arguments) {
  std::vector<std::string> paths;
  if (arguments.starts_with('[')) {
    const json::Value list = json::parse(arguments).value_or(nullptr);
    if (!list.is_array()) return refuse("write the list as JSON, or begin the path with ./");
    for (const json::Value& path : list.get_array()) {
      paths.push_back(json::to_bytes(path).value_or(""));
    }
  } else {
    while (!arguments.empty()) paths.emplace_back(take_word(arguments));
  }
  if (!paths.empty()) paths.pop_back();
  if (std::ranges::none_of(paths, may_be_url)) return {};
  return refuse(
      "ADD would fetch a URL outside the build's egress grant; use `RUN curl`, or begin a path in "
      "the context with ./");
}

bool has_here_document(std::string_view line) {
  const std::string_view keyword = take_word(line);
  const bool is_run = equal_ignoring_case(keyword, "RUN");
  if (!is_run && !equal_ignoring_case(keyword, "COPY")) return false;
  for (bool is_quoted = false; !line.empty();) {
    const std::string_view word = take_word(line);
    const auto start = word.find_first_not_of("<-\"'");
    if (!is_quoted && word.starts_with("<<") && !word.starts_with("<<<") && start < word.size() &&
        std::isupper(static_cast<unsigned char>(word[start])) != 0) {
      return true;
    }
    is_quoted ^= (word.size() - without_quotes(word).size()) % 2 == 1;
  }
  return false;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (std::string_view("\\\"$").contains(letter)) result += '\\';
    result += letter;
  }
  return format("\"{}\"", result);
}

// The providers keep an image's files and the broker its settings, so a stage must be told them.
Result<std::string> steps_to_restore(const Config& config) {
  std::vector<std::string> steps;
  std::string variables;
  for (const std::string& entry : config.env) {
    const std::string name = entry.substr(0, entry.find('='));
    if (name == entry || name.empty() || name.find_first_of(" \t\\\"'$") != std::string::npos)
      continue;
    variables += format(" {}={}", name, escaped(entry.substr(name.size() + 1)));
  }
  if (!variables.empty()) steps.push_back("ENV" + variables);
  if (!config.working_directory.empty())
    steps.push_back("WORKDIR " + escaped(config.working_directory));
  if (!config.user.empty()) steps.push_back("USER " + escaped(config.user));
  std::string text;
  for (const std::string& step : steps) {
    if (step.size() > longest_line || std::ranges::any_of(step, is_control)) {
      return refuse(
          "a Dockerfile cannot start from an image whose ENV, WORKDIR or USER has a "
          "control character, or is longer than {} KiB",
          longest_line / kib);
    }
    text += step + "\n";
  }
  return text;
}

}  // namespace

StringMap platform_args() {
  StringMap args;
  for (const std::string side : {"BUILD", "TARGET"}) {
    args[side + "OS"] = "linux";
    args[side + "ARCH"] = host_architecture;
    args[side + "PLATFORM"] = format("linux/{}", host_architecture);
  }
  return args;
}

Result<Dockerfile> Dockerfile::parse(std::string_view text, const Environment& environment) {
  Dockerfile file;
  file.build_args_ = environment.build_args;
  file.global_args_ = platform_args();
  for (const auto& argument : file.global_args_) {
    if (text.contains("ARG " + argument.first)) file.build_args_.insert(argument);
  }
  std::string instruction;
  std::size_t first_line = 0;
  const auto at_line = [&](const Error& error) {
    return refuse("{}:{}: {}", environment.dockerfile, first_line, error.message);
  };
  for (std::size_t number = 0; std::string_view line : split(without_bom(text), '\n')) {
    ++number;
    if (instruction.empty()) first_line = number;
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (number <= 2 && line.starts_with('#') && line.contains("escape") && line.ends_with('`')) {
      return at_line(refuse("the escape character must stay the backslash").error());
    }
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    const bool goes_on = line.ends_with('\\');
    instruction += line.substr(0, line.size() - (goes_on ? 1 : 0));
    if (goes_on) continue;
    if (auto added = file.add(trim(std::exchange(instruction, {}))); !added)
      return at_line(added.error());
  }
  if (!instruction.empty()) return at_line(refuse("the last line ends in a backslash").error());
  if (file.stages_.empty()) return refuse("{} has no FROM", environment.dockerfile);
  if (!environment.target.empty() && !file.is_stage(environment.target, file.stages_.size())) {
    return refuse("{} has no stage {}", environment.dockerfile, quote(environment.target));
  }
  return file;
}

Result<> Dockerfile::add(std::string_view line) {
  if (line.size() > longest_line || instructions_.size() == max_instructions) {
    return refuse("a Dockerfile may have {} instructions of {} KiB at most; use a script",
                  max_instructions, longest_line / kib);
  }
  if (std::ranges::any_of(line, is_control) || !is_utf8(line)) {
    return refuse("this has a control character, or is not UTF-8; save the file as UTF-8");
  }
  if (has_here_document(line)) {
    return refuse("here-documents need BuildKit; put the text in a file of the context");
  }
  // The engines trim other spaces than these, and would then find a backslash at the end.
  const std::string_view tail = line.substr(std::min(line.size(), line.rfind('\\')));
  if (!tail.empty() &&
      std::ranges::none_of(tail.substr(1), [](char byte) { return byte > ' ' && byte <= '~'; })) {
    return refuse("remove what follows the last backslash");
  }
  std::string keyword(take_word(line));
  std::ranges::transform(keyword, keyword.begin(),
                         [](unsigned char byte) { return std::toupper(byte); });
  if (keyword == "ONBUILD")
    return refuse("ONBUILD is not supported; put the step where it is to run");
  if (std::ranges::count(keywords, keyword) == 0) {
    return refuse("there is no instruction {}{}", quote(keyword), suggestion(keyword, keywords));
  }
  if (keyword == "FROM") return add_stage(line);
  if (stages_.empty() && keyword != "ARG") return refuse("{} comes before any FROM", keyword);
  if (stages_.empty()) TRY(add_global_args(line));
  // A sandbox has no use for one, and both builders drop what later steps write beneath it.
  if (keyword == "VOLUME") return {};
  if (keyword == "COPY" || keyword == "ADD") return add_copy(keyword, line);
  instructions_.push_back({format("{} {}", keyword, line)});
  return {};
}

Result<> Dockerfile::add_global_args(std::string_view arguments) {
  while (!arguments.empty()) {
    const std::string_view word = take_word(arguments);
    const std::string name(word.substr(0, word.find('=')));
    if (const auto given = build_args_.find(name); given != build_args_.end()) {
      global_args_[name] = given->second;
    } else if (name != word) {
      global_args_[name] = expand(without_quotes(word.substr(name.size() + 1)), global_args_);
      expanded_bytes_ += global_args_[name].size();
    }
    if (expanded_bytes_ > max_expanded_bytes) {
      return refuse("the ARGs before the first FROM may have {} MiB in all, once expanded",
                    max_expanded_bytes / mib);
    }
  }
  return {};
}

bool Dockerfile::is_stage(std::string_view name, std::size_t among_first) const {
  return !name.empty() &&
         std::ranges::any_of(std::span(stages_).first(among_first), [&](const std::string& stage) {
           return equal_ignoring_case(stage, name);
         });
}

Result<std::size_t> Dockerfile::index_of(const std::string& image) {
  TRY(validate_image_name(image));
  if (std::ranges::count(images_, image) == 0) images_.push_back(image);
  if (images_.size() > max_images) return refuse("a build may use {} images at most", max_images);
  return std::ranges::find(images_, image) - images_.begin();
}

Result<> Dockerfile::add_stage(std::string_view arguments) {
  const auto next_word = [&] { return expand(without_quotes(take_word(arguments)), global_args_); };
  std::string source = next_word();
  if (source.starts_with("--")) {
    if (source != format("--platform=linux/{}", host_architecture)) {
      return refuse("only linux/{} can be built here; leave out {}", host_architecture,
                    quote(source));
    }
    source = next_word();
  }
  const bool is_named = !arguments.empty();
  if (is_named && !equal_ignoring_case(take_word(arguments), "AS")) {
    return refuse("write FROM IMAGE, or FROM IMAGE AS NAME");
  }
  if (is_named) TRY(validate_plain_name("a stage's name", arguments));

  Instruction from{.before = "FROM ",
                   .after = is_named ? format(" AS {}", arguments) : "",
                   .begins_stage = true};
  if (source == "scratch" || is_stage(source, stages_.size())) {
    from.before += source;
  } else {
    from.image = TRY(index_of(source));
  }
  instructions_.push_back(std::move(from));
  stages_.emplace_back(arguments);
  return {};
}

Result<> Dockerfile::add_copy(const std::string& keyword, std::string_view arguments) {
  constexpr std::string_view from_flag = "--from=";
  std::string flags;
  std::optional<std::string> source;
  while (arguments.starts_with("--")) {
    const std::string flag = without_quotes(take_word(arguments));
    const bool is_plain = std::ranges::all_of(
        flag, [](char byte) { return byte > ' ' && byte <= '~' && byte != '\\'; });
    if (!is_plain || !flag.contains('='))
      return refuse("{} does not take {} here", keyword, quote(flag));
    if (flag.starts_with(from_flag)) {
      source = flag.substr(from_flag.size());
    } else {
      flags += " " + flag;
    }
  }
  // An engine would skip a no-break space, and find flags after it.
  if (arguments.empty() || static_cast<unsigned char>(arguments[0]) > '~') {
    return refuse("write {} ./SOURCE DESTINATION", keyword);
  }
  if (keyword == "ADD") TRY(check_sources_are_local(arguments));

  Instruction copy{.before = keyword, .after = format("{} {}", flags, arguments)};
  if (source) {
    copy.before += format(" {}", from_flag);
    const std::size_t earlier = stages_.size() - 1;
    if (is_stage(*source, earlier) ||
        parse_number<std::size_t>(*source).value_or(earlier) < earlier) {
      copy.before += *source;
    } else {
      copy.image = TRY(index_of(*source));
    }
  }
  instructions_.push_back(std::move(copy));
  return {};
}

Dockerfile::Outline Dockerfile::outline() const {
  Outline outline;
  auto& [preamble, stages] = outline;
  for (const auto& [before, image, after, begins_stage] : instructions_) {
    if (begins_stage) {
      stages.push_back({stages_[stages.size()], image, before.substr(before.find(' ') + 1)});
    } else {
      (stages.empty() ? preamble : stages.back().instructions)
          .push_back(format("{}{}{}", before, image ? images_[*image] : "", after));
    }
  }
  return outline;
}

Result<std::string> Dockerfile::render(std::span<const Base> bases,
                                       std::string_view first_step) const {
  std::string text;
  for (const auto& [before, image, after, begins_stage] : instructions_) {
    text += format("{}{}{}\n", before, image ? bases[*image].reference : "", after);
    if (begins_stage && !first_step.empty()) text += format("{}\n", first_step);
    if (begins_stage && image) text += TRY(steps_to_restore(bases[*image].config));
  }
  return text;
}

}  // namespace berth::image
