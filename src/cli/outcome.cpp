#include "cli/outcome.hpp"

#include <algorithm>

#include "cli/fields.hpp"

namespace berth::cli {

std::string summary_of(const json::Object& outcome) {
  std::string reason = text_at(outcome, "reason");
  if (reason == "exited") return format("exited {}", number_at(outcome, "exitCode"));
  if (reason == "signalled") return "killed by " + text_at(outcome, "signal");
  std::ranges::replace(reason, '_', ' ');
  return reason;
}

std::string explanation_of(const json::Object& outcome, std::string_view timeout) {
  const std::string reason = text_at(outcome, "reason");
  if (reason == "timed_out") return format("the command timed out (--timeout {})", timeout);
  if (const std::string why = text_at(outcome, "stopReason"); !why.empty()) {
    return why == "lifetime" ? "the command was ended: the sandbox's lifetime was over (--lifetime)"
                             : "the command was ended: the sandbox was stopped";
  }
  if (reason == "cancelled") return "the command was cancelled from elsewhere";
  if (reason == "lost") return "the command has ended, but the sandbox lost track of how";
  if (reason != "out_of_memory") return "";
  const auto limit = number_at(outcome, "memoryLimitMib");
  if (limit == 0) return "the command ran out of memory";
  return format("the command ran out of memory: the limit is {} MiB (--memory-mib)", limit);
}

std::string summary_of_grant(const json::Object& grant) {
  std::string summary = text_at(grant, "mode");
  for (const std::string& host : texts_at(grant, "allow")) summary += " " + host;
  return summary;
}

}  // namespace berth::cli
