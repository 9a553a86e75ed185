#include "image/recipe.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/text.hpp"
#include "image/recipe_files.hpp"
#include "image/recipe_words.hpp"

namespace berth::image {
namespace {

using Stage = Dockerfile::Stage;
using Words = std::vector<std::string>;

constexpr auto default_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr auto metadata_keywords = std::to_array<std::string_view>(
    {"CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER", "STOPSIGNAL", "VOLUME"});
// These reach RUN without an ARG.
constexpr auto proxy_args = std::to_array<std::string_view>(
    {"all_proxy", "ftp_proxy", "http_proxy", "https_proxy", "no_proxy"});

Failure unsupported(std::string_view what, std::string_view instead) {
  return fail(Errc::unsupported, "{} is not supported on this provider; {}", what, instead);
}

Failure expected_form(std::string_view form) {
  return fail(Errc::invalid_request, "write {}", form);
}

Failure refuse_flag(std::string_view keyword, std::string_view flag) {
  const std::string_view name = flag.substr(0, flag.find('='));
  const std::string_view instead =
      name == "--from"       ? "make the files with RUN in this stage, or put them in the context"
      : name == "--mount"    ? "COPY the files that the command needs, and do without a cache"
      : name == "--network"  ? "leave it out, as every step has the build's network"
      : name == "--security" ? "leave it out, as every step has the sandbox's privileges"
                             : "leave it out";
  return unsupported(format("{} {}", keyword, printable(name)), instead);
}

bool is_mode(std::string_view text) {
  if (const auto bits = parse_number<unsigned>(text, 8)) return *bits <= 07777;
  return text.find_first_of("+-=") != std::string_view::npos &&
         text.find_first_not_of("ugoa+-=,rwxXst") == std::string_view::npos;
}

// The target and the stages that it grows from, earliest first.
Result<std::vector<const Stage*>> chain_to(std::span<const Stage> stages, std::string_view target) {
  std::vector<const Stage*> chain;
  std::string_view wanted = target;
  for (const Stage& stage : stages | std::views::reverse) {
    if (!wanted.empty() && !equal_ignoring_case(stage.name, wanted)) continue;
    chain.insert(chain.begin(), &stage);
    if (stage.image) return chain;
    wanted = stage.parent;
  }
  if (chain.empty())
    return fail(Errc::invalid_request, "the Dockerfile has no stage {}", quote(target));
  return unsupported("FROM scratch", "start from an image that has a shell");
}

class Translator {
 public:
  Translator(const StringMap& build_args, const std::string& context)
      : build_args_(build_args), context_(context) {}

  Result<> follow(const Words& instructions) {
    for (const std::string& instruction : instructions) {
      text_ = instruction;
      if (const Result<> done = translate(instruction); !done)
        return fail(done.error().code, "{}: {}", quote(instruction), done.error().message);
    }
    return {};
  }

  // Ends the preamble, whose ARGs a stage sees only if it declares them again.
  Result<> start_from(const Config& base) {
    global_args_ = std::exchange(variables_.args, {{"PATH", default_path}});
    for (const auto& argument : build_args_) {
      if (std::ranges::count(proxy_args, lower_case(argument.first)) > 0)
        variables_.args.insert(argument);
    }
    for (const std::string& entry : base.env) {
      if (const auto equals = entry.find('='); equals != std::string::npos)
        variables_.env[entry.substr(0, equals)] = entry.substr(equals + 1);
    }
    // An image may name a folder that it does not have.
    if (!base.working_directory.empty()) {
      text_ = "WORKDIR " + printable(base.working_directory);
      TRY(enter(base.working_directory));
    }
    recipe_.config.user = base.user;
    return {};
  }

  Recipe finish() && {
    for (const auto& [name, value] : variables_.env)
      recipe_.config.env.push_back(format("{}={}", name, value));
    return std::move(recipe_);
  }

 private:
  Result<> translate(std::string_view arguments) {
    const std::string_view keyword = take_word(arguments);
    if (std::ranges::count(metadata_keywords, keyword) > 0) return {};
    if (arguments.empty()) return fail(Errc::invalid_request, "it has no arguments");
    if (keyword == "RUN") return run(arguments);
    if (keyword == "COPY" || keyword == "ADD") return copy(keyword, arguments);
    if (arguments.starts_with("--")) return refuse_flag(keyword, take_word(arguments));
    if (keyword == "ARG") return declare_args(arguments);
    if (keyword == "ENV") return set_env(arguments);
    if (keyword == "SHELL") return set_shell(arguments);
    if (keyword == "WORKDIR") return enter(TRY(expand(arguments)));
    if (keyword != "USER") return unsupported(keyword, "leave it out");
    recipe_.config.user = TRY(expand(arguments));
    return {};
  }

  Result<std::string> expand(std::string_view word) {
    return expand_word(word, variables_, budget_);
  }

  Result<std::string> expand_name(std::string_view word) {
    std::string name = TRY(expand(word));
    if (!name.empty() && !name.contains('=')) return name;
    return fail(Errc::invalid_request, "{} cannot be a variable's name", quote(name));
  }

  Result<> declare_args(std::string_view arguments) {
    while (!arguments.empty()) {
      const std::string_view word = take_quoted_word(arguments);
      const auto equals = word.find('=');
      const std::string name = TRY(expand_name(word.substr(0, equals)));
      if (build_args_.contains(name)) {
        variables_.args[name] = build_args_.at(name);
      } else if (equals != std::string_view::npos) {
        std::string value = TRY(expand(word.substr(equals + 1)));
        variables_.args[name] = std::move(value);
      } else if (global_args_.contains(name)) {
        variables_.args[name] = global_args_.at(name);
      }
    }
    return {};
  }

