// The real guest and the broker's client, over a connection that keeps breaking.

#include <csignal>
#include <random>

#include "broker/commands.hpp"
#include "broker/files.hpp"
#include "provider/local/local_provider.hpp"
#include "support/loop.hpp"
#include "support/temp_folder.hpp"
#include "wire/network.hpp"

namespace berth::broker {
namespace {

using provider::ByteStream;
using test::fails;
using test::must;
using test::wait_for;

// Carries `budget` bytes, counting both directions, and then breaks wherever it is.
class FrailStream final : public ByteStream {
 public:
  FrailStream(std::unique_ptr<ByteStream> inner, std::size_t budget)
      : inner_(std::move(inner)), budget_(budget) {}

  Async<Result<std::size_t>> read_some(std::span<char> buffer) override {
    const std::size_t count = CO_TRY(co_await inner_->read_some(buffer));
    if (spend(count) < count) co_return snap();
    co_return count;
  }

  Async<Result<>> write(std::string_view first, std::string_view second) override {
    const std::string bytes = std::string(first).append(second);
    const std::size_t allowed = spend(bytes.size());
    CO_TRY(co_await inner_->write(std::string_view(bytes).substr(0, allowed), {}));
    if (allowed < bytes.size()) co_return snap();
    co_return Result<>{};
  }

  void close() override { inner_->close(); }

 private:
  std::size_t spend(std::size_t wanted) {
    const std::size_t allowed = std::min(wanted, budget_);
    budget_ -= allowed;
    return allowed;
  }

  Failure snap() {
    close();
    return fail(Errc::disconnected, "snapped");
  }

  std::unique_ptr<ByteStream> inner_;
  std::size_t budget_;
};

class Resume : public testing::TestWithParam<unsigned> {
 protected:
  void SetUp() override {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGCHLD, SIG_IGN);
    must(wait_for(local_->create({.id = "m", .guest_secret = "secret"}, "")));
    guest = connect_with("secret");
  }

  void TearDown() override {
    guest->close({});
    must(wait_for(local_->destroy("m")));
  }

  std::shared_ptr<GuestClient> connect_with(std::string secret) {
    auto client =
        GuestClient::open({.connect = [this] { return connect(); }, .secret = std::move(secret)});
    client->on_lost = [](const Error& error, bool) { ADD_FAILURE() << error.message; };
    return client;
  }

  // Most connections carry up to `frailty` bytes. Every fourth carries enough to get somewhere.
  Async<Result<std::unique_ptr<ByteStream>>> connect() {
    const std::size_t budget = ++connections % 4 == 0 ? 4 * frailty : random_() % frailty;
    co_return std::make_unique<FrailStream>(CO_TRY(co_await local_->connect("m")), budget);
  }

  static wire::StartCommand command(std::string id, std::string script) {
    return {.id = std::move(id),
            .script = std::move(script),
            .cwd = "/workspace",
            .open_input = true,
            .awaited = true};
  }

  std::string noise(std::size_t size) {
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  [[nodiscard]] std::string workspace_file(const std::string& name) const {
    return home_.read("local/m/workspace/" + name);
  }

  std::shared_ptr<GuestClient> guest;
  std::size_t frailty = 300;
  int connections = 0;

 private:
  test::TempFolder home_;
  std::unique_ptr<provider::Provider> local_ = provider::make_local({.home = home_.path()});
  std::mt19937 random_{GetParam()};
};

TEST_P(Resume, EachCommandRunsExactlyOnce) {
  std::string expected;
  for (int number = 0; number < 20; ++number) {
    Task task(guest,
              command(std::to_string(number), format("echo {0} | tee -a runs; exit {0}", number)));
    must(wait_for(task.started()));
    const Collected result = must(wait_for(collect(task, kib)));
    EXPECT_EQ(result.out.kept(), format("{}\n", number));
    EXPECT_EQ(result.outcome.exit_code, number);
    expected += format("{}\n", number);
  }
  EXPECT_EQ(workspace_file("runs"), expected);
  EXPECT_GT(connections, 10);
}

TEST_P(Resume, InputAndOutputHaveNoGapAndNoRepeat) {
  frailty = 600 * kib;
  const std::string input = noise(4 * mib);
  Task task(guest, command("c", "cat > copy; cat copy"));
  must(wait_for(task.started()));
  for (std::size_t start = 0; start < input.size(); start += 100'000) {
    must(wait_for(task.write(input.substr(start, 100'000), async::never)));
  }
  must(wait_for(task.flush(true, async::never)));
  EXPECT_TRUE(must(wait_for(collect(task, input.size()))).out.kept() == input);
  EXPECT_GT(connections, 5);
}

TEST_P(Resume, AnUploadArrivesWhole) {
  frailty = 300 * kib;
  const std::string content = noise(2 * mib);
  std::string_view rest = content;
  const ByteSource source = [&]() -> Async<Result<std::string>> {
    const auto piece = rest.substr(0, 64 * kib);
    rest.remove_prefix(piece.size());
    co_return std::string(piece);
  };
  Task job(guest, wire::StartFileJob{
                      .id = "f", .action = wire::FileAction::write, .path = "/workspace/up"});
  must(wait_for(job.started()));
  EXPECT_EQ(must(wait_for(upload(job, source))).entries.at(0).size, content.size());
  EXPECT_TRUE(workspace_file("up") == content);
  EXPECT_GT(connections, 3);
}

TEST_P(Resume, AParcelThatWasCutOffFailsAndSpoilsNothingAfterIt) {
  frailty = 200 * kib;
  std::map<Errc, int> outcomes;
  for (int round = 0; round < 30; ++round) {
    const auto [near, far] = test::stream_pair();
    must(write_all(far.get(), noise(100 * kib)));
    const Call send = guest->forward_aside(wire::Send{.tunnel = 1},
                                           async::Parcel::take_from(near.get(), mib).value());
    EXPECT_TRUE(must(wait_for(guest->ask(wire::List{}))).commands.empty());
    ++outcomes[wait_for(send->reply(async::never)).error().code];
  }
  // The guest has no such tunnel, and says so of each parcel that arrives.
  EXPECT_GT(outcomes[Errc::input_closed], 0);
  EXPECT_GT(outcomes[Errc::disconnected], 0);
  EXPECT_EQ(outcomes.size(), 2U);
  EXPECT_EQ(guest->unanswered_bytes(), 0U);
}

TEST_P(Resume, AnotherBrokerFindsAnAwaitedCommandInTheBackground) {
  frailty = gib;
  Task awaited(guest, command("c", "head -c 3000000 /dev/zero; echo done >&2"));
  must(wait_for(awaited.started()));
  std::exchange(guest, connect_with("secret"))->close({});

  Task found(guest, "c");
  const Collected result = must(wait_for(collect(found, kib)));
  EXPECT_EQ(result.err.kept(), "done\n");
  EXPECT_EQ(must(wait_for(found.inspect())).output_bytes, 3'000'005U);
}

struct FromTheFuture {
  static constexpr auto type = static_cast<wire::Type>(200);
  using Reply = wire::Done;
};

TEST_P(Resume, AGuestRefusesWhatItDoesNotKnowAndCarriesOn) {
  EXPECT_TRUE(fails(wait_for(guest->ask(FromTheFuture{})), Errc::unsupported, "older berth"));
  EXPECT_TRUE(must(wait_for(guest->ask(wire::List{}))).commands.empty());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Resume, testing::Values(1, 2, 3));

}  // namespace
}  // namespace berth::broker
