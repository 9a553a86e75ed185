#include "image/recipe.hpp"

#include "image/manifests.hpp"
#include "support/results.hpp"

namespace berth::image {
namespace {

using test::fails;
using test::must;
using test::succeeds;
using Words = std::vector<std::string>;

constexpr auto default_path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

Result<Recipe> translate(const std::string& text, const Environment& environment = {},
                         const Config& base = {}) {
  const Dockerfile file = must(Dockerfile::parse(text, environment));
  const std::vector<Dockerfile::Base> bases(file.images().size(), {"base", base});
  return recipe_for(file, bases, environment.target, "/context");
}

Words texts_of(const Recipe& recipe) {
  Words texts;
  for (const Recipe::Step& step : recipe.steps) texts.push_back(step.text);
  return texts;
}

StringMap last_env(const std::string& text, const StringMap& build_args = {}) {
  StringMap env = must(translate(text + "\nRUN x", {.build_args = build_args})).steps.back().env;
  env.erase("PATH");
  return env;
}

TEST(Recipe, RunsCommandsInShellAndExecFormWithoutExpandingThem) {
  const Recipe recipe = must(translate(R"(FROM a
ENV V=1
run echo "$V" \
  ${V%x}
RUN ["echo", "$V", "a\tb"]
RUN [ -f x ]
SHELL ["/bin/bash", "-e", "-c"]
RUN ['x'])"));
  ASSERT_EQ(recipe.steps.size(), 4);
  EXPECT_EQ(recipe.steps[0].text, "RUN echo \"$V\"   ${V%x}");
  EXPECT_EQ(recipe.steps[0].argv, (Words{"/bin/sh", "-c", "echo \"$V\"   ${V%x}"}));
  EXPECT_EQ(recipe.steps[0].env, (StringMap{{"PATH", default_path}, {"V", "1"}}));
  EXPECT_EQ(recipe.steps[0].cwd, "/");
  EXPECT_EQ(recipe.steps[0].user, "root");
  EXPECT_EQ(recipe.steps[1].argv, (Words{"echo", "$V", "a\tb"}));
  EXPECT_EQ(recipe.steps[2].argv, (Words{"/bin/sh", "-c", "[ -f x ]"}));
  EXPECT_EQ(recipe.steps[3].argv, (Words{"/bin/bash", "-e", "-c", "['x']"}));
}

TEST(Recipe, QuotesEscapesAndExpandsValues) {
  const StringMap cases{{R"(X="a b")", "a b"},
                        {R"(X=a\ b\\c\d)", R"(a b\cd)"},
                        {R"(X="a\"b\$S\\c\d")", R"(a"b$S\c\d)"},
                        {R"(X='$S "\' Y=1)", R"($S "\)"},
                        {R"(X="it's $S")", "it's set"},
                        {R"(X=\$S\${S})", "$S${S}"},
                        {"X=$S.${S}_$S_$NONE", "set.set_"},
                        {"X=${S:-d},${E:-d},${NONE:-d}", "set,d,d"},
                        {"X=${S:+d},${E:+d},${NONE:+d}", "d,,"},
                        {R"(X="${E:-${S:+a $S}}}")", "a set}"},
                        {"X=$Q", "'$S'"},
                        {"X=$/$1a$", "$/a$"},
                        {"X=a=b", "a=b"},
                        {"X=", ""},
                        {R"(X  a  "b" Y=$S)", "a  b Y=set"}};
  for (const auto& [written, value] : cases) {
    EXPECT_EQ(last_env("FROM a\nENV S=set E= Q=\"'\\$S'\"\nENV " + written).at("X"), value)
        << written;
  }
}

TEST(Recipe, AnEnvSeesOnlyTheValuesFromBeforeIt) {
  EXPECT_EQ(last_env("FROM a\nENV A=old\nENV A=new B=$A\nENV C=$A"),
            (StringMap{{"A", "new"}, {"B", "old"}, {"C", "new"}}));
}

TEST(Recipe, ArgsReachStepsOnceDeclaredAndAreNotKept) {
  const std::string text = R"(ARG GLOBAL="a b" HIDDEN=1 SHADOWED=1
ARG DERIVED=$GLOBAL-$TARGETARCH
FROM a
ENV EARLY=$GIVEN$GLOBAL BOTH=env
ARG GLOBAL DERIVED GIVEN=default OWN=${GLOBAL}c SHADOWED=2 UNSET BOTH=arg
ENV KEPT=$GIVEN-$BOTH)";
  const StringMap given{{"GIVEN", "given"}, {"UNDECLARED", "1"}, {"NO_PROXY", "here"}};
  EXPECT_EQ(last_env(text, given), (StringMap{{"BOTH", "env"},
                                              {"DERIVED", format("a b-{}", host_architecture)},
                                              {"EARLY", ""},
                                              {"GIVEN", "given"},
                                              {"GLOBAL", "a b"},
                                              {"KEPT", "given-env"},
                                              {"NO_PROXY", "here"},
                                              {"OWN", "a bc"},
                                              {"SHADOWED", "2"}}));
  EXPECT_EQ(must(translate(text, {.build_args = given})).config.env,
            (Words{"BOTH=env", "EARLY=", "KEPT=given-env"}));
}

TEST(Recipe, PathIsTheBasesOrElseDockers) {
  const std::string text = "FROM a\nENV PATH=/x:$PATH";
  EXPECT_EQ(must(translate(text)).config.env, Words{format("PATH=/x:{}", default_path)});
  EXPECT_EQ(must(translate(text, {}, {{"PATH=/own"}})).config.env, Words{"PATH=/x:/own"});
  EXPECT_EQ(must(translate("FROM a\nRUN x")).config.env, Words{});
}

TEST(Recipe, StartsWithTheBasesSettingsAndAppliesItsOwn) {
  const Recipe recipe = must(translate(
      "FROM a\nRUN x\nENV B=$A\nUSER ${WHO:-web}:staff\nWORKDIR \"../$B c/\"\nCOPY p q\nRUN y", {},
      {{"A=b=1"}, "/srv/app", "app"}));
  ASSERT_EQ(texts_of(recipe),
            (Words{"WORKDIR /srv/app", "RUN x", "WORKDIR \"../$B c/\"", "COPY p q", "RUN y"}));
  EXPECT_EQ(recipe.steps[1].user, "app");
  EXPECT_EQ(recipe.steps[1].cwd, "/srv/app");
  for (const std::size_t file_step : {0, 2, 3}) {
    EXPECT_EQ(recipe.steps[file_step].user, "root");
    EXPECT_EQ(recipe.steps[file_step].cwd, "/");
    EXPECT_EQ(recipe.steps[file_step].env, (StringMap{{"PATH", default_path}}));
  }
  EXPECT_EQ(recipe.steps[4].user, "web:staff");
  EXPECT_EQ(recipe.steps[4].cwd, "/srv/b=1 c");
  EXPECT_EQ(recipe.config.env, (Words{"A=b=1", "B=b=1"}));
  EXPECT_EQ(recipe.config.working_directory, "/srv/b=1 c");
  EXPECT_EQ(recipe.config.user, "web:staff");
}

TEST(Recipe, MetadataMakesNoStep) {
  EXPECT_EQ(texts_of(must(translate(
                "FROM a\nLABEL a=${b%c}\nEXPOSE 80\nCMD x\nENTRYPOINT [\"x\"]\nVOLUME /v\nRUN x\n"
                "HEALTHCHECK --interval=1s CMD x\nSTOPSIGNAL 9\nMAINTAINER me"))),
            Words{"RUN x"});
}

TEST(Recipe, FollowsOnlyTheStagesThatTheTargetGrowsFrom) {
  const std::string text = R"(FROM a AS First
ARG A=1
SHELL ["bash", "-c"]
RUN first
FROM scratch AS aside
COPY --from=first p q
FROM a AS fresh
RUN fresh
FROM first AS second
RUN second
FROM second
RUN last)";
  const Recipe whole = must(translate(text));
  EXPECT_EQ(texts_of(whole), (Words{"RUN first", "RUN second", "RUN last"}));
  EXPECT_EQ(whole.steps.back().argv, (Words{"bash", "-c", "last"}));
  EXPECT_EQ(whole.steps.back().env.at("A"), "1");
  EXPECT_EQ(texts_of(must(translate(text, {.target = "SECOND"}))),
            (Words{"RUN first", "RUN second"}));
  const Recipe fresh = must(translate(text, {.target = "fresh"}));
  EXPECT_EQ(texts_of(fresh), Words{"RUN fresh"});
  EXPECT_FALSE(fresh.steps.back().env.contains("A"));
  EXPECT_TRUE(fails(translate(text, {.target = "aside"}), Errc::unsupported, "FROM scratch"));
}

TEST(Recipe, RefusesByNameWhatOneSandboxCannotDo) {
  const StringMap cases{
      {"FROM a\nCOPY --from=0 p q", "COPY --from is not supported on this provider; make the"},
      {"COPY --from=b p q", "'COPY --from=b p q': COPY --from is not"},
      {"FROM scratch AS s\nFROM s", "FROM scratch is not"},
      {"FROM b", "more than one image (a, b)"},
      {"RUN --mount=type=cache,target=/c x", "RUN --mount is not"},
      {"RUN --network=none x", "RUN --network is not"},
      {"RUN --security=insecure x", "RUN --security is not"},
      {"RUN --other x", "RUN --other is not"},
      {"COPY --exclude=x p q", "COPY --exclude is not"},
      {"ADD --checksum=x p q", "ADD --checksum is not"},
      {"ENV --x=1", "ENV --x is not"},
      {"ENV A=${B%c}", "'ENV A=${B%c}': only $V"},
      {"WORKDIR ${B-c}", "only $V"},
      {"USER ${B:?c}", "only $V"},
      {"ARG A=$$", "only $V"},
      {"COPY ${#B} q", "only $V"}};
  for (const auto& [text, words] : cases)
    EXPECT_TRUE(fails(translate("FROM a\n" + text), Errc::unsupported, words)) << text;
  EXPECT_TRUE(succeeds(translate("FROM a\nCOPY --link=true --chown=1 --chmod=u+x p q\nRUN x --y")));
}

TEST(Recipe, SaysWhatIsMalformed) {
  const StringMap cases{{"ENV A", "NAME=value"},
                        {"ENV A=1 B 2", "NAME=value"},
                        {"ENV =1", "variable's name"},
                        {"ENV A=\"b", "\" is not closed"},
                        {"ENV A='b", "' is not closed"},
                        {"ENV A=${B", "${ is not closed"},
                        {"ENV A=${B:-c", "${ is not closed"},
                        {"RUN", "no arguments"},
                        {"RUN []", "program"},
                        {R"(RUN ["a\u0000"])", "NUL"},
                        {"SHELL bash -c", "JSON"},
                        {"WORKDIR $NONE", "empty"},
                        {"COPY p", "SOURCE DESTINATION"},
                        {"COPY --chmod=999 p q", "--chmod=755"},
                        {"COPY --chmod=17777 p q", "--chmod=755"}};
  for (const auto& [text, words] : cases)
    EXPECT_TRUE(fails(translate("FROM a\n" + text), Errc::invalid_request, words)) << text;
}

TEST(Recipe, BoundsWhatVariablesCanGrowTo) {
  const auto repeated = [](std::string_view text, int times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
  };
  const auto doubled = [&](int times) {
    return "FROM a\nENV A=x\n" + repeated("ENV A=$A$A\n", times);
  };
  EXPECT_TRUE(succeeds(translate(doubled(16) + repeated("RUN x\n", 100))));
  EXPECT_TRUE(fails(translate(doubled(16) + repeated("RUN x\n", 1000)), Errc::too_large));
  EXPECT_TRUE(fails(translate(doubled(26)), Errc::too_large));
  const auto nested = [&](int depth) {
    return translate("FROM a\nENV A=" + repeated("${B:-", depth) + repeated("}", depth));
  };
  EXPECT_TRUE(succeeds(nested(16)));
  EXPECT_TRUE(fails(nested(17), Errc::invalid_request, "nest"));
}

}  // namespace
}  // namespace berth::image
