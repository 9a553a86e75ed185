#include <unistd.h>

#include <csignal>

#include "async/alarm.hpp"
#include "crypto/tls.hpp"

// berth-tls HOST speaks TLS for `berth`, which starts faster without OpenSSL. Descriptor 0 is
// connected to the server, and 1 to `berth`. On 2 it says why the handshake failed, or closes it.
namespace berth::crypto {
namespace {

constexpr Milliseconds patience = Seconds(30);

Async<Result<>> carry(const std::string& host) {
  const auto server = CO_TRY(TlsClient::make("")).connect(async::stream_of(UniqueFd(0)), host);
  {
    const async::Alarm alarm(patience, [&] { server->abort(); });
    CO_TRY(co_await server->handshake());
  }
  ::close(STDERR_FILENO);
  co_await async::join(async::stream_of(UniqueFd(1)), server);
  co_return Result<>{};
}

Async<> run(std::string host) {
  const auto carried = co_await carry(host);
  if (!carried) ignore(write_all(STDERR_FILENO, carried.error().message));
}

}  // namespace
}  // namespace berth::crypto

int main(int argc, char** argv) {
  if (argc != 2) {
    berth::ignore(berth::write_all(STDERR_FILENO, "berth-tls is started by berth\n"));
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  berth::async::run(berth::crypto::run(argv[1]));
}
