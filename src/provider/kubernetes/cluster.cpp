#include "provider/kubernetes/cluster.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/random.hpp"
#include "base/text.hpp"
#include "crypto/key.hpp"

namespace berth::provider::kubernetes {
namespace {

using json::Object;
using Stage = Pod::Stage;

constexpr Milliseconds mirrors_lag = Seconds(1);
constexpr Milliseconds time_to_leave = Seconds(5);
constexpr int most_submissions = 3;

// The same after a restart, and different for each broker.
std::string owner_for(const std::string& home) {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return crypto::sha256_hex(format("{} {}", host.data(), home)).substr(0, 16);
}

Error tame(Error error) {
  if (error.code == Errc::conflict) error.code = Errc::busy;          // Over the count of a quota.
  if (error.code == Errc::not_found) error.code = Errc::unsupported;  // The namespace.
  return error;
}

bool has_gone(const Mirror& mirror, const Pod& pod) {
  const Pod* known = mirror.find(pod.name);
  return known == nullptr || known->uid != pod.uid;
}

// A pod counts against a quota until the server has forgotten it, some seconds after its end.
Async<> await_discarded(Mirror& mirror) {
  std::vector<Pod> leaving;
  for (const auto& [name, pod] : mirror.pods()) {
    if (pod.stage == Stage::discarded) leaving.push_back(pod);
  }
  const auto have_gone = [&] {
    return std::ranges::all_of(leaving, [&](const Pod& pod) { return has_gone(mirror, pod); });
  };
  co_await mirror.changed.until(have_gone, Clock::now() + time_to_leave);
}

}  // namespace

Cluster::Cluster(Choices given, const std::string& home)
    : choices(std::move(given)), owner_(owner_for(home)) {}

Async<Result<Pod>> Cluster::submit(Object manifest) {
  const std::string attempt = random_hex(8);
  Object& metadata = manifest["metadata"].as_object();
  // Unlike the cluster autoscaler, Karpenter would evict it only to save a node.
  metadata["annotations"] =
      Object{{attempt_annotation, attempt}, {"karpenter.sh/do-not-disrupt", "true"}};
  const std::string name = text_at(metadata.at("name"));
  // The server would count both against a quota before it saw that they have one name.
  if (const Pod* earlier = mirror.find(name)) CO_TRY(co_await see_off(*earlier));

  for (int count = 0; count < most_submissions; ++count) {
    const auto made = co_await api.call({"POST", pods_resource, "", manifest});
    if (made) co_return Pod::from_json(*made);
    if (made.error().code == Errc::busy) co_await await_discarded(mirror);  // Before the next try.
    if (made.error().code != Errc::already_exists) co_return Failure(tame(made.error()));
    const auto found = co_await api.call({"GET", pods_resource, "/" + name});
    if (failed_with(found, Errc::not_found)) continue;
    // It is this very one, if only the reply was lost.
    if (text_at(CO_TRY(found), {"metadata", "annotations", attempt_annotation}) == attempt)
      co_return Pod::from_json(*found);
    CO_TRY(co_await see_off(Pod::from_json(*found)));
  }
  co_return fail(Errc::busy, "an earlier pod {} is still there; see what its finalizers wait for",
                 name);
}

// A node that is lost never says that a pod has gone. Whatever runs on there has no way to the
// broker, and shares no file with its successor.
Async<Result<>> Cluster::see_off(Pod pod) {
  if (pod.stage != Stage::discarded) CO_TRY(co_await discard(pod.name));
  pod.stage = Stage::discarded;
  const auto is_gone = [&] { return has_gone(mirror, pod); };
  if (!is_gone() && co_await mirror.changed.until(is_gone, Clock::now() + time_to_leave))
    co_return Result<>{};
  const Object at_once{{"gracePeriodSeconds", 0}, {"preconditions", Object{{"uid", pod.uid}}}};
  const Result<> removed = co_await remove(pod.name, at_once);
  if (!removed) lingering_.push_back(std::move(pod));
  co_return removed;
}

Async<Result<Pod>> Cluster::await(Pod pod, Stage stage) {
  const auto began = Clock::now();
  const std::string uid = pod.uid;
  const auto mirrored = [&] {
    const Pod* known = mirror.find(pod.name);
    return known != nullptr && known->uid == uid ? known : nullptr;
  };
  for (;;) {
    co_await mirror.changed.until([&] { return mirrored() != nullptr; },
                                  Clock::now() + mirrors_lag);
    if (const Pod* known = mirrored()) {
      pod = *known;
    } else if (const auto found = co_await fetch(pod.name)) {
      if (!*found || (*found)->uid != uid) co_return fail(Errc::unavailable, "its pod was deleted");
      pod = **found;
    }
    if (pod.stage == stage) co_return pod;
    if (pod.stage > stage) co_return Failure(pod.why);

    const bool is_unscheduled = pod.stage == Stage::unscheduled;
    const Milliseconds patience = is_unscheduled ? choices.schedule_timeout : choices.start_timeout;
    if (Clock::now() >= began + patience) co_return Failure(co_await explain_delay(pod));
    co_await mirror.changed.wait(std::min(began + patience, Clock::now() + mirrors_lag));
  }
}

// Why a pod cannot have its network or its volumes is told only in events.
Async<Error> Cluster::explain_delay(const Pod& pod) {
  if (const Result<> following = co_await mirror.check(); !following) co_return following.error();
  if (pod.stage == Stage::unscheduled) {
    co_return Error{pod.why.code,
                    format("{}; make room, or raise providers.kubernetes.schedule_timeout if the "
                           "cluster adds nodes by itself",
                           pod.why.message)};
  }
  shelf.doubt();
  std::pair<std::string, std::string> latest{"", "no event says why"};
  const std::string query = query_of({{"fieldSelector", "involvedObject.uid=" + pod.uid}});
  ignore(co_await api.list({"GET", events_resource, query}, [&](const json::Value& event) {
    // A warning counts for more than any other.
    latest = std::max(latest,
                      {text_at(event, {"type"}) + text_at(event, {"lastTimestamp"}),
                       format("{}: {}", text_at(event, {"reason"}), text_at(event, {"message"}))});
  }));
  co_return Error{
      Errc::internal,
      format("{} after {} s, which is providers.kubernetes.start_timeout ({})",
             pod.runs() ? "its errand has not ended" : pod.why.message,
             choices.start_timeout.count() / 1000, printable(latest.second.substr(0, kib)))};
}

Async<Result<std::optional<Pod>>> Cluster::fetch(const std::string& name) {
  const auto found = co_await api.call({"GET", pods_resource, "/" + name});
  if (failed_with(found, Errc::not_found)) co_return std::nullopt;
  co_return Pod::from_json(CO_TRY(found));
}

Async<Result<>> Cluster::remove(const std::string& name, Object options) {
  const auto removed = co_await api.call_for_text({"DELETE", pods_resource, "/" + name, options});
  // A conflict means that the pod of that name is another.
  if (!failed_with(removed, Errc::not_found) && !failed_with(removed, Errc::conflict))
    CO_TRY(removed);
  co_return Result<>{};
}

// With no grace at all, the scheduler would give away its room while the kubelet still counted it.
Async<Result<>> Cluster::discard(const std::string& name) {
  co_return co_await remove(name, {{"gracePeriodSeconds", own_grace_seconds}});
}

Async<Result<Cluster::Runner>> Cluster::begin_errand(std::string_view role, const ImageName& image,
                                                     std::vector<std::string> words) {
  const GuestMaps guest = CO_TRY(co_await shelf.stock());
  const std::string name = format("berth-{}-{}", words.front(), random_hex(6));
  errands_.insert(name);
  const std::shared_ptr<Pod> runner(new Pod, [this, name](const Pod* ended) {
    const std::unique_ptr<const Pod> owned(ended);
    async::spawn(end_errand(name));
  });
  *runner = CO_TRY(
      co_await submit(errand_pod({name, owner_, role, image, std::move(words)}, guest, choices)));
  co_return runner;
}

Async<> Cluster::end_errand(std::string name) {
  ignore(co_await discard(name));
  errands_.erase(name);
}

Async<Result<std::pair<Pod, std::string>>> Cluster::output_of(Runner runner) {
  Pod pod = CO_TRY(co_await await(*runner, Stage::succeeded));
  const std::string rest =
      format("/{}/log?container={}&limitBytes={}", pod.name, main_container, mib);
  std::string output = CO_TRY(co_await api.call_for_text({"GET", pods_resource, rest}));
  if (output.size() >= mib)  // It is in hex.
    co_return fail(Errc::too_large, "an image's variables may have 512 KiB; put some in a file");
  co_return std::pair{std::move(pod), std::move(output)};
}

Async<> Cluster::sweep() {
  std::vector<Pod> litter = std::exchange(lingering_, {});
  for (const auto& [name, pod] : mirror.pods()) {
    if (pod.errand_of == owner_ && !errands_.contains(name)) litter.push_back(pod);
  }
  for (const Pod& pod : litter) ignore(co_await see_off(pod));
  ignore(co_await shelf.tidy(mirror));
}

}  // namespace berth::provider::kubernetes
