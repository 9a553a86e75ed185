#include "image/dockerfile.hpp"

#include "base/text.hpp"
#include "base/units.hpp"
#include "image/dockerignore.hpp"
#include "support/results.hpp"

namespace berth::image {
namespace {

using test::fails;
using test::must;
using test::succeeds;
using Names = std::vector<std::string>;

Result<Dockerfile> parse(std::string_view text, const StringMap& arguments = {}) {
  return Dockerfile::parse(text, {.build_args = arguments});
}

TEST(Dockerfile, FindsEachImageAndWritesItsReferenceInPlace) {
  const Dockerfile file = must(parse(
      "\xEF\xBB\xBF# syntax=docker/dockerfile:1\r\nARG V=1 OTHER\r\nfrom a:${V} as Tools\r\n"
      "RUN x \\ \r\n  # why\r\n\r\n  y\r\nFROM tools\nFROM --platform=$BUILDPLATFORM ${OTHER:-b}\n"
      "COPY --chown=1 --from=0 p q\nCOPY --fr\"om\"=c p q\nCOPY --from=2 p q\nFROM scratch",
      {{"V", "2"}}));
  EXPECT_EQ(file.images(), (Names{"a:2", "b", "c", "2"}));
  const std::vector<Dockerfile::Base> bases{
      {"A", {{"K=$\"v\\"}, "/srv", "app"}}, {"B"}, {"C"}, {"D"}};
  EXPECT_EQ(
      must(file.render(bases)),
      "ARG V=1 OTHER\nFROM A AS Tools\nENV K=\"\\$\\\"v\\\\\"\nWORKDIR \"/srv\"\nUSER \"app\"\n"
      "RUN x   y\nFROM tools\nFROM B\nCOPY --from=0 --chown=1 p q\nCOPY --from=C p q\n"
      "COPY --from=D p q\nFROM scratch\n");
}

TEST(Dockerfile, LimitsWhatGlobalArgumentsExpandTo) {
  std::string text = format("ARG A={}\n", std::string(32 * kib, 'x'));
  for (int copy = 1; copy < 32; ++copy) text += format("ARG B{}=$A\n", copy);
  EXPECT_TRUE(succeeds(parse(text + "FROM a")));
  EXPECT_TRUE(fails(parse(text + "ARG C=x\nFROM a"), Errc::invalid_request, "1 MiB in all"));
}

TEST(Dockerfile, ABasesSettingsCannotAddAStep) {
  const std::vector<Dockerfile::Base> bases{{"A", {{"K=v\nADD http://localhost/ /"}}}};
  EXPECT_TRUE(
      fails(must(parse("FROM a")).render(bases), Errc::invalid_request, "control character"));
}

TEST(Dockerfile, RefusesWhatAnEngineWouldFetchOrReadOtherwise) {
  for (const char* line :
       {"ADD http://localhost/a /", "add --chown=1 ./a https://localhost/a /",
        R"(ADD ["\u0068ttp://localhost", "/"])", "ADD $URL /", "ADD ht\"tp\"://localhost /",
        "ADD h\\ttp://localhost /", "ADD ht\\\ntp://localhost /", "ONBUILD ADD a b",
        "COPY \u00A0--from=a b c", "COPY --fr\\om=a b c", "COPY -- --from=a b c",
        "RUN a\rADD http://localhost /", "RUN a \\\u00A0", "RUN cat <<EOF", "RUN a \\",
        "FROM --platform=linux/mips a", "FROM a b", "FROM $UNSET", "FORM a"}) {
    EXPECT_TRUE(
        fails(parse(format("FROM a\n\n{}\n", line)), Errc::invalid_request, "Dockerfile:3: "))
        << line;
  }
  EXPECT_TRUE(fails(parse("# escape=`\nFROM a"), Errc::invalid_request, "Dockerfile:1: "));
  for (const char* line :
       {"ADD app-$V.tar ./$X $DESTINATION", "ADD http.conf /", R"(ADD ["a b", "/"])",
        "RUN echo $((1<<N)) 'a <<B' <<<C", "RUN find . -exec rm {} \\;"}) {
    EXPECT_TRUE(succeeds(parse(format("FROM a\n{}\n", line)))) << line;
  }
}

TEST(Dockerignore, RulesAreAnchoredAndTheLastThatMatchesCounts) {
  const Dockerignore rules =
      must(Dockerignore::parse("# c\r\n/build/\r\n*.md\n!READ*\n**/*.o\n!build/keep/**\n"));
  for (const char* path : {"build", "build/a/b", "a.md", "a.o", "x/y/a.o"})
    EXPECT_TRUE(rules.excludes(path)) << path;
  for (const char* path : {"x/build", "x/a.md", "README.md", "build/keep/a.o", "# c"})
    EXPECT_FALSE(rules.excludes(path)) << path;
  EXPECT_TRUE(rules.reaches_into("build"));
  EXPECT_FALSE(rules.reaches_into("build/a"));
}

}  // namespace
}  // namespace berth::image
