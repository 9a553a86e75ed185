#pragma once

#include <set>

#include "provider/hosted/records.hpp"
#include "provider/hosted/remote.hpp"

namespace berth::provider::hosted {

inline constexpr std::string_view name_prefix = "berth-";
inline constexpr Milliseconds usual_idle = std::chrono::minutes(10);

// `changing` stands for every state that the adapter does not know, too.
enum class Phase : std::uint8_t { gone, asleep, running, changing };

struct Status {
  Phase phase = Phase::gone;
  std::string word;  // The vendor's own, with any reason.
};

struct Order {
  Artifact origin;
  Settings settings;
  bool is_open = false;
  bool wants_vm = false;
  Milliseconds lifetime{};  // After which the vendor ends it, if its machines have a cap.
};

struct Listed {
  Machine machine;  // With no name, if the vendor's listings have none.
  Phase phase = Phase::gone;
};

struct Ran {
  std::int64_t status = 0;
  std::string output;
};

// Where the guest's port is published, and what the vendor wants shown there.
struct Entrance {
  std::string url;
  http::Headers headers;
};

// One vendor's protocol. Calls return when the thing is done, and may be repeated unless they say
// otherwise. What a call notes in a Machine is kept, even if it fails.
class Vendor {
 public:
  Vendor(const Context& context, std::string provider, std::string name, std::string_view usual_url)
      : choices_(std::move(provider), context.options),
        remote_(std::move(name), usual_url, choices_, *context.way_out) {}
  virtual ~Vendor() = default;

  [[nodiscard]] const Choices& choices() const { return choices_; }
  [[nodiscard]] const Remote& remote() const { return remote_; }
  Choices& choices() { return choices_; }
  Remote& remote() { return remote_; }

  // Changes those that all vendors have.
  virtual void declare(Capabilities& can) const = 0;
  [[nodiscard]] virtual StringMap variables() const { return {}; }

  // Fails with `unavailable` if it cannot tell whether a machine was made, and with `not_found` if
  // the origin is gone. It may be repeated only if the vendor `refuses_twins`.
  virtual Async<Result<>> create(Machine& machine, const Order& order) = 0;
  [[nodiscard]] virtual bool refuses_twins() const { return true; }
  // Whether there is a machine of that name. `others` are the ids of those that it is not.
  virtual Async<Result<bool>> find(Machine& machine, const std::set<std::string>& others) = 0;
  // Every broker's. It may be out of date.
  virtual Async<Result<std::vector<Listed>>> list() = 0;
  virtual Async<Result<Status>> look(Machine& machine) = 0;
  // The same, once it is no longer changing.
  Async<Result<Status>> settle(Machine& machine, Milliseconds patience);

  // For vendors whose machines can sleep.
  virtual Async<Result<>> start(Machine& machine, const Order& order);
  virtual Async<Result<>> stop(Machine& machine);
  // Called regularly while the broker is connected.
  virtual Async<Result<>> keep_awake(const Machine& machine);
  virtual Async<Result<>> destroy(Machine& machine) = 0;

  // As root, or as a user with sudo. The output need not be exact.
  virtual Async<Result<Ran>> run(Machine& machine, std::string script) = 0;
  virtual Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) = 0;
  virtual Async<Result<Entrance>> entrance(Machine& machine) = 0;
  virtual Async<Result<>> set_open(Machine& machine, bool is_open) = 0;

  // Notes the artifact's id. Not to be repeated unless `recover` has found nothing.
  virtual Async<Result<>> capture(Machine& machine, Artifact& artifact) = 0;
  // Whether an earlier capture of it came about. If so, waits until it is whole.
  virtual Async<Result<bool>> recover(Artifact& artifact) = 0;
  virtual Async<Result<>> remove(const Artifact& artifact) = 0;
  // After a create from it has failed as if it were gone: whether that is certain.
  virtual Async<bool> lacks(const Artifact& artifact);
  // Notes the id of the template or image with that name. Fails with `not_found`.
  virtual Async<Result<>> adopt(Artifact& artifact) = 0;
  // If not empty, its base is captured once with the guest in it. Changes when the base does.
  [[nodiscard]] virtual std::string base_to_capture() const { return ""; }

 private:
  Choices choices_;
  Remote remote_;
};

std::unique_ptr<Provider> provider_for(const Context& context, std::unique_ptr<Vendor> vendor);

}  // namespace berth::provider::hosted
