#include "guest/pod.hpp"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>

#include "base/accounts.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "guest/poll_set.hpp"
#include "guest/relay.hpp"
#include "wire/pod.hpp"

namespace berth::guest {
namespace {

namespace pod = wire::pod;

// It has no file, so the workload cannot put a socket of its own in its place.
constexpr sockaddr_un guests_address{AF_UNIX, "\0berth-guest"};
constexpr Milliseconds time_to_listen = Seconds(10);
constexpr Milliseconds time_to_await_exit = Seconds(60);

template <typename Address>
const sockaddr* generic(const Address& address) {
  return reinterpret_cast<const sockaddr*>(&address);
}

Result<UniqueFd> make_socket(int family, int flags = 0) {
  return own(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "make a socket");
}

Result<> furnish(bool is_hidden, std::span<const std::string> folders) {
  ::umask(022);
  const auto volume = TRY(open_directory(AT_FDCWD, std::string(pod::volume)));
  for (const std::string& folder : folders)
    TRY(make_directories(volume.get(), format("{}/{}", pod::locked, folder)));
  for (const auto& [name, line] : sandbox_account_lines()) {
    const std::string accounts = read_file(AT_FDCWD, format("/etc/{}", name)).value_or("");
    TRY(write_file(volume.get(), name, with_sandbox_account(accounts, line)));
  }
  // A program that cannot be read cannot be traced, from its first instruction on.
  if (is_hidden) TRY(check(::chmod(std::string(pod::guest).c_str(), 0111), "protect the guest"));
  return {};
}

// The container counts as started a moment before the guest listens.
Result<UniqueFd> connect_to_guest() {
  const auto deadline = Clock::now() + time_to_listen;
  for (;;) {
    auto socket = TRY(make_socket(AF_UNIX));
    if (::connect(socket.get(), generic(guests_address), sizeof guests_address) == 0) return socket;
    if (Clock::now() >= deadline) return fail_errno("reach the guest");
    std::this_thread::sleep_for(Milliseconds(5));
  }
}

// One direction of the relay. It does not read while it has bytes to write.
class Pump {
 public:
  Pump(int from, int to) : from_(from), to_(to), scratch_(relay_read_size, '\0') {}

  [[nodiscard]] bool has_ended() const { return has_ended_; }

  void watch(PollSet& set) {
    if (!unwritten_.empty()) {
      set.watch(to_, POLLOUT, [this] { write_what_fits(to_, unwritten_); });
      return;
    }
    set.watch(from_, POLLIN, [this] {
      const auto bytes = read_waiting(from_, scratch_);
      has_ended_ = !bytes;
      unwritten_ = bytes.value_or("");
      write_what_fits(to_, unwritten_);
    });
  }

 private:
  int from_;
  int to_;
  std::string scratch_;
  std::string unwritten_;
  bool has_ended_ = false;
};

Result<> relay() {
  const UniqueFd guest = TRY(connect_to_guest());
  widen_send_buffer(guest.get());
  widen_pipe(STDIN_FILENO);
  widen_pipe(STDOUT_FILENO);
  for (const int fd : {guest.get(), STDIN_FILENO, STDOUT_FILENO}) TRY(set_nonblocking(fd));
  Pump inward(STDIN_FILENO, guest.get());
  Pump outward(guest.get(), STDOUT_FILENO);
  while (!inward.has_ended() && !outward.has_ended()) {
    PollSet set;
    inward.watch(set);
    outward.watch(set);
    set.wait();
  }
  return {};
}

// In hex, since it goes by way of a log, which is kept as lines of text.
Result<> describe_pod() {
  std::string lines = to_hex(TRY(read_link(AT_FDCWD, "/proc/self/cwd"))) + "\n";
  for (char** entry = environ; *entry != nullptr; ++entry) lines += to_hex(*entry) + "\n";
  return write_all(STDOUT_FILENO, lines);
}

Result<> listen_for_canaries() {
  const sockaddr_in6 both{.sin6_family = AF_INET6, .sin6_port = htons(pod::canary_port)};
  const sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(pod::canary_port)};
  auto socket = make_socket(AF_INET6);
  if (!socket || ::bind(socket->get(), generic(both), sizeof both) != 0) {
    socket = TRY(make_socket(AF_INET));
    TRY(check(::bind(socket->get(), generic(four), sizeof four), "listen"));
  }
  TRY(check(::listen(socket->get(), SOMAXCONN), "listen"));
  for (;;) TRY(own(::accept4(socket->get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

Result<> dial(const std::string& address, Seconds patience) {
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(pod::canary_port)};
  sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_port = htons(pod::canary_port)};
  const bool is_four = ::inet_pton(AF_INET, address.c_str(), &four.sin_addr) == 1;
  if (!is_four && ::inet_pton(AF_INET6, address.c_str(), &six.sin6_addr) != 1)
    return fail(Errc::invalid_request, "{} is not an address", quote(address));

  constexpr timeval each_try{.tv_usec = 500'000};
  for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
    const auto socket = TRY(make_socket(is_four ? AF_INET : AF_INET6));
    ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &each_try, sizeof each_try);
    const int status = is_four ? ::connect(socket.get(), generic(four), sizeof four)
                               : ::connect(socket.get(), generic(six), sizeof six);
    if (status == 0) return write_all(STDOUT_FILENO, format("{}\n", pod::reached));
    std::this_thread::sleep_for(Milliseconds(50));
  }
  return write_all(STDOUT_FILENO, format("{}\n", pod::blocked));
}

}  // namespace

Result<> settle_in_pod(Options& options) {
  TRY(check(::chmod(options.lock.c_str(), 0), "shut {}", options.lock));
  auto socket = TRY(make_socket(AF_UNIX, SOCK_NONBLOCK));
  TRY(check(::bind(socket.get(), generic(guests_address), sizeof guests_address), "listen"));
  TRY(check(::listen(socket.get(), SOMAXCONN), "listen"));
  options.listen_fd = socket.release();
  return {};
}

Result<> run_errand(const std::vector<std::string>& words) {
  const std::string& name = words.front();
  if (name == "describe") return describe_pod();
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "berth-guest");
  if (name == "relay") return relay();
  if (name == "leave") {
    TRY(check(::kill(1, leave_signal), "signal the guest"));
    std::this_thread::sleep_for(time_to_await_exit);
    return {};
  }
  if (name == "listen") return listen_for_canaries();
  if (name == "furnish" && words.size() >= 2)
    return furnish(words[1] == "hidden", std::span(words).subspan(2));
  if (name == "dial" && words.size() == 3)
    return dial(words[1], Seconds(parse_number<int>(words[2]).value_or(0)));
  return fail(Errc::invalid_request, "there is no errand {}", quote(join(words, " ")));
}

}  // namespace berth::guest
