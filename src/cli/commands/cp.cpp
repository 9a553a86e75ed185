#include <sys/stat.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/local_file.hpp"
#include "cli/local_folder.hpp"
#include "cli/location.hpp"

namespace berth::cli {
namespace {

// What is at a location, after following links.
struct Node {
  bool is_folder = false;
  std::optional<mode_t> mode;  // Not of a device or a pipe, and never setuid.
  http::BodyLength size;
};

// Where the copy goes. No part of the path comes from a sandbox.
struct Target {
  Location location;
  Links links = Links::follow;
};

std::string file_route(const Location& location, std::string_view action = "") {
  return with_query(format("{}/files{}", sandbox_route(location.sandbox), action), "path",
                    location.path);
}

std::string with_mode(std::string_view route, std::optional<mode_t> mode) {
  return with_query(route, "mode", mode ? format("{:04o}", *mode) : "");
}

Result<Node> inspect_local(const std::string& path) {
  struct stat status{};
  TRY(check(::stat(path.c_str(), &status), "open {}", quote(path)));
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return Node{};
  return Node{.is_folder = S_ISDIR(status.st_mode), .mode = status.st_mode & ACCESSPERMS};
}

Async<Result<Node>> inspect(Broker& broker, const Location& location) {
  if (location.is_standard_stream()) co_return Node{};
  if (location.is_local()) co_return inspect_local(location.path);
  const std::string route = with_query(file_route(location, "/stat"), "follow", "true");
  const auto file = CO_TRY(co_await broker.call("GET", route));
  const std::string type = text_at(file, "type");
  const mode_t mode = parse_number<mode_t>(text_at(file, "mode"), 8).value_or(0700) & ACCESSPERMS;
  if (type == "directory") co_return Node{.is_folder = true, .mode = mode};
  if (type == "file") co_return Node{.mode = mode, .size = number_at(file, "size")};
  co_return Node{};
}

// As with cp -r: into a folder that exists, and otherwise to the path itself.
Async<Result<Target>> choose_target(Broker& broker, const Location& from, const Node& original,
                                    const Location& to) {
  const auto existing = co_await inspect(broker, to);
  if (!existing && existing.error().code != Errc::file_not_found) {
    co_return Failure(existing.error());
  }
  const bool into_folder =
      existing ? existing->is_folder : to.path.ends_with('/') && !original.is_folder;
  if (original.is_folder && existing && !into_folder) {
    co_return fail(Errc::not_a_directory, "cannot copy the folder {} to {}, which is not a folder",
                   quote(from.path), quote(to.path));
  }
  if (into_folder && from.is_standard_stream()) {
    co_return fail(Errc::is_a_directory, "{} is a folder; give the file a name", quote(to.path));
  }
  const std::string name = name_of_copy(from.path);
  if (!into_folder || name.empty()) co_return Target{to};
  const std::string_view slash = to.path.ends_with('/') ? "" : "/";
  co_return Target{{to.sandbox, format("{}{}{}", to.path, slash, name)}, Links::replace};
}

Async<Result<std::unique_ptr<Source>>> open_source(Broker& broker, const Location& from,
                                                   const Node& original) {
  if (!from.is_local()) {
    co_return co_await download(broker, file_route(from, original.is_folder ? "/archive" : ""));
  }
  if (!original.is_folder) co_return read_local_file(from.path);
  co_return pack_folder(CO_TRY(open_directory(AT_FDCWD, from.path)));
}

Result<std::unique_ptr<Sink>> open_local_sink(const Target& target, const Node& original) {
  if (target.location.is_standard_stream()) return write_standard_output();
  const std::string& path = target.location.path;
  TRY(make_directories(AT_FDCWD, split_path(path).parent));
  if (!original.is_folder) return write_local_file(path, original.mode, target.links);
  TRY(make_directory(AT_FDCWD, path, original.mode.value_or(0) | S_IRWXU));
  const int flags = O_RDONLY | O_DIRECTORY | (target.links == Links::follow ? 0 : O_NOFOLLOW);
  return unpack_into(TRY(open_at(AT_FDCWD, path, flags)));
}

Async<Result<std::unique_ptr<Sink>>> open_sink(Broker& broker, const Target& target,
                                               const Node& original, http::BodyLength length) {
  if (target.location.is_local()) co_return open_local_sink(target, original);
  if (original.is_folder) {
    co_return co_await upload(broker, file_route(target.location, "/archive"), tar_type, length);
  }
  const std::string route = with_mode(file_route(target.location), original.mode);
  co_return co_await upload(broker, route, file_type, length);
}

Async<Result<>> change_mode(Broker& broker, const Location& location, mode_t mode) {
  if (location.is_local()) {
    ::chmod(location.path.c_str(), mode);  // Some file systems have no modes.
  } else {
    CO_TRY(co_await broker.call("POST", with_mode(file_route(location, "/chmod"), mode)));
  }
  co_return Result<>{};
}

Async<Result<>> copy(Broker& broker, const Location& from, const Location& to) {
  const Node original = CO_TRY(co_await inspect(broker, from));
  const Target target = CO_TRY(co_await choose_target(broker, from, original, to));
  // Unpacking leaves the outermost folder's mode alone, which is right only for one that exists.
  const bool makes_folder = original.is_folder && !co_await inspect(broker, target.location);

  const auto source = CO_TRY(co_await open_source(broker, from, original));
  const auto sink = CO_TRY(co_await open_sink(broker, target, original, source->length()));
  CO_TRY(co_await transfer(*source, *sink, original.size));
  if (makes_folder && original.mode) {
    CO_TRY(co_await change_mode(broker, target.location, *original.mode));
  }
  co_return Result<>{};
}

class Cp final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("SRC", into(from_));
    syntax.operand("DST", into(to_));
    syntax.details = R"(
Either side, or both, is NAME:PATH. A relative PATH starts at the sandbox's working
directory. Write a local path that has a colon as ./a:b.

As with `cp -r`, a copy goes into DST if that is a folder, and `dir/.` means a folder's
contents. Modes are kept, and missing folders are made. `-` is standard input or
output, for one file.

Examples:
  berth cp project dev:              to /workspace/project
  berth cp project/. dev:            its contents, to /workspace
  berth cp dev:build/app.tar out/    to out/app.tar
  berth cp dev:report.txt - | grep -c error
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (!parse_location(from_).is_local() || !parse_location(to_).is_local()) return {};
    return fail(Errc::invalid_request, "SRC or DST must be in a sandbox, written NAME:PATH");
  }

  Async<Result<Exit>> run() override {
    await_first_input(from_);
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await copy(broker, parse_location(from_), parse_location(to_)));
    co_return success;
  }

  std::string from_;
  std::string to_;
};

}  // namespace

std::unique_ptr<Command> make_cp() {
  return std::make_unique<Cp>();
}

}  // namespace berth::cli
