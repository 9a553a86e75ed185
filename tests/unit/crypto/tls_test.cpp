#include "async/event.hpp"
#include "crypto/authority.hpp"
#include "support/loop.hpp"

namespace berth::crypto {
namespace {

using test::fails;
using test::must;

Authority new_authority() {
  return Authority(must(Authority::generate("for a test")));
}

// Sends the name that it was asked for, and then `text`.
Async<> serve(std::shared_ptr<TlsStream> stream, std::string text) {
  if (!co_await stream->handshake()) co_return;
  ignore(co_await stream->write(stream->server_name() + text));
  ignore(co_await stream->finish());
}

Async<Result<std::string>> read_all(TlsStream& stream) {
  for (std::string all;;) {
    const std::string piece = CO_TRY(co_await stream.read(async::small_piece));
    if (piece.empty()) co_return all;
    all += piece;
  }
}

Async<Result<std::string>> fetch(TlsServer server, TlsClient client, std::string host,
                                 std::string text) {
  auto [near, far] = test::stream_pair();
  bool has_served = false;
  async::Event change;
  async::spawn([](Async<> serving, bool& is_done, async::Event& done) -> Async<> {
    co_await std::move(serving);
    is_done = true;
    done.notify();
  }(serve(server.accept(async::stream_of(std::move(far))), std::move(text)), has_served, change));
  auto received = co_await read_all(*client.connect(async::stream_of(std::move(near)), host));
  co_await change.until([&] { return has_served; });
  co_return received;
}

Result<std::string> visit(Authority& issuer, const Authority& trusted, const std::string& host,
                          const std::string& text = "") {
  return test::wait_for(fetch(must(issuer.server_for("git.test")),
                              must(TlsClient::make(trusted.certificate())), host, text));
}

TEST(Tls, CarriesManyRecordsFromAServerThatIsTrusted) {
  Authority authority = new_authority();
  const std::string text(2 * mib, 'x');
  EXPECT_TRUE(must(visit(authority, authority, "git.test", text)) == "git.test" + text);
}

TEST(Tls, RefusesAnotherNameOrAnotherAuthority) {
  Authority authority = new_authority();
  EXPECT_TRUE(fails(visit(authority, authority, "other.test"), Errc::unauthorized, "mismatch"));
  EXPECT_TRUE(fails(visit(authority, authority, "192.0.2.1"), Errc::unauthorized, "mismatch"));
  EXPECT_TRUE(fails(visit(authority, new_authority(), "git.test"), Errc::unauthorized));
}

TEST(Tls, TheAuthoritysCertificateComesWithoutItsKey) {
  const std::string pem = must(Authority::generate("for a test"));
  EXPECT_TRUE(pem.contains("PRIVATE KEY"));
  EXPECT_FALSE(Authority(pem).certificate().contains("PRIVATE KEY"));
}

TEST(Tls, NamesWhatIsWrongWithAServersFiles) {
  const std::string one = must(Authority::generate("one"));
  const std::string other = must(Authority::generate("other"));
  EXPECT_TRUE(test::succeeds(TlsServer::make(one, one)));
  EXPECT_TRUE(fails(TlsServer::make(one, other), Errc::invalid_request, "not that of"));
  EXPECT_TRUE(fails(TlsServer::make("text", one), Errc::invalid_request, "certificate is not PEM"));
  EXPECT_TRUE(fails(TlsServer::make(one, "text"), Errc::invalid_request, "key is not PEM"));
}

}  // namespace
}  // namespace berth::crypto
