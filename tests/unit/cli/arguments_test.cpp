#include <gmock/gmock.h>

#include "cli/options.hpp"

namespace berth::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The syntax of a command that runs another.
class Arguments : public testing::Test {
 protected:
  Arguments() {
    syntax.operand("NAME", into(name));
    invocation.add_options(syntax);
    add_sandbox_options(syntax, sandbox);
  }

  // Empty if there is none.
  std::string problem(const std::vector<std::string>& words) {
    const auto parsed = parse(syntax, words);
    return parsed ? "" : parsed.error().message;
  }

  Syntax syntax;
  std::string name;
  Invocation invocation;
  json::Object sandbox;
};

TEST_F(Arguments, OptionsGoOnEitherSideOfAnOperand) {
  ASSERT_EQ(problem({"-it", "dev", "--timeout=2m", "--", "ls"}), "");
  EXPECT_EQ(name, "dev");
  EXPECT_TRUE(invocation.interactive && invocation.terminal);
  EXPECT_EQ(invocation.fields.at("timeoutMs"), 120'000);
}

TEST_F(Arguments, TheCommandBeginsAtItsFirstWord) {
  ASSERT_EQ(problem({"dev", "grep", "-i", "--help", "--", "x"}), "");
  EXPECT_THAT(invocation.argv, ElementsAre("grep", "-i", "--help", "--", "x"));
  EXPECT_FALSE(invocation.interactive);
}

TEST_F(Arguments, WordsAfterTheSeparatorAreData) {
  ASSERT_EQ(problem({"dev", "--", "-i", "--", "", "[a,b]", "++", "\xff"}), "");
  EXPECT_THAT(invocation.argv, ElementsAre("-i", "--", "", "[a,b]", "++", "\xff"));
  EXPECT_EQ(json::to_bytes(invocation.request().at("argv").at(5)), "\xff");
}

TEST_F(Arguments, OptionsBecomeASandboxRequest) {
  ASSERT_EQ(problem({"dev", "-e", "A=[1,2]", "--env", "B=x=y", "-e", "C=", "--label", "k=v",
                     "--cpu-cores", "0.5", "--memory-mib", "64", "true"}),
            "");
  EXPECT_EQ(json::Value(sandbox), json::parse(R"({
    "env": {"A": "[1,2]", "B": "x=y", "C": ""},
    "labels": {"k": "v"},
    "settings": {"cpuCores": 0.5, "memoryMib": 64}})")
                                      .value());
}

TEST_F(Arguments, MistakesAreNamed) {
  EXPECT_EQ(problem({}), "NAME is missing");
  EXPECT_EQ(problem({"dev", "--"}), "COMMAND is missing");
  EXPECT_THAT(problem({"dev", "--imgae", "x", "--", "ls"}), HasSubstr("did you mean '--image'"));
  EXPECT_THAT(problem({"dev", "--timeout", "soon", "ls"}), HasSubstr("--timeout 'soon'"));
  EXPECT_THAT(problem({"dev", "--label", "k", "ls"}), HasSubstr("KEY=VALUE"));
  for (const char* number : {"0", "-1", "nan", "inf", "2x"}) {
    EXPECT_THAT(problem({"dev", "--cpu-cores", number, "ls"}), HasSubstr("above zero")) << number;
  }
}

TEST_F(Arguments, HelpNeedsNoOtherArguments) {
  EXPECT_EQ(parse(syntax, std::vector<std::string>{"--help"}).value(), Parsed::help_wanted);
}

}  // namespace
}  // namespace berth::cli