  Result<> set_env(std::string_view arguments) {
    StringMap changes;  // Every value is expanded with the variables from before the instruction.
    for (bool is_first = true; !arguments.empty(); is_first = false) {
      const std::string_view word = take_quoted_word(arguments);
      const auto equals = word.find('=');
      const bool has_value = equals != std::string_view::npos;
      if (!has_value && (!is_first || arguments.empty())) return expected_form("ENV NAME=value");
      const std::string name = TRY(expand_name(word.substr(0, equals)));
      changes[name] =
          TRY(expand(has_value ? word.substr(equals + 1) : std::exchange(arguments, {})));
    }
    for (auto& [name, value] : changes) variables_.env[name] = std::move(value);
    return {};
  }

  Result<> set_shell(std::string_view arguments) {
    shell_ = json_words(arguments).value_or(Words{});
    if (shell_.empty()) return expected_form(R"(it as JSON, such as SHELL ["/bin/bash", "-c"])");
    return {};
  }

  Result<> enter(const std::string& folder) {
    if (folder.empty()) return fail(Errc::invalid_request, "the folder's name is empty");
    Config& config = recipe_.config;
    config.working_directory = absolute_path(config.working_directory, folder);
    return add_file_step(command_to_make_folder(config.working_directory, config.user));
  }

  Result<> run(std::string_view arguments) {
    if (arguments.starts_with("--")) return refuse_flag("RUN", take_word(arguments));
    std::optional<Words> argv = json_words(arguments);
    if (!argv) argv.emplace(shell_).emplace_back(arguments);
    if (argv->empty()) return expected_form(R"(RUN ["program", "argument"])");
    StringMap env = variables_.env;
    env.insert(variables_.args.begin(), variables_.args.end());
    const Config& config = recipe_.config;
    return add({.text = text_,
                .argv = std::move(*argv),
                .env = std::move(env),
                .cwd = absolute_path("/", config.working_directory),
                .user = config.user.empty() ? "root" : config.user});
  }

  Result<> copy(std::string_view keyword, std::string_view arguments) {
    FileCopy files{.context = context_,
                   .working_directory = recipe_.config.working_directory,
                   .unpacks_archives = keyword == "ADD"};
    while (arguments.starts_with("--")) {
      const std::string_view flag = take_word(arguments);
      const std::string_view value = flag.substr(flag.find('=') + 1);
      if (flag.starts_with("--chown=")) {
        files.owner = TRY(expand(value));
      } else if (flag.starts_with("--chmod=")) {
        files.mode = TRY(expand(value));
        if (!is_mode(files.mode)) return expected_form("a mode such as --chmod=755 or --chmod=u+x");
      } else if (flag.substr(0, flag.find('=')) != "--link") {
        return refuse_flag(keyword, flag);
      }
    }
    std::optional<Words> paths = json_words(arguments);
    if (!paths) {
      for (paths.emplace(); !arguments.empty();) paths->emplace_back(take_word(arguments));
    }
    if (paths->size() < 2) return expected_form(format("{} SOURCE DESTINATION", keyword));
    files.destination = TRY(expand(paths->back()));
    paths->pop_back();
    for (const std::string& path : *paths) files.sources.push_back(TRY(expand(path)));
    return add_file_step(command_to_copy(files));
  }

  // The Dockerfile's variables stay out, since PATH or TAR_OPTIONS would change what it does.
  Result<> add_file_step(Words argv) {
    return add({text_, std::move(argv), {{"PATH", default_path}}, "/", "root"});
  }

  Result<> add(Recipe::Step step) {
    std::size_t bytes = step.cwd.size() + step.user.size();
    for (const std::string& word : step.argv) {
      if (word.contains('\0')) return fail(Errc::invalid_request, "an argument has a NUL in it");
      bytes += sizeof(char*) + word.size();
    }
    for (const auto& entry : step.env)
      bytes += sizeof entry + entry.first.size() + entry.second.size();
    TRY(budget_.spend(bytes));
    recipe_.steps.push_back(std::move(step));
    return {};
  }

  const StringMap& build_args_;
  const std::string& context_;
  StringMap global_args_;
  Variables variables_{.args = platform_args()};
  Words shell_{"/bin/sh", "-c"};
  ExpansionBudget budget_;
  std::string text_;  // The instruction in hand.
  Recipe recipe_;
};

}  // namespace

Result<Recipe> recipe_for(const Dockerfile& dockerfile, std::span<const Dockerfile::Base> bases,
                          const std::string& target, const std::string& context) {
  if (bases.size() != dockerfile.images().size())
    return fail(Errc::internal, "each of a Dockerfile's images needs a base");
  const Dockerfile::Outline outline = dockerfile.outline();
  const auto chain = TRY(chain_to(outline.stages, target));
  Translator translator(dockerfile.build_args(), context);
  TRY(translator.follow(outline.preamble));
  TRY(translator.start_from(bases[*chain.front()->image].config));
  for (const Stage* stage : chain) TRY(translator.follow(stage->instructions));
  // Last, so that a COPY --from that brought in the other image is what gets named.
  if (bases.size() > 1) {
    return unsupported(
        format("FROM with more than one image ({})", join(dockerfile.images(), ", ")),
        "start every stage from the same image, or from an earlier stage");
  }
  return std::move(translator).finish();
}

}  // namespace berth::image
