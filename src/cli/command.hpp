#pragma once

#include <memory>

#include "async/async.hpp"
#include "cli/exit.hpp"
#include "cli/output.hpp"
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

// Does `action` for each item, though some fail. Says why those did, and ends as the worst one did.
template <typename Item, typename Action>
Async<Exit> for_each(const std::vector<Item>& items, Action action) {
  Exit worst = success;
  for (const Item& item : items) {
    const Result<Exit> ending = co_await action(item);
    if (!ending) warn(ending.error().message);
    worst.code = std::max(worst.code, ending.value_or(own_failure).code);
  }
  co_return worst;
}

// For a fault in what the user has written, as opposed to berth's own failure.
inline Exit refuse(const Error& error) {
  warn(error.message);
  return answer_is_no;
}

inline Result<Exit> ending_of_build(const Result<>& outcome) {
  if (!outcome && outcome.error().code == Errc::build_failed) return refuse(outcome.error());
  TRY(outcome);
  return success;
}

// Each is in commands/.
std::unique_ptr<Command> make_agent_approve();
std::unique_ptr<Command> make_agent_changes();
std::unique_ptr<Command> make_agent_diff();
std::unique_ptr<Command> make_agent_ls();
std::unique_ptr<Command> make_agent_prebuild();
std::unique_ptr<Command> make_agent_reject();
std::unique_ptr<Command> make_agent_rm();
std::unique_ptr<Command> make_agent_set();
std::unique_ptr<Command> make_attach();
std::unique_ptr<Command> make_backup();
std::unique_ptr<Command> make_build_cancel();
std::unique_ptr<Command> make_build_logs();
std::unique_ptr<Command> make_build_ls();
std::unique_ptr<Command> make_check();
std::unique_ptr<Command> make_checkpoint();
std::unique_ptr<Command> make_compile();
std::unique_ptr<Command> make_completion();
std::unique_ptr<Command> make_console();
std::unique_ptr<Command> make_cp();
std::unique_ptr<Command> make_create();
std::unique_ptr<Command> make_daemon_start();
std::unique_ptr<Command> make_daemon_status();
std::unique_ptr<Command> make_daemon_stop();
std::unique_ptr<Command> make_deploy();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_e2b_env();
std::unique_ptr<Command> make_egress();
std::unique_ptr<Command> make_events();
std::unique_ptr<Command> make_exec();
std::unique_ptr<Command> make_fork();
std::unique_ptr<Command> make_image_build();
std::unique_ptr<Command> make_image_import();
std::unique_ptr<Command> make_image_ls();
std::unique_ptr<Command> make_image_pull();
std::unique_ptr<Command> make_image_rm();
std::unique_ptr<Command> make_inspect();
std::unique_ptr<Command> make_keepalive();
std::unique_ptr<Command> make_kill();
std::unique_ptr<Command> make_logs();
std::unique_ptr<Command> make_ls();
std::unique_ptr<Command> make_mcp();
std::unique_ptr<Command> make_message();
std::unique_ptr<Command> make_pause();
std::unique_ptr<Command> make_port();
std::unique_ptr<Command> make_preview();
std::unique_ptr<Command> make_providers();
std::unique_ptr<Command> make_ps();
std::unique_ptr<Command> make_restore();
std::unique_ptr<Command> make_rm();
std::unique_ptr<Command> make_run();
std::unique_ptr<Command> make_secret_ls();
std::unique_ptr<Command> make_secret_rm();
std::unique_ptr<Command> make_secret_set();
std::unique_ptr<Command> make_setup();
std::unique_ptr<Command> make_shell();
std::unique_ptr<Command> make_snapshot();
std::unique_ptr<Command> make_start();
std::unique_ptr<Command> make_stop();
std::unique_ptr<Command> make_store_claim();
std::unique_ptr<Command> make_store_move();
std::unique_ptr<Command> make_store_status();
std::unique_ptr<Command> make_token_create();
std::unique_ptr<Command> make_token_ls();
std::unique_ptr<Command> make_token_revoke();
std::unique_ptr<Command> make_token_rotate();
std::unique_ptr<Command> make_token_set();
std::unique_ptr<Command> make_up();
std::unique_ptr<Command> make_workspace_cat();
std::unique_ptr<Command> make_workspace_diff();
std::unique_ptr<Command> make_workspace_export();
std::unique_ptr<Command> make_workspace_fork();
std::unique_ptr<Command> make_workspace_gc();
std::unique_ptr<Command> make_workspace_import();
std::unique_ptr<Command> make_workspace_log();
std::unique_ptr<Command> make_workspace_ls();
std::unique_ptr<Command> make_workspace_release();
std::unique_ptr<Command> make_workspace_rm();
std::unique_ptr<Command> make_workspace_rollback();
std::unique_ptr<Command> make_workspace_verify();

}  // namespace berth::cli
