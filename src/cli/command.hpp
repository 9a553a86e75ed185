#pragma once

#include <memory>

#include "async/async.hpp"
#include "cli/exit.hpp"
#include "cli/syntax.hpp"

namespace berth::cli {

class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  // Binds the command's parameters to its members.
  virtual void describe(Syntax& syntax) = 0;

  // Refuses arguments that do not go together.
  [[nodiscard]] virtual Result<> validate() const { return {}; }

  virtual Async<Result<Exit>> run() = 0;
};

// Each is in commands/.
std::unique_ptr<Command> make_cp();
std::unique_ptr<Command> make_create();
std::unique_ptr<Command> make_daemon_start();
std::unique_ptr<Command> make_daemon_status();
std::unique_ptr<Command> make_daemon_stop();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_exec();
std::unique_ptr<Command> make_image_import();
std::unique_ptr<Command> make_image_ls();
std::unique_ptr<Command> make_image_rm();
std::unique_ptr<Command> make_inspect();
std::unique_ptr<Command> make_kill();
std::unique_ptr<Command> make_logs();
std::unique_ptr<Command> make_ls();
std::unique_ptr<Command> make_providers();
std::unique_ptr<Command> make_ps();
std::unique_ptr<Command> make_rm();
std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_shell();

}  // namespace berth::cli
