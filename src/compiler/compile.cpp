#include "compiler/compile.hpp"

#include <linux/openat2.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/files.hpp"
#include "compiler/adapters.hpp"
#include "compiler/front_matter.hpp"
#include "compiler/profile_keys.hpp"

namespace berth::compiler {
namespace {

namespace fs = std::filesystem;

constexpr const char* usual_file = "agent.md";
constexpr const char* profiles_folder = "sandbox";
constexpr std::size_t max_agent_file_bytes = 16 * mib;
constexpr std::size_t longest_name = 63;

// Choosing this one accepts the host's network.
constexpr std::string_view unconfined_adapter = "local";

template <typename T>
Result<T> at(const std::string& place, Result<T> result) {
  if (!result && !place.empty()) result.error().message.insert(0, place + ": ");
  return result;
}

bool is_yaml(const fs::path& file) {
  return file.extension() == ".yaml" || file.extension() == ".yml";
}

class Compiler {
 public:
  explicit Compiler(const std::string& file) : parser_(file), folder_(split_path(file).parent) {}

  [[nodiscard]] const yaml::Parser& parser() const { return parser_; }

  Result<> read_sandbox(const YAML::Node& node) {
    if (node.IsScalar()) return start_from(node);
    if (!node.IsMap() || node.size() != 1 || node["adapter"]) {
      return parser_.refuse(node.Mark(),
                            "`sandbox` takes one provider's or profile's name, with any keys "
                            "indented beneath that");
    }
    const auto only = node.begin();
    TRY(start_from(only->first));
    return read_profile(parser_, only->second, ".", draft_);
  }

  Result<Compiled> finish(const Overrides& overrides, const std::string& name) {
    SandboxRequest& spec = draft_.spec;
    spec.agent = name;
    if (!overrides.provider.empty()) spec.provider = overrides.provider;
    spec.egress = draft_.network.grant().value_or(
        EgressGrant{spec.provider == unconfined_adapter ? EgressMode::open : EgressMode::off});
    std::ranges::sort(spec.forward_env);
    for (const auto& [variable, place] : draft_.credential_places) {
      if (std::ranges::count(spec.forward_env, variable) > 0) continue;
      return fail(Errc::invalid_request,
                  "{}: only the variables in `env` are forwarded; add {} to it", place, variable);
    }
    if (spec.environment) spec.environment->egress = draft_.build_network.grant();
    Compiled compiled = TRY(capture(folder_, draft_));
    compiled.profile_file = profile_file_;
    return compiled;
  }

  static Result<Compiled> capture(const std::string& boundary, const Draft& draft) {
    Compiled compiled{draft.spec};
    if (auto& environment = compiled.spec.environment) {
      const auto& [path, place] = draft.context;
      auto& context =
          compiled.context.emplace(TRY(at(place, image::ContextFolder::open(boundary, path))));
      environment->dockerfile =
          TRY(at(draft.dockerfile_place, context.require_file(environment->dockerfile)));
      std::string& command = environment->verify_command;
      const std::string script = command.substr(0, command.find_first_of(" \t\n;&|<>"));
      if (script.starts_with("./") || script.starts_with("../")) {
        TRY(at(draft.verify_place, context.require_file(script)));
      } else if (script.contains('.') && context.require_file(script)) {
        command.insert(0, "./");  // A shell would look for smoke.sh on its PATH.
      }
      const image::Manifest manifest = TRY(at(place, context.scan()));
      compiled.spec.fingerprint = manifest.fingerprint(*environment);
      compiled.context_entries = manifest.entries();
      compiled.context_bytes = manifest.bytes();
    }
    TRY(validate(compiled.spec));
    return compiled;
  }

 private:
  [[nodiscard]] std::vector<std::string> profile_files() const {
    const auto folder = open_directory(AT_FDCWD, format("{}/{}", folder_, profiles_folder));
    auto names = folder ? sorted_names(folder->get()).value_or(std::vector<std::string>{})
                        : std::vector<std::string>{};
    std::erase_if(names, [](const std::string& name) { return !is_yaml(name); });
    return names;
  }

