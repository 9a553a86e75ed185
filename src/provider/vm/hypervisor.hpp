#pragma once

#include <string>
#include <vector>

#include "provider/guest_socket.hpp"
#include "provider/native/launcher_client.hpp"
#include "provider/vm/channels.hpp"
#include "provider/vm/qemu.hpp"

namespace berth::provider::vm {

// Runs QEMU, one for each id, in a sandbox of the launcher's.
class Hypervisor {
 public:
  Hypervisor(LauncherClient& launcher, const std::string& home)
      : launcher_(launcher), sockets_(home) {}

  // Boots the kernel in `folder`, and returns when its init answers.
  Async<Result<>> boot(const std::string& id, const Hardware& hardware, const std::string& folder,
                       int initramfs, Seconds patience);

  // Loads `memory` into a VM with the files in `folder`, and leaves it halted. Fails with `damaged`
  // if QEMU will not have it. Returns the pipe of its console, which nobody need read.
  Async<Result<UniqueFd>> restore(const std::string& id, const Hardware& hardware,
                                  const std::string& folder, int memory);

  // Halts the VM, with its disks flushed, and writes its memory to a file.
  Async<Result<>> save(const std::string& id, const Hardware& hardware, int memory);

  // Lets a halted VM run, also one that was left half saved.
  Async<Result<>> proceed(const std::string& id);

  Async<Result<>> order(const std::string& id, init::Order order, Seconds patience);
  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id);

  // Runs another program in QEMU's place to its end, with an image at /files/0 and `file` as 3.
  Async<Result<>> run_on_image(const std::string& id, const std::vector<std::string>& argv,
                               const std::string& image, int file);

  Async<Result<launcher::Reply>> ask_launcher(launcher::Action action, const std::string& id);

  // Succeeds if it is not running.
  Async<Result<>> kill(const std::string& id);

  // Kills it, and puts any cause that its console gives in place of the error's message.
  Async<Error> give_up(const std::string& id, UniqueFd console, Error error);

 private:
  // Returns the pipe of its console and its errors.
  Async<Result<UniqueFd>> launch(const std::string& id, const Hardware& hardware, Start start,
                                 const std::string& folder, int source);

  LauncherClient& launcher_;
  GuestSockets sockets_;
};

}  // namespace berth::provider::vm
