#include "daemon/config.hpp"

#include "provider/registry.hpp"
#include "support/results.hpp"

namespace berth::daemon {
namespace {

using test::fails;
using test::must;
using Names = std::vector<std::string>;

Result<Config> parse(const std::string& text, bool is_private = false) {
  return parse_config(text, "berth.yaml", is_private);
}

TEST(Config, OnlyAPrivateBrokerAllowsEveryProviderByDefault) {
  EXPECT_EQ(must(parse("")).policy.allowed_providers, Names{"native"});
  EXPECT_EQ(must(parse("sandbox_provider: local")).policy.allowed_providers, Names{"local"});
  Names all;
  for (const provider::Kind& kind : provider::kinds()) all.emplace_back(kind.name);
  EXPECT_EQ(must(parse("# nothing\n", true)).policy.allowed_providers, all);
}

TEST(Config, AProvidersOptionMayBeAListOrAMap) {
  const auto with = [](std::string_view options) {
    return parse(format("providers:\n  kubernetes: {{{}}}", options));
  };
  Config config = must(
      with("node_selector: {a: b, c/d: e}, tolerations: [x, 'y=z:NoSchedule'], pull_secrets: one"));
  EXPECT_EQ(config.provider_options["kubernetes"], (StringMap{{"node_selector", "a=b,c/d=e"},
                                                              {"tolerations", "x,y=z:NoSchedule"},
                                                              {"pull_secrets", "one"}}));
  for (const char* bad :
       {"node_selector: {a: 'b,c=d'}", "node_selector: [a]", "pull_secrets: {a: b}",
        "tolerations: ['x:Never']", "tolerations: [{key: x}]", "namespace: [a]",
        "registry: 'https://example.com/a'", "registry: 'example.com/a:tag'"}) {
    EXPECT_FALSE(with(bad)) << bad;
  }
}

TEST(Config, ReadsAFileAsPeopleSaveIt) {
  const Config config = must(
      parse("\xEF\xBB\xBF---\r\n\r\nsandbox_provider: 'Local' # for now\r\nrequire_limits: Yes\r\n"
            "default_egress: off\r\nhttp:\r\n  stall_timeout: 1.5m\r\nproviders: {native: {cgroup: "
            "/a}}\r\n"));
  EXPECT_EQ(config.policy.default_provider, "local");
  EXPECT_TRUE(config.policy.require_limits);
  EXPECT_EQ(config.stall_timeout, Seconds(90));
  EXPECT_EQ(config.provider_options.at("native").at("cgroup"), "/a");
}

TEST(Config, ZeroTurnsThePoolAndTheVersionCacheOff) {
  const auto on = must(parse("pool: {size: 8}\nversion_cache: {max_size: 1GiB}")).lifecycle;
  EXPECT_EQ(on.pool.size, 8U);
  EXPECT_EQ(on.version_cache.max_bytes, gib);
  const auto off = must(parse("pool: {size: 0}\nversion_cache: {max_size: 0}")).lifecycle;
  EXPECT_EQ(off.pool.size, 0U);
  EXPECT_EQ(off.version_cache.max_bytes, 0U);
  for (const char* bad : {"pool: {size: -1}", "pool: {size: [0]}", "pool: {max_kinds: 0}"})
    EXPECT_FALSE(parse(bad)) << bad;
}

TEST(Config, RefusesAWayOfSavingStateThatThereIsNot) {
  EXPECT_EQ(must(parse("providers: {native: {saved_state: Snapshot}}"))
                .provider_options.at("native")
                .at("saved_state"),
            "snapshot");
  EXPECT_TRUE(fails(parse("providers: {native: {saved_state: in-place}}"), Errc::invalid_request,
                    "did you mean 'in_place'"));
}

TEST(Config, ReadsAGrantAsAModeAListOrBoth) {
  const auto grant = [](const std::string& text) {
    return must(parse("default_egress: " + text)).policy.default_egress;
  };
  EXPECT_EQ(grant("false"), EgressGrant{});
  EXPECT_EQ(grant("a.com"), (EgressGrant{EgressMode::allow, {"a.com"}}));
  EXPECT_EQ(grant("Open"), EgressGrant{EgressMode::open});
  EXPECT_EQ(grant("[A.com, '*.b.com']"), (EgressGrant{EgressMode::allow, {"a.com", "*.b.com"}}));
  EXPECT_EQ(grant("{mode: open, allow: 10.0.0.1}"), (EgressGrant{EgressMode::open, {"10.0.0.1"}}));
}

TEST(Config, ReadsIdleMinutes) {
  EXPECT_EQ(must(parse_idle_minutes(" 0.5\n")), 30'000);
  EXPECT_EQ(must(parse_idle_minutes("0")), 0);
  for (const char* text : {"30m", "5s", "-1", "nan", "1e9", "999999999"}) {
    EXPECT_TRUE(fails(parse_idle_minutes(text), Errc::invalid_request, "number of minutes"))
        << text;
  }
}

TEST(Config, ReadsTheLimitsOfStoredFiles) {
  const workspace::Options options = must(parse(R"(
workspaces:
  max_size: 1.5 GiB
  max_files: 7
  commit_interval: 5s
  gc_interval: 2m
  keep_versions: 3
  keep_for: 1d
agents: {max_size: 1MB, max_files: 8}
attachments: {max_size: 2k, max_files: 9}
history: {max_size: 300, max_messages: 10}
)"))
                                         .workspaces;
  EXPECT_EQ(options.quota, (tree::Totals{7, 1536 * mib}));
  EXPECT_EQ(options.commit_interval, Seconds(5));
  EXPECT_EQ(options.gc_interval, Seconds(120));
  EXPECT_EQ(options.retention.versions, 3);
  EXPECT_EQ(options.retention.age, std::chrono::days(1));
  EXPECT_EQ(options.agent_quota, (tree::Totals{8, 1'000'000}));
  EXPECT_EQ(options.attachment_quota, (tree::Totals{9, 2048}));
  EXPECT_EQ(options.history_window, (tree::Totals{10, 300}));

  EXPECT_EQ(must(parse("workspaces: {max_files: 7}")).workspaces.quota.bytes,
            workspace::Options().quota.bytes);
}

TEST(Config, AMistakeIsNamedWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"\nrequire_limit: true",
       "berth.yaml:2: there is no key 'require_limit' (did you mean 'require_limits'?)"},
      {"sandbox_provider: nativ", "did you mean 'native'"},
      {"require_limits: maybe", "true or false"},
      {"listen: a\nlisten: b", "berth.yaml:2: 'listen' is given twice"},
      {"allowed_providers: [local]", "must include the sandbox_provider"},
      {"default_egress: opne", "did you mean 'open'"},
      {"default_egress: on", "write `open`"},
      {"egress: open", "under `default_egress`"},
      {"tls: {pem: a}", "here there are certificate, key"},
      {"default_egress: allow", "list the hosts"},
      {"\ndefault_egress: ['https://a.com']", "berth.yaml:2: 'https://a.com' is not a host"},
      {"default_egress: [*.a.com]", "put quotes around"},
      {"preview_url: https://previews.test", "such as https://*."},
      {"console_url: berth.test", "such as https://berth.example.com"},
      {"console_url: https://*.berth.test", "such as https://berth.example.com"},
      {"console_url: [https://berth.test]", "such as https://berth.example.com"},
      {"http: {stall_timeout: soon}", "such as 30s"},
      {"workspaces:\n  max_size: lots", "berth.yaml:2: expected a size such as 500MiB"},
      {"agents: {max_size: 0}", "expected a size"},
      {"workspaces: {keep_versions: 0}", "a whole number from 1"},
      {"attachments: {max_files: -1}", "a whole number from 1"},
      {"workspaces: {keep_for: [1d]}", "such as 30s"},
      {"history: {max_files: 5}", "there is no key"},
      {"listen: a\n---\nlisten: b", "berth.yaml:3"},
      {"listen: [", "not valid YAML"},
      {"http:\n\tstall_timeout: 2m", "not tabs"},
      {"listen: " + std::string(100'000, '['), "nested more than"},
  };
  for (const auto& [text, words] : mistakes)
    EXPECT_TRUE(fails(parse(text), Errc::invalid_request, words));
}

TEST(Config, AStrayCommaIsRefusedAndDoesNotHangTheReader) {
  EXPECT_TRUE(fails(parse("\n, listen: x"), Errc::invalid_request, "berth.yaml:2: this is not"));
  EXPECT_TRUE(fails(parse("{require_limits: true},"), Errc::invalid_request, "stray"));
  EXPECT_TRUE(parse("---\n---\n{require_limits: true}\n...\n---\n"));
}

TEST(Config, TheConsolesUrlMayBeCopiedFromTheBrowser) {
  for (const std::string end : {"", "/", "/console", "/console/", "/console/#/sandboxes"}) {
    for (const std::string base : {"https://berth.test", "http://console:7411", "https://a.test/b"})
      EXPECT_EQ(must(parse(format("console_url: {}{}", base, end))).console_url, base) << end;
  }
}

}  // namespace
}  // namespace berth::daemon
