#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/local_file.hpp"
#include "cli/local_folder.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "profile/json.hpp"

namespace berth::cli {
namespace {

Result<std::unique_ptr<Source>> open_image(const std::string& path) {
  struct stat status{};
  if (path == "-" || ::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    return read_local_file(path);
  }
  // Whoever unpacked a root without being root owns what should be root's.
  auto folder = TRY(open_directory(AT_FDCWD, path));
  return pack_folder(std::move(folder),
                     {.uid_as_root = status.st_uid, .gid_as_root = status.st_gid});
}

class ImageImport final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    syntax.operand("SOURCE", into(path_));
    syntax.option("--provider", "NAME", into(provider_), "For this one instead of the default");
    syntax.details = R"(
SOURCE is a root file system or an OCI layout, as a folder or a tar, or the output of
`docker save`. A tar may be compressed, and `-` reads one from standard input.

Examples:
  berth image import alpine alpine-minirootfs.tar.gz
  docker save python:3.12 | berth image import python -
)";
  }

  Async<Result<Exit>> run() override {
    await_first_input(path_);
    const auto source = CO_TRY(open_image(path_));
    auto broker = CO_TRY(Broker::find());
    const std::string route = with_query(image_route(name_), "provider", provider_);
    const auto sink = CO_TRY(co_await upload(broker, route, tar_type, source->length()));
    CO_TRY(co_await transfer(*source, *sink));
    CO_TRY(print(printable(name_) + "\n"));
    co_return success;
  }

  std::string name_;
  std::string path_;
  std::string provider_;
};

class ImageBuild final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    syntax.operand("FOLDER", into(folder_));
    syntax.option("-f,--file", "PATH", into(environment_.dockerfile),
                  "The Dockerfile, within FOLDER");
    syntax.option("--target", "STAGE", into(environment_.target), "Stop at this stage");
    syntax.option("--build-arg", "K=V", std::bind_front(&ImageBuild::take_argument, this),
                  "Set an ARG. May repeat");
    syntax.option("--verify", "COMMAND", into(environment_.verify_command),
                  "Keep the image only if this succeeds in it");
    add_egress_option(syntax, limits_);
    syntax.option("--timeout", "TIME", into_duration(limits_, "timeoutMs"), "Default 30m");
    syntax.option("--provider", "NAME", into(provider_), "For this one instead of the default");
    syntax.flag("--rebuild", is_forced_, "Build even if nothing has changed");
    syntax.details = R"(
The steps run in a sandbox, so they have no internet unless it is granted. berth exits
with 1 if the build fails.

Example:
  berth image build tools ./tools --egress open --verify 'cargo --version'
)";
  }

  Result<> take_argument(const std::string& word) {
    const auto equals = word.find('=');
    if (equals == std::string::npos || !is_utf8(word))
      return fail(Errc::invalid_request, "write NAME=VALUE");
    environment_.build_args[word.substr(0, equals)] = word.substr(equals + 1);
    return {};
  }

  Async<Result<>> build(compiler::Compiled compiled) const {
    if (!provider_.empty()) compiled.spec.provider = provider_;
    if (const auto* egress = limits_.if_contains("egress"))
      compiled.spec.egress = CO_TRY(read_grant(*egress, ""));
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await build_environment(broker, compiled,
                                      {{"name", to_utf8(name_)}, {"rebuild", is_forced_}}));
    co_return print(printable(name_) + "\n");
  }

  Async<Result<Exit>> run() override {
    if (limits_.contains("timeoutMs")) environment_.timeout_ms = number_at(limits_, "timeoutMs");
    auto compiled = compiler::compile_folder(folder_, environment_);
    if (!compiled) co_return refuse(compiled.error());
    co_return ending_of_build(co_await build(std::move(*compiled)));
  }

  std::string name_;
  std::string folder_;
  std::string provider_;
  Environment environment_;
  json::Object limits_;
  bool is_forced_ = false;
};

class ImagePull final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("REFERENCE", into_field(request_, "pull"));
    syntax.option("--name", "NAME", into_field(request_, "name"),
                  "Call it this, and not REFERENCE");
    syntax.option("--provider", "NAME", into_field(request_, "provider"),
                  "For this one instead of the default");
    syntax.details = R"(
Only the operator pulls. For a registry that needs a login, first store its password
as a secret that is bound to it.

Examples:
  berth image pull python:3.12-slim
  berth secret set REGISTRY_PASSWORD --host registry.example.com --username ci
  berth image pull registry.example.com/team/tools:7 --name tools
)";
  }

  Async<Result<>> pull() const {
    auto broker = CO_TRY(Broker::find());
    co_return print(printable(text_at(CO_TRY(co_await pull_image(broker, request_)), "image")) +
                    "\n");
  }

  Async<Result<Exit>> run() override { co_return ending_of_build(co_await pull()); }

  json::Object request_;
};

Row image_row(const json::Object& image) {
  if (flag_at(image, "builtIn")) return {text_at(image, "name"), "-", "-", "-", "built in"};
  return {text_at(image, "name"), text_at(image, "provider"),
          std::to_string(number_at(image, "layers")), human_size(number_at(image, "sizeBytes")),
          human_time(text_at(image, "createdAt"))};
}

class ImageLs final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
`host` is built in: the programs of the broker's host, without its homes and secrets.
What is still to be removed from a provider follows on standard error, with the reason.

Example:
  berth image ls --json
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list("/v1/images"));
    const Listing listing{{"NAME", "PROVIDER", "LAYERS", "SIZE", "CREATED"}, image_row};
    CO_TRY(print_listing(items, as_json_, listing));
    for (const json::Value& element : CO_TRY(co_await broker.list("/v1/cleanups"))) {
      const json::Object& cleanup = object_of(element);
      if (!cleanup.contains("obstacle")) continue;
      warn(format("the cleanup of {} on {} is pending: {}", quote(text_at(cleanup, "name")),
                  text_at(cleanup, "provider"), text_at(cleanup, "obstacle")));
    }
    co_return success;
  }

  bool as_json_ = false;
};

class ImageRm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(names_), Count::at_least_one);
    syntax.details = R"(
An image that a sandbox, a build or a deployed agent uses is not removed.

Example:
  berth image rm alpine
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(names_, [&](const std::string& name) -> Async<Result<Exit>> {
      CO_TRY(co_await broker.call("DELETE", image_route(name)));
      co_return success;
    });
  }

  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Command> make_image_import() {
  return std::make_unique<ImageImport>();
}

std::unique_ptr<Command> make_image_build() {
  return std::make_unique<ImageBuild>();
}

std::unique_ptr<Command> make_image_pull() {
  return std::make_unique<ImagePull>();
}

std::unique_ptr<Command> make_image_ls() {
  return std::make_unique<ImageLs>();
}

std::unique_ptr<Command> make_image_rm() {
  return std::make_unique<ImageRm>();
}

}  // namespace berth::cli