  Result<> start_from(const YAML::Node& node) {
    const std::string name = TRY(parser_.read_text(node));
    const auto built_in = adapters();
    const auto adapter = std::ranges::find_if(
        built_in, [&](std::string_view known) { return equal_ignoring_case(known, name); });
    std::vector<std::string> known(built_in.begin(), built_in.end());
    std::vector<std::string> files;
    for (const std::string& file : profile_files()) {
      known.push_back(fs::path(file).stem());
      if (known.back() == name) files.push_back(format("{}/{}", profiles_folder, file));
    }
    const bool is_built_in = adapter != built_in.end();
    if (files.size() + (is_built_in ? 1 : 0) > 1) {
      return parser_.refuse(node.Mark(),
                            format("{} is both {} and {}; rename that file", quote(name),
                                   is_built_in ? "built in" : files[1], files[0]));
    }
    if (is_built_in) draft_.spec.provider = *adapter;
    if (is_built_in) return {};
    if (!files.empty()) return read_profile_file(node, files[0]);

    const std::string wanted = is_yaml(name) ? fs::path(name).stem().string() : name;
    std::string advice =
        suggestion(wanted, std::vector<std::string_view>(known.begin(), known.end()));
    if (advice.empty()) advice = "; there are " + join(known, ", ");
    return parser_.refuse(node.Mark(), format("{} is neither a provider nor a profile in {}/{}",
                                              quote(name), profiles_folder, advice));
  }

  Result<> read_profile_file(const YAML::Node& naming, const std::string& path) {
    profile_file_ = (fs::path(folder_) / path).lexically_normal();
    const auto folder = TRY(open_directory(AT_FDCWD, folder_));
    if (!open_resolved(folder.get(), path, O_PATH, RESOLVE_BENEATH)) {
      return parser_.refuse(naming.Mark(),
                            format("{} leads to no file within the agent's folder", quote(path)));
    }
    const std::string text =
        TRY(at(parser_.place(naming.Mark()), read_file(folder.get(), path, max_yaml_bytes)));
    const yaml::Parser parser(profile_file_);
    const YAML::Node root = TRY(parser.load(text));
    if (root.IsNull())
      return parser.refuse({}, "the profile is empty; give it a key, as in `adapter: native`");
    return read_profile(parser, root, profiles_folder, draft_);
  }

  yaml::Parser parser_;
  std::string folder_;
  std::string profile_file_;
  Draft draft_;
};

// The file's own `name`, else that of the file, or of its folder if it is just agent.md.
Result<std::string> name_for(const std::string& file, std::string name) {
  std::error_code unused;
  const fs::path path = fs::absolute(file, unused).lexically_normal();
  if (name.empty()) {
    const bool is_usual = equal_ignoring_case(path.filename().string(), usual_file);
    name = is_usual ? path.parent_path().filename() : path.stem();
  }
  std::string plain;
  for (const unsigned char letter : name) {
    const bool is_kept =
        std::isalnum(letter) != 0 || (!plain.empty() && (letter == '.' || letter == '_'));
    if (is_kept) plain += static_cast<char>(letter);
    if (!is_kept && !plain.empty() && !plain.ends_with('-')) plain += '-';
  }
  if (plain.ends_with('-')) plain.pop_back();
  if (!plain.empty() && plain.size() <= longest_name) return plain;
  return fail(Errc::invalid_request,
              "{}:1: {} cannot be the agent's name; give it a `name` of 1 to {} letters and digits",
              file, quote(name), longest_name);
}

}  // namespace

Result<Compiled> compile(std::string path, const Overrides& overrides) {
  if (std::error_code unused; fs::is_directory(path, unused)) path = fs::path(path) / usual_file;
  const auto& provider = overrides.provider;
  if (!provider.empty() && std::ranges::count(adapters(), provider) == 0) {
    return fail(Errc::invalid_request, "there is no provider {}{}", quote(provider),
                suggestion(provider, adapters()));
  }
  Compiler compiler(path);
  const FrontMatter front = TRY(
      read_front_matter(compiler.parser(), TRY(read_file(AT_FDCWD, path, max_agent_file_bytes))));
  TRY(compiler.read_sandbox(front.sandbox));
  return compiler.finish(overrides,
                         overrides.name.empty() ? TRY(name_for(path, front.name)) : overrides.name);
}

Result<Compiled> compile_folder(const std::string& folder, Environment environment) {
  return Compiler::capture(folder, {.spec{.environment = std::move(environment)}, .context{"."}});
}

}  // namespace berth::compiler
