#include "cli/progress.hpp"

#include <unistd.h>

#include "base/text.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

constexpr std::string_view erase_line = "\r\x1b[K";
constexpr Milliseconds update_interval{200};

}  // namespace

Progress::Progress(std::optional<std::uint64_t> total, bool wanted)
    : total_(total), enabled_(wanted && ::isatty(STDERR_FILENO) != 0) {}

Progress::~Progress() {
  if (shown_) print_to_stderr(erase_line);
}

void Progress::advance(std::uint64_t bytes) {
  done_ += bytes;
  const auto now = Clock::now();
  if (!enabled_ || now < next_update_) return;
  next_update_ = now + update_interval;
  shown_ = true;

  std::string amount = human_size(done_);
  if (total_ >= done_ && total_ > 0) {
    amount += format(" of {} ({}%)", human_size(*total_), done_ * 100 / *total_);
  }
  const auto elapsed_ms = std::chrono::duration_cast<Milliseconds>(now - start_).count();
  print_to_stderr(format("{}{}, {}/s", erase_line, amount, human_size(done_ * 1000 / elapsed_ms)));
}

}  // namespace berth::cli
