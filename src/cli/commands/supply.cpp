#include <unistd.h>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/local_file.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

class Message final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("TEXT", into(text_));
    syntax.option("--role", "ROLE", into_field(request_, "role"), "Who said it (default user)");
    syntax.details = R"(
The message becomes a read-only file in /history, whose path is printed. `-` reads it
from standard input. No machine is started.

Example:
  berth message dev 'Make the tests pass'
)";
  }

  Async<Result<Exit>> run() override {
    constexpr std::size_t longest = 12 * mib;  // Its base64 must fit a request.
    if (text_ == "-") text_ = CO_TRY(read_all(STDIN_FILENO, longest));
    request_["text"] = json::from_bytes(text_);
    auto broker = CO_TRY(Broker::find());
    const auto message =
        CO_TRY(co_await broker.call("POST", sandbox_route(sandbox_) + "/history", request_));
    CO_TRY(print(printable(text_at(message, "path")) + "\n"));
    co_return success;
  }

  std::string sandbox_;
  std::string text_;
  json::Object request_;
};

class Attach final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("FILE", into(files_), Count::at_least_one);
    syntax.flag("--remove", removes_, "Take the attachments of these names away instead");
    syntax.details = R"(
Each appears read-only in /files under its own name, and replaces one of that name.
No machine is started.

Example:
  berth attach dev specs/design.pdf
)";
  }

  Async<Result<Exit>> attach(Broker& broker, const std::string& path) const {
    const std::string name = split_path(path).name;
    const std::string route = sandbox_route(sandbox_) + "/attachments/" + percent_encode(name);
    if (removes_) {
      CO_TRY(co_await broker.call("DELETE", route));
      co_return success;
    }
    const auto source = CO_TRY(read_local_file(path));
    const auto sink = CO_TRY(co_await upload(broker, route, file_type, source->length()));
    CO_TRY(co_await transfer(*source, *sink));
    CO_TRY(print(format("/files/{}\n", printable(name))));
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(files_,
                                [&](const std::string& path) { return attach(broker, path); });
  }

  std::string sandbox_;
  std::vector<std::string> files_;
  bool removes_ = false;
};

}  // namespace

std::unique_ptr<Command> make_message() {
  return std::make_unique<Message>();
}

std::unique_ptr<Command> make_attach() {
  return std::make_unique<Attach>();
}

}  // namespace berth::cli
