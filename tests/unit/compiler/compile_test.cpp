#include "compiler/compile.hpp"

#include <set>

#include "profile/json.hpp"
#include "support/temp_folder.hpp"

namespace berth::compiler {
namespace {

using test::fails;
using test::must;
using test::succeeds;

constexpr Errc invalid = Errc::invalid_request;

class Compile : public testing::Test {
 protected:
  Result<SandboxRequest> of_agent(std::string_view text) {
    root.write("coder/agent.md", text);
    return TRY(compile(root.path("coder/agent.md"), {})).spec;
  }

  Result<SandboxRequest> of_profile(std::string_view text) {
    root.write("coder/sandbox/coding.yaml", text);
    return of_agent("---\nsandbox: coding\n---\n");
  }

  Result<SandboxRequest> of_environment(std::string_view keys = "") {
    if (!root.has(in_context("Dockerfile"))) root.write(in_context("Dockerfile"), "FROM base\n");
    return of_profile(format("environment:\n  context: tools\n{}", keys));
  }

  static std::string in_context(std::string_view name) {
    return format("coder/sandbox/tools/{}", name);
  }
  static std::string text_of(const Result<SandboxRequest>& spec) {
    return json::serialize(view_of_profile(must(spec)));
  }

  test::TempFolder root;
};

TEST_F(Compile, InternetIsOffUnlessEnabled) {
  EXPECT_EQ(text_of(of_agent("---\nsandbox: e2b\n---\n")),
            R"({"agent":"coder","provider":"e2b","fingerprint":null,"egress":{"mode":"off"}})");
  EXPECT_EQ(must(of_agent("---\nsandbox:\n  e2b:\n---\n")).egress, EgressGrant{});
  EXPECT_EQ(must(of_profile("internet: enabled")).egress, EgressGrant{EgressMode::open});
  EXPECT_EQ(must(of_profile("internet: no\nallow: Example.com")).egress,
            (EgressGrant{EgressMode::allow, {"example.com"}}));
  EXPECT_EQ(must(of_agent("---\nsandbox: {coding: {internet: off}}\n---\n")).egress, EgressGrant{});
}

TEST_F(Compile, AScriptOfTheContextNeedsNoDotSlash) {
  root.write(in_context("smoke.sh"), "");
  EXPECT_EQ(text_of(of_environment("  verifyCommand: smoke.sh -v")),
            text_of(of_environment("  verifyCommand: ./smoke.sh -v")));
  EXPECT_TRUE(
      text_of(of_environment("  verifyCommand: python3.11 -V")).contains("\"python3.11 -V"));
}

TEST_F(Compile, FilesAsPeopleTypeThemGiveTheSame) {
  const std::string plain =
      text_of(of_agent("---\nsandbox:\n  e2b:\n    internet: enabled\n---\n"));
  root.write("coder/sandbox/short.yml",
             "\xEF\xBB\xBF# mine\r\n---\r\nadapter: 'E2B'\r\ninternet: On\r\n");
  root.write("coder/sandbox/closed.yaml", "adapter: e2b\ninternet: disabled\n");
  for (const char* typed : {
           "\xEF\xBB\xBF---\r\nsandbox:\r\n  e2b:\r\n    internet: enabled\r\n---\r\nText\r\n",
           "\n \n--- \n# why\nsandbox: {\"e2b\": {internet: 'Enabled'}}  # inline\n---",
           "---\nmodel: {a: [b]}\nsandbox:\n  E2B:\n    internet: true\n...\n---\nsandbox: local\n",
           "---\nabout: Use: it\nsandbox:\n  e2b:\n    internet: yes\ntools: *\n---\n",
           "---\nsandbox: short\n---\n",
           "---\nsandbox:\n  closed:\n    internet: enabled\n---\n",
       }) {
    EXPECT_EQ(text_of(of_agent(typed)), plain) << typed;
  }
}

TEST_F(Compile, AFaultOfTheAgentsFileHasItsLineAndCause) {
  root.write("coder/sandbox/coding.yaml", "");
  for (const auto& [typed, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"# Title\n---\nsandbox: e2b\n---\n", "agent.md:1: there is no front matter"},
           {"\n---\nsandbox: e2b\n", "agent.md:2: the front matter never ends"},
           {"---\nname: a\n---\n", "has no `sandbox`"},
           {"---\nname: a\nsandbx: e2b\n---\n",
            "agent.md:3: there is no key 'sandbx' (did you mean 'sandbox'?)"},
           {"\n\n---\nsandbox: codng\n---\n",
            "agent.md:4: 'codng' is neither a provider nor a profile in sandbox/ (did you mean "
            "'coding'?)"},
           {"---\nsandbox: ../coding\n---\n", "neither a provider nor a profile"},
           {"---\nsandbox:\n  e2b:\n  internet: enabled\n---\n", "agent.md:3: `sandbox` takes one"},
           {"---\nsandbox:\n  e2b:\n    internt: on\n---\n",
            "agent.md:4: there is no key 'internt' (did you mean 'internet'?)"},
           {"---\nsandbox:\n\te2b:\n---\n", "indent with spaces"},
           {"---\nsandbox: e2b\nsandbox: vm\n---\n", "agent.md:3: 'sandbox' is given twice"},
           {"\xFF\xFE-", "UTF-16"},
       }) {
    EXPECT_TRUE(fails(of_agent(typed), invalid, words)) << typed;
  }
}

TEST_F(Compile, AFaultOfAProfileHasItsLineAndCause) {
  for (const auto& [typed, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"\nadapter: dokcer", "coding.yaml:2: 'dokcer' is not one of"},
           {"internet: maybe", "coding.yaml:1: expected enabled or disabled"},
           {"settings:\n  cpuCores: 1\n  memoryMib: 2", "coding.yaml:3: memoryMib must be from"},
           {"settings: {cpuCores: '1,5'}", "expected a number such as 1.5"},
           {"hooks: {setupTimeout: 600}", "give the unit"},
           {"env:\n- A\n- $B", "coding.yaml:3: expected a variable's name"},
           {"env: [SANDBOX_BROKER_TOKEN]", "would let the sandbox out"},
           {"allow: [*.example.com]", "put quotes around"},
           {"repositories:\n- https://me:pw@example.com/a",
            "coding.yaml:2: a repository's URL would be saved"},
           {"repositories: [--upload-pack=x:y]", "is not a repository's URL"},
           {"repositories:\n- a:x/app\n- b:y/app.git",
            "coding.yaml:3: an earlier repository is at 'app'"},
           {"repositories: {url: 'a:b', path: ../up}", "a folder in the workspace"},
           {"repositories: {url: 'a:b', credential: TOKEN}", "add TOKEN to it"},
           {"# nothing", "coding.yaml:1: the profile is empty"},
           {"prebuild: true", "needs `repositories`"},
           {"image: a\nenvironment: {context: b}",
            "coding.yaml:2: give an `image` or an `environment`"},
       }) {
    EXPECT_TRUE(fails(of_profile(typed), invalid, words)) << typed;
  }
}

