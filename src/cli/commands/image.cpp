#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/local_file.hpp"
#include "cli/local_folder.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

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

Row row_of(const json::Object& image) {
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

Example:
  berth image ls --json
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list("/v1/images"));
    const Listing listing{{"NAME", "PROVIDER", "LAYERS", "SIZE", "CREATED"}, row_of};
    CO_TRY(print_listing(items, as_json_, listing));
    co_return success;
  }

  bool as_json_ = false;
};

class ImageRm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(names_), Count::at_least_one);
    syntax.details = R"(
An image that a sandbox uses is not removed.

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

std::unique_ptr<Command> make_image_ls() {
  return std::make_unique<ImageLs>();
}

std::unique_ptr<Command> make_image_rm() {
  return std::make_unique<ImageRm>();
}

}  // namespace berth::cli
