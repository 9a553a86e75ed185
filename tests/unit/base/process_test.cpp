#include "base/process.hpp"

#include <sys/wait.h>

#include <csignal>

#include "base/defer.hpp"
#include "base/signals.hpp"
#include "support/temp_folder.hpp"

namespace berth::test {
namespace {

using Strings = std::vector<std::string>;

// A program whose input stays open until it is told to finish.
class Child {
 public:
  explicit Child(const Strings& argv, const Strings& environment = {}) {
    auto input = must(make_pipe());
    auto output = must(make_pipe());
    pid_ = must(spawn(argv, environment,
                      std::vector{input.read.get(), output.write.get(), output.write.get()}));
    input_ = std::move(input.write);
    output_ = std::move(output.read);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

  struct Outcome {
    std::string output;
    int status;
  };
  Outcome finish() {
    input_.reset();
    return {must(read_all(output_.get(), mib)), must(wait_for_child(pid_))};
  }

 private:
  pid_t pid_;
  UniqueFd input_;
  UniqueFd output_;
};

TEST(Spawn, GivesExactlyTheEnvironmentAndReturnsTheStatus) {
  EXPECT_EQ(Child({"/usr/bin/env"}, {"ONLY=this"}).finish().output, "ONLY=this\n");
  const int status = Child({"/bin/sh", "-c", "exit 7"}).finish().status;
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

TEST(Spawn, PassesNoOtherDescriptor) {
  const UniqueFd inheritable(::fcntl(STDERR_FILENO, F_DUPFD, 50));
  const auto child_has = [](int fd) {
    return Child({"/bin/sh", "-c", "test -e " + path_of(fd)}).finish().status == 0;
  };
  EXPECT_TRUE(child_has(STDERR_FILENO));
  EXPECT_FALSE(child_has(inheritable.get()));
}

TEST(Spawn, RestoresIgnoredSignals) {
  const auto previous = std::signal(SIGTERM, SIG_IGN);
  const Defer restore([&] { std::signal(SIGTERM, previous); });
  const int status = Child({"/bin/sh", "-c", "kill -TERM $$"}).finish().status;
  EXPECT_EQ(WTERMSIG(status), SIGTERM);
}

TEST(Spawn, NamesAMissingProgram) {
  EXPECT_TRUE(fails(spawn(Strings{"/no/such/program"}, {}, {}), Errc::file_not_found, "/no/such"));
}

TEST(Process, StatusIsReadWhateverTheName) {
  const TempFolder folder;
  folder.symlink("a) S 1 (b", "/bin/sh");
  Child child({folder.path("a) S 1 (b")});
  const auto status = process_status(child.pid()).value();
  EXPECT_EQ(status.parent, ::getpid());
  EXPECT_EQ(status.session, child.pid());
  child.finish();
  EXPECT_FALSE(process_status(child.pid()));
}

TEST(Process, ReattachesOnlyToTheSameProcess) {
  Child child({"/bin/cat"});
  const auto identity = must(identify(child.pid()));
  EXPECT_TRUE(PidFd::reattach(identity));
  EXPECT_FALSE(PidFd::reattach({identity.pid, identity.start_ticks + 1, identity.boot_id}));
  EXPECT_FALSE(PidFd::reattach({identity.pid, identity.start_ticks, "another boot"}));
  child.finish();
  EXPECT_FALSE(PidFd::reattach(identity));
}

TEST(Process, IsSignalledAndAwaitedByDescriptor) {
  Child child({"/bin/cat"});
  const auto process = must(PidFd::open(child.pid()));
  EXPECT_FALSE(process.wait(Milliseconds(0)));
  must(process.signal(SIGKILL));
  EXPECT_TRUE(process.wait(Seconds(30)));
  const int status = child.finish().status;
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  EXPECT_TRUE(succeeds(process.signal(SIGKILL)));
}

TEST(Signals, HaveNamesAndNumbers) {
  EXPECT_EQ(signal_name(SIGTERM), "SIGTERM");
  EXPECT_EQ(signal_name(40), "SIG40");
  for (const char* text : {"SIGTERM", "term", "15"}) EXPECT_EQ(parse_signal(text), SIGTERM);
  for (const char* text : {"", "SIG", "0", "999", "nope"}) EXPECT_FALSE(parse_signal(text)) << text;
}

}  // namespace
}  // namespace berth::test