TEST_F(Compile, AnAmbiguousProfileIsRefused) {
  root.write("coder/sandbox/coding.yml", "");
  EXPECT_TRUE(fails(of_profile(""), invalid, "both sandbox/coding.yml and sandbox/coding.yaml"));
  root.write("coder/sandbox/docker.yaml", "");
  EXPECT_TRUE(fails(of_agent("---\nsandbox: docker\n---\n"), invalid, "both built in and"));
}

TEST_F(Compile, NestingAndAliasesAreBounded) {
  EXPECT_TRUE(fails(of_profile("env: " + std::string(100'000, '[')), invalid, "nested more than"));
  EXPECT_TRUE(fails(of_profile(std::string(300'000, ' ')), Errc::too_large));
  std::string bomb = "---\na0: &a0 [x, x]\n";
  for (int level = 1; level < 64; ++level)
    bomb += format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  EXPECT_TRUE(succeeds(of_agent(bomb + "sandbox: {vm: {env: *a0}}\n---\n")));
  EXPECT_TRUE(fails(of_agent(bomb + "sandbox: {vm: {env: *a63}}\n---\n"), invalid,
                    "expected a single value"));
  EXPECT_TRUE(fails(of_profile("repositories: &self [*self]"), invalid, "expected a single value"));
}

TEST_F(Compile, TheAgentIsNamedByItsKeyItsFileOrItsFolder) {
  EXPECT_EQ(must(of_agent("---\nname: Code Reviewer (v2)\nsandbox: vm\n---\n")).agent,
            "Code-Reviewer-v2");
  root.write("coder/tester.md", "---\nsandbox: vm\n---\n");
  EXPECT_EQ(must(compile(root.path("coder/tester.md"), {})).spec.agent, "tester");
  const SandboxRequest overridden = must(compile(root.path("coder"), {"modal", "other"})).spec;
  EXPECT_EQ(overridden.agent, "other");
  EXPECT_EQ(overridden.provider, "modal");
}

TEST_F(Compile, EachThingThatCanChangeABuildChangesTheFingerprint) {
  std::set<std::optional<std::string>> seen;
  const auto is_new = [&](std::string_view keys = "") {
    return seen.insert(must(of_environment(keys)).fingerprint).second;
  };
  root.write(in_context("a"), "one");
  EXPECT_TRUE(is_new());
  root.write(in_context("a"), "one", 0600);
  EXPECT_FALSE(is_new("  timeout: 5m\n  internet: enabled\n  dockerfile: ./Dockerfile\n"));
  root.write(in_context("a"), "one", 0700);
  EXPECT_TRUE(is_new());
  root.write(in_context("a"), "two", 0700);
  EXPECT_TRUE(is_new());
  must(make_directory(root.fd(), in_context("empty")));
  EXPECT_TRUE(is_new());
  for (const char* target : {"a", "b"}) {
    must(remove_tree(root.fd(), in_context("link")));
    root.symlink(in_context("link"), target);
    EXPECT_TRUE(is_new());
  }
  for (const char* key : {"target: a", "verifyCommand: a", "dockerfile: a", "buildArgs: {a: }",
                          "buildArgs: {a: b}", "buildArgs: {ab: }"}) {
    EXPECT_TRUE(is_new(format("  {}\n", key))) << key;
  }
  root.write(in_context(".dockerignore"), "*.log\nDockerfile\n");
  EXPECT_TRUE(is_new());
  root.write(in_context("build.log"), "");
  EXPECT_FALSE(is_new());
  root.write(in_context("Dockerfile"), "FROM other\n");
  EXPECT_TRUE(is_new());
}

TEST_F(Compile, NothingMayLeadOutsideTheAgentsFolder) {
  root.write("outside/Dockerfile", "FROM base\n");
  root.write("coder/shared/Dockerfile", "FROM base\n");
  root.symlink("coder/door", "../outside");
  EXPECT_TRUE(succeeds(of_profile("environment: {context: ../shared}")));
  for (const std::string& context :
       {std::string("../../outside"), std::string("../door"), root.path("outside")}) {
    EXPECT_TRUE(fails(of_profile(format("environment:\n  context: {}", context)), Errc::forbidden,
                      "coding.yaml:2: the context"));
  }
  EXPECT_TRUE(fails(of_environment("  dockerfile: ../../shared/Dockerfile"), Errc::forbidden,
                    "coding.yaml:3:"));
  EXPECT_TRUE(
      fails(of_environment("  verifyCommand: ./gone.sh"), Errc::file_not_found, "coding.yaml:3:"));

  const auto with_link = [&](const char* target) {
    must(remove_tree(root.fd(), in_context("link")));
    root.symlink(in_context("link"), target);
    return of_environment();
  };
  for (const char* target : {"Dockerfile", "../../shared", "missing", "link"})
    EXPECT_TRUE(succeeds(with_link(target))) << target;
  for (const char* target :
       {"/etc/passwd", "../../../outside", "../../door/Dockerfile", "missing/../../../../up"}) {
    EXPECT_TRUE(fails(with_link(target), Errc::forbidden, "tools/link' leads outside")) << target;
  }
  root.symlink("coder/sandbox/stolen.yaml", "../../outside/Dockerfile");
  EXPECT_TRUE(fails(of_agent("---\nsandbox: stolen\n---\n"), invalid, "within the agent's folder"));
}

TEST_F(Compile, TheBrokerFindsTheSameFingerprintInWhatIsSent) {
  root.write(in_context("deep/er/\xFF name"), std::string(600'000, 'x'), 0700);
  root.write(in_context(".dockerignore"), "deep\n!deep/er/*\n");
  root.symlink(in_context("link"), "deep");
  must(of_environment("  buildArgs: {A: b}"));
  const Compiled compiled = must(compile(root.path("coder"), {}));
  const auto tar = must(open_at(root.fd(), "sent.tar", O_RDWR | O_CREAT, 0600));
  must(compiled.context.value().pack(tar.get()));
  ::lseek(tar.get(), 0, SEEK_SET);

  archive::Reader reader(tar.get(), archive::EndMarker::required);
  archive::Writer writer([](std::string_view /*bytes*/) { return Result<>{}; },
                         archive::Writer::Times::whole_seconds);
  const Environment& environment = compiled.spec.environment.value();
  const auto received = must(image::receive_context(reader, environment, writer));
  EXPECT_EQ(received.manifest.fingerprint(environment), compiled.spec.fingerprint);
  EXPECT_EQ(received.manifest.entries(), 6);
  EXPECT_EQ(received.dockerfile, "FROM base\n");
}

TEST_F(Compile, WhatIsPrintedReadsBackTheSame) {
  const auto spec = of_profile(
      "{adapter: vm, image: a, rootfs: writable, user: b, env: [A, B=c], allow: [d.test], idle: "
      "5m, labels: {e: f},\n"
      " settings: {cpuCores: 0.5}, hooks: {fetchTimeout: 1s}, prebuild: {every: 1d}, memory: "
      "review, skills: write,\n"
      " repositories: [{url: 'g:h', ref: i, credential: A, username: j}]}");
  EXPECT_EQ(text_of(read_request(view_of_profile(must(spec)))), text_of(spec));
}

}  // namespace
}  // namespace berth::compiler
