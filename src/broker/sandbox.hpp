#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/context.hpp"
#include "broker/guest_client.hpp"

namespace berth::broker {

enum class State : std::uint8_t { created, starting, running, stopping, stopped, failed };

std::string_view name_of(State state);

// One sandbox, and the machine that it may have.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  // `image` is null for the host image.
  Sandbox(Context& context, store::SandboxRecord record,
          std::shared_ptr<const store::ImageRecord> image);

  [[nodiscard]] const store::SandboxRecord& record() const { return record_; }
  [[nodiscard]] const SandboxSpec& spec() const { return record_.spec; }
  [[nodiscard]] const store::ImageRecord* image() const { return image_.get(); }
  [[nodiscard]] State state() const { return state_; }

  // Writes a new sandbox to the database. No other call proceeds until that is done.
  Async<Result<>> save();

  // Waits for a save or a removal that is under way, and says whether the sandbox then exists.
  Async<bool> exists();

  // After a broker restart: picks the machine up if it is still running.
  Async<> adopt();

  // Starts the machine if there is none; concurrent calls share that start. The first call after a
  // machine was lost is told so instead, since its processes and /tmp are gone.
  Async<Result<std::shared_ptr<GuestClient>>> guest();

  // Null unless a machine is running.
  [[nodiscard]] std::shared_ptr<GuestClient> running_guest() const { return guest_; }

  // If this fails, or the broker dies, the sandbox stays marked for removal.
  Async<Result<>> remove();

  // `path`, from the working directory unless it is absolute.
  [[nodiscard]] std::string resolve(const std::string& path) const;

 private:
  Async<Result<>> start();
  void connect(provider::Provider& provider);
  void on_lost(const Error& error, bool was_noticed);
  [[nodiscard]] Failure gone() const;
  static Async<> clear_away_machine(std::shared_ptr<Sandbox> self);
  static Async<> note_first_use(std::shared_ptr<Sandbox> self);

  Context& context_;
  store::SandboxRecord record_;
  std::shared_ptr<const store::ImageRecord> image_;
  State state_;
  bool exists_ = true;
  std::shared_ptr<GuestClient> guest_;
  std::optional<Error> unreported_loss_;
  async::Mutex transition_;  // Held through each change of state.
};

}  // namespace berth::broker
