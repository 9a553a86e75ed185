#include "provider/kubernetes/pod.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "provider/answers.hpp"

namespace berth::provider::kubernetes {
namespace {

using Stage = Pod::Stage;

constexpr std::size_t longest_explanation = 1000;
constexpr std::array<std::string_view, 4> pull_failures{"ErrImagePull", "ImagePullBackOff",
                                                        "ErrImageNeverPull", "InvalidImageName"};
constexpr auto passing_troubles = std::to_array<std::string_view>(
    {"qps exceeded", "too many requests", "toomanyrequests", "service unavailable", "bad gateway",
     "timeout", "timed out", "deadline exceeded", "connection reset", "failed to reserve"});

const json::Value& condition_of(const json::Value& object, std::string_view type) {
  static const json::Value none;
  for (const json::Value& condition : list_at(object, {"status", "conditions"})) {
    if (text_at(condition, {"type"}) == type) return condition;
  }
  return none;
}

// Others may have been injected.
const json::Value& main_status_of(const json::Value& object) {
  static const json::Value none;
  for (const json::Value& status : list_at(object, {"status", "containerStatuses"})) {
    if (text_at(status, {"name"}) == main_container) return status;
  }
  return none;
}

// berth gives a pod none, so they are a webhook's.
std::vector<std::string> injected_variables_of(const json::Value& object) {
  std::vector<std::string> names;
  for (const json::Value& container : list_at(object, {"spec", "containers"})) {
    if (text_at(container, {"name"}) != main_container) continue;
    for (const json::Value& entry : list_at(container, {"env"}))
      names.push_back(text_at(entry, {"name"}));
  }
  return names;
}

// "Reason: message". A message may be the workload's own words.
std::string account_of(const json::Value& state) {
  const std::string reason = text_at(state, {"reason"});
  const std::string message = text_at(state, {"message"});
  return printable(format("{}{}{}", reason, reason.empty() || message.empty() ? "" : ": ",
                          trim(message).substr(0, longest_explanation)));
}

// The kubelet tries again by itself, and a burst of starts brings these on.
bool will_pass(const json::Value& waiting) {
  const std::string message = lower_case(text_at(waiting, {"message"}));
  // Before 1.32, a back-off does not repeat its cause.
  return (message.starts_with("back-off") && !message.contains("errimagepull")) ||
         std::ranges::any_of(passing_troubles,
                             [&](std::string_view words) { return message.contains(words); });
}

std::optional<Error> failure_of_container(const json::Value& status) {
  const json::Value& waiting = at(status, {"state", "waiting"});
  const std::string reason = text_at(waiting, {"reason"});
  if (will_pass(waiting)) return std::nullopt;
  if (std::ranges::count(pull_failures, reason) > 0) {
    return Error{Errc::image_not_found,
                 format("the cluster cannot pull the image ({})", account_of(waiting))};
  }
  if (reason.ends_with("Error"))
    return Error{Errc::internal, format("its container cannot be made ({})", account_of(waiting))};

  const json::Value& ending = at(status, {"state", "terminated"});
  const std::int64_t exit_code = number_at(ending, {"exitCode"});
  if (exit_code == 0) return std::nullopt;
  if (text_at(ending, {"reason"}) == "OOMKilled")
    return Error{Errc::internal, "its pod ran out of memory, and Kubernetes ended all of it"};
  return Error{Errc::internal, format("its container ended with the status {} ({})", exit_code,
                                      account_of(ending))};
}

std::optional<Error> failure_of(const json::Value& object) {
  const json::Value& status = at(object, {"status"});
  const bool has_failed = text_at(status, {"phase"}) == "Failed";
  const std::string reason = text_at(status, {"reason"});
  // The scheduler's idea of what a node has free can be ahead of the kubelet's.
  if (has_failed && reason.starts_with("OutOf"))
    return Error{Errc::busy, format("its node has no room ({})", account_of(status))};
  if (has_failed && !reason.empty())
    return Error{Errc::internal, format("Kubernetes ended its pod ({})", account_of(status))};
  for (const json::Value& container : list_at(status, {"initContainerStatuses"})) {
    if (auto failure = failure_of_container(container)) return failure;
  }
  if (auto failure = failure_of_container(main_status_of(object))) return failure;
  return has_failed ? std::optional(Error{Errc::internal, "its pod has failed"}) : std::nullopt;
}

std::pair<Stage, Error> judge_deleted(const json::Value& object, bool is_running) {
  const json::Value& disruption = condition_of(object, "DisruptionTarget");
  const Error why{Errc::unavailable,
                  text_at(disruption, {"status"}) == "True"
                      ? format("its pod was evicted ({})", account_of(disruption))
                      : "its pod was deleted"};
  const bool has_time =
      number_at(object, {"metadata", "deletionGracePeriodSeconds"}) > own_grace_seconds;
  return {is_running && has_time ? Stage::leaving : Stage::discarded, why};
}

std::pair<Stage, Error> judge(const json::Value& object) {
  const json::Value& state = at(main_status_of(object), {"state"});
  const auto failure = failure_of(object);
  const bool is_running = !failure && !at(state, {"running"}).is_null();
  if (!at(object, {"metadata", "deletionTimestamp"}).is_null())
    return judge_deleted(object, is_running);
  if (failure) return {Stage::ended, *failure};
  if (is_running) return {Stage::running, {}};
  if (!at(state, {"terminated"}).is_null())
    return {Stage::succeeded, {Errc::internal, "its guest has ended"}};

  const std::string node = text_at(object, {"spec", "nodeName"});
  if (!node.empty())
    return {Stage::starting,
            {Errc::internal, format("its pod has not started on the node {}", node)}};
  const std::string account = account_of(condition_of(object, "PodScheduled"));
  return {Stage::unscheduled,
          {Errc::quota_exceeded, format("its pod cannot be scheduled ({})",
                                        account.empty() ? "no scheduler has answered" : account)}};
}

}  // namespace

Pod Pod::from_json(const json::Value& object) {
  const json::Value& metadata = at(object, {"metadata"});
  const json::Value& main = main_status_of(object);
  auto [stage, why] = judge(object);
  return {.name = text_at(metadata, {"name"}),
          .uid = text_at(metadata, {"uid"}),
          .machine = text_at(metadata, {"labels", machine_label}),
          .errand_of = text_at(metadata, {"labels", errand_label}),
          .guest = text_at(metadata, {"labels", guest_label}),
          .address = text_at(object, {"status", "podIP"}),
          .image_id = text_at(main, {"imageID"}),
          .injected_variables = injected_variables_of(object),
          .stage = stage,
          .is_ready = text_at(condition_of(object, "Ready"), {"status"}) != "False",
          .started_ms = parse_time(text_at(main, {"state", "running", "startedAt"})).value_or(0),
          .why = std::move(why)};
}

}  // namespace berth::provider::kubernetes
