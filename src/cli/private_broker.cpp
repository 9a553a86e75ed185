#include "cli/private_broker.hpp"

#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace berth::cli {
namespace {

constexpr off_t max_log_bytes = 16 * mib;
constexpr Milliseconds patience = Seconds(60);

}  // namespace

Result<PrivateBroker> PrivateBroker::locate() {
  return PrivateBroker(TRY(berth_home()));
}

std::string PrivateBroker::socket_path() const {
  return format("{}/{}", home_, private_socket_name);
}

std::string PrivateBroker::log_path() const {
  return home_ + "/berthd.log";
}

Result<std::optional<UniqueFd>> PrivateBroker::connect() const {
  auto socket = connect_unix(socket_path());
  if (socket) return std::move(*socket);
  // A broker that was killed leaves its socket behind, refusing connections.
  const Errc code = socket.error().code;
  if (code == Errc::file_not_found || code == Errc::disconnected) return std::nullopt;
  return Failure(socket.error());
}

Result<UniqueFd> PrivateBroker::connect_or_start() const {
  if (auto socket = TRY(connect())) return std::move(*socket);
  TRY(make_directories(AT_FDCWD, home_, 0700));
  const auto held = TRY(lock());
  if (auto socket = TRY(connect())) return std::move(*socket);  // Another berth came first.
  const auto announcements = TRY(spawn_broker());
  TRY(await_announcement(announcements.get()));
  return connect_unix(socket_path());
}

Result<Endpoint> PrivateBroker::endpoint() const {
  Endpoint endpoint{.url = "unix://" + socket_path(), .socket_path = socket_path()};
  const std::string token = TRY(read_file(AT_FDCWD, format("{}/{}", home_, private_token_name)));
  endpoint.token = trim(token);
  return endpoint;
}

Result<> PrivateBroker::stop(int socket) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  TRY(check(::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the broker"));
  if (peer.pid == 0) {
    return fail(Errc::forbidden, "the broker runs in another PID namespace; stop it from there");
  }
  const auto held = TRY(lock());  // No successor starts before this one has let go of its files.
  const auto process = PidFd::open(peer.pid);
  if (!process && !process_status(peer.pid)) return {};
  if (!process) return Failure(process.error());
  TRY(process->signal(SIGTERM));
  if (process->wait(patience)) return {};
  return fail(Errc::timeout, "the broker (process {}) has not stopped; see {}", peer.pid,
              log_path());
}

Result<UniqueFd> PrivateBroker::lock() const {
  auto file = TRY(open_at(AT_FDCWD, home_ + "/start.lock", O_RDWR | O_CREAT, 0600));
  TRY(check(TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)), "lock {}", quote(home_)));
  return file;
}

// Returns the broker's standard output.
Result<UniqueFd> PrivateBroker::spawn_broker() const {
  const std::string program = TRY(installed_program("bin/berthd"));
  const auto nothing = TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  if (struct stat status{};
      ::stat(log_path().c_str(), &status) == 0 && status.st_size > max_log_bytes) {
    ::rename(log_path().c_str(), (log_path() + ".old").c_str());
  }
  const auto log = TRY(open_at(AT_FDCWD, log_path(), O_WRONLY | O_CREAT | O_APPEND, 0600));
  auto output = TRY(make_pipe());
  auto environment = passed_on({"SANDBOX_IDLE_MINUTES", "DOCKER_HOST", "HTTPS_PROXY", "https_proxy",
                                "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"});
  environment.push_back("BERTH_HOME=" + home_);
  TRY(spawn(std::array<std::string, 2>{program, "--private"}, environment,
            std::array{nothing.get(), output.write.get(), log.get()}));
  return std::move(output.read);
}

// The broker writes one line, and then closes its output.
Result<> PrivateBroker::await_announcement(int pipe) const {
  pollfd entry{.fd = pipe, .events = POLLIN};
  if (TEMP_FAILURE_RETRY(::poll(&entry, 1, static_cast<int>(patience.count()))) != 1) {
    return fail(Errc::timeout, "the broker is taking too long to start; see {}", log_path());
  }
  const std::string line = TRY(read_all(pipe, 64 * kib));
  if (line.starts_with("listening on ")) return {};
  if (constexpr std::string_view error = "error: "; line.starts_with(error)) {
    return fail(Errc::unavailable, "the broker cannot start: {}", trim(line.substr(error.size())));
  }
  return fail(Errc::unavailable, "the broker ended as it started; see {}", log_path());
}

Result<std::optional<Endpoint>> endpoint_if_running() {
  if (auto configured = TRY(configured_endpoint())) return configured;
  const auto broker = TRY(PrivateBroker::locate());
  if (!TRY(broker.connect())) return std::nullopt;
  return broker.endpoint();
}

}  // namespace berth::cli
