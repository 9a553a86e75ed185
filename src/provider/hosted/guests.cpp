#include "provider/hosted/guests.hpp"

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "crypto/key.hpp"
#include "http/websocket.hpp"
#include "wire/websocket.hpp"

namespace berth::provider::hosted {
namespace {

constexpr int not_installed = 99;
constexpr std::size_t longest_message = 256 * kib;  // Proxies have their limits.
constexpr Milliseconds longest_silence = Seconds(30);

constexpr std::string_view as_root =
    R"sh(as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@" < /dev/null; fi; })sh";

constexpr std::string_view start_script = R"sh({0}
folder=/opt/berth/{1}
if [ -f {2} ]; then
  as_root sh -ec 'umask 022; rm -rf /opt/berth; mkdir -p "$2"; cp "$1" "$2/new"; chmod 755 "$2/new"
    mv "$2/new" "$2/berth-guest"; rm "$1"' - {2} $folder || exit
fi
[ -x $folder/berth-guest ] || exit {3}
as_root $folder/berth-guest {4} --path "${{PATH:-/bin}}"
)sh";

std::string arguments_for(const MachineSpec& spec, bool is_new) {
  const bool has_root = spec.writable_root || spec.bases.has_value();
  std::vector<std::string> words{"--id",
                                 spec.id,
                                 "--secret-digest",
                                 crypto::sha256_hex(spec.guest_secret),
                                 "--epoch",
                                 random_hex(16),  // No vendor promises that a stop loses no write.
                                 "--users",
                                 has_root ? "any" : "unprivileged",
                                 "--owner",
                                 spec.user,
                                 "--files",
                                 is_new ? "new" : "kept",
                                 "--swap-mib",
                                 std::to_string(spec.settings.swap_mib.value_or(0)),
                                 "--folder",
                                 "/workspace",
                                 "--folder",
                                 "/work"};
  for (const SuppliedFolder& folder : spec.supplied)
    words.insert(words.end(), {"--folder", "/" + folder.name});
  for (std::string& word : words) word = shell_word(word);
  return join(words, " ");
}

class SocketStream final : public ByteStream {
 public:
  explicit SocketStream(std::shared_ptr<http::WebSocket> socket) : socket_(std::move(socket)) {}

  Async<Result<std::size_t>> read_some(std::span<char> buffer) override {
    while (taken_ == received_.size()) {
      auto message = co_await socket_->read();
      if (!message) co_return fail(Errc::disconnected, "{}", message.error().message);
      received_ = std::move(message->bytes);
      taken_ = 0;
    }
    const std::size_t count = received_.copy(buffer.data(), buffer.size(), taken_);
    taken_ += count;
    co_return count;
  }

  Async<Result<>> write(std::string_view first, std::string_view second) override {
    while (!first.empty() || !second.empty()) {
      const auto of_first = first.substr(0, longest_message);
      const auto of_second = second.substr(0, longest_message - of_first.size());
      CO_TRY(co_await socket_->write_binary(of_first, of_second));
      first.remove_prefix(of_first.size());
      second.remove_prefix(of_second.size());
    }
    co_return Result<>{};
  }

  void close() override { socket_->abort(); }

 private:
  std::shared_ptr<http::WebSocket> socket_;
  std::string received_;
  std::size_t taken_ = 0;
};

// A vendor's idle timer need not count what passes through a port.
Async<> keep_awake(Vendor& vendor, Machine machine, std::weak_ptr<http::WebSocket> socket) {
  for (;;) {
    co_await async::sleep(std::min<Milliseconds>(vendor.remote().patience() / 2, Seconds(30)));
    if (socket.expired()) co_return;
    ignore(co_await vendor.keep_awake(machine));
  }
}

}  // namespace

Async<Result<std::string>> Guests::version() {
  if (!version_.empty()) co_return version_;
  std::string path = vendor_.choices().text("guest");
  if (path.empty()) path = CO_TRY(installed_program("bin/berth-guest"));
  std::string digest;
  std::string program = CO_TRY(co_await async::offload(async::Lane::blocking, [&] {
    auto content = read_file(AT_FDCWD, path, 256 * mib);
    if (content) digest = crypto::sha256_hex(*content);
    return content;
  }));
  program_ = std::move(program);
  co_return version_ = digest.substr(0, 16);
}

Async<Result<>> Guests::start(Machine& machine, const MachineSpec& spec, bool is_new) {
  const std::string upload = "/tmp/berth-guest-" + random_hex(8);
  const std::string script = format(start_script, as_root, CO_TRY(co_await version()), upload,
                                    not_installed, arguments_for(spec, is_new));
  Ran ran = CO_TRY(co_await vendor_.run(machine, script));
  if (ran.status == not_installed) {
    CO_TRY(co_await vendor_.upload(machine, upload, program_));
    ran = CO_TRY(co_await vendor_.run(machine, script));
  }
  if (ran.status == 0) co_return Result<>{};
  co_return fail(Errc::unsupported,
                 "the guest did not start on {} (status {}): {}. An image there needs sh, and root "
                 "or passwordless sudo",
                 vendor_.remote().name(), ran.status, printable(trim(ran.output).substr(0, kib)));
}

Async<bool> Guests::has_ended(Machine& machine) {
  const auto ran = co_await vendor_.run(
      machine, format("{}\nas_root /opt/berth/*/berth-guest --is-running", as_root));
  co_return ran&& trim(ran->output) == "no";
}

Async<Result<std::unique_ptr<ByteStream>>> Guests::connect(Machine& machine) {
  Remote& remote = vendor_.remote();
  Entrance entrance = CO_TRY(co_await vendor_.entrance(machine));
  const auto url = Url::parse(entrance.url);
  if (!url) co_return remote.puzzled("a safe address for the guest");
  http::Request request{"GET", url->path.empty() ? "/" : url->path, std::move(entrance.headers)};
  request.headers.emplace_back("Host", url->authority);
  request.headers.emplace_back(wire::secret_header, machine.guest_secret);

  auto upgrade = CO_TRY(co_await http::WebSocket::connect(
      CO_TRY(async::socket_for(CO_TRY(co_await remote.dial(*url)))), request));
  if (!upgrade.socket) {
    co_return fail(Errc::unavailable, "{} answered {} for the guest's port", remote.name(),
                   upgrade.refusal.status);
  }
  const std::shared_ptr<http::WebSocket> socket = std::move(upgrade.socket);
  socket->drop_after(longest_silence);
  async::spawn(keep_awake(vendor_, machine, socket));
  co_return std::make_unique<SocketStream>(socket);
}

}  // namespace berth::provider::hosted
