#pragma once

#include <functional>
#include <list>
#include <memory>

#include "async/event.hpp"
#include "store/builds.hpp"

namespace berth::broker {

using store::BuildKind;
using store::BuildState;

// One build of any kind, and its log.
class Build {
 public:
  using Handle = std::shared_ptr<Build>;

  static constexpr std::uint64_t max_log_bytes = 16 * mib;

  Build(store::BuildRecord given, std::string folder)
      : record(std::move(given)), folder_(std::move(folder)) {}

  // Has its log, and a prebuild's files where those are the broker's to keep.
  [[nodiscard]] const std::string& folder() const { return folder_; }
  [[nodiscard]] bool is_over() const { return record.state > BuildState::building; }

  // One call at a time. Past the limit only the end is kept, which `close_log` writes.
  Async<> log(std::string_view text);
  Async<> say(std::string_view sentence);
  Async<> close_log();
  Async<Result<std::string>> read_log(std::uint64_t offset) const;

  // Fails if the build has been given up.
  Async<Result<>> enter(std::string phase, std::string_view sentence);

  void abort(Error reason);
  [[nodiscard]] const std::optional<Error>& why_aborted() const { return why_aborted_; }
  // `interrupt` is called if that happens while the result is held, or has already.
  [[nodiscard]] std::shared_ptr<void> on_abort(std::function<void()> interrupt);

  store::BuildRecord record;
  std::vector<std::string> images_in_use;
  bool awaits_context = false;
  bool is_cleaned_up = false;  // Its image was removed by name, and so has been queued already.
  int users = 0;               // Machines that are being made from it.
  std::uint64_t revision = 0;
  async::Event changed;

  void note_change();

 private:
  Async<> append(std::string_view text);

  std::string folder_;
  std::uint64_t logged_ = 0;
  std::string tail_;
  bool is_mid_line_ = false;
  std::optional<Error> why_aborted_;
  std::list<std::function<void()>> to_interrupt_;
};

}  // namespace berth::broker
