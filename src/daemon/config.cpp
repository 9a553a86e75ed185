#include "daemon/config.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "compiler/yaml.hpp"
#include "storage/s3_config.hpp"

namespace berth::daemon {
namespace {

using yaml::Keys;
using yaml::Parser;

std::vector<std::string_view> provider_names() {
  std::vector<std::string_view> names;
  for (const auto& kind : provider::kinds()) names.push_back(kind.name);
  return names;
}

std::string admission_key(const provider::Kind& kind) {
  return format("{}_prebuilds_enabled", kind.name);
}

Result<std::string> read_option(const Parser& parser, const provider::Option& option,
                                const YAML::Node& node, const std::string& prefix = "") {
  std::string value = prefix + TRY(option.choices.empty() ? parser.read_text(node)
                                                          : parser.choice(node, option.choices));
  if (option.check != nullptr) TRY(parser.blame(node, option.check(value)));
  return value;
}

Result<std::string> read_several(const Parser& parser, const provider::Option& option,
                                 const YAML::Node& node) {
  std::vector<std::string> values;
  const auto add = [&](const YAML::Node& entry, const std::string& prefix = "") -> Result<> {
    values.push_back(TRY(read_option(parser, option, entry, prefix)));
    return {};
  };
  if (node.IsMap()) {
    for (const auto& entry : node) TRY(add(entry.second, TRY(parser.read_text(entry.first)) + "="));
  } else if (!node.IsNull()) {
    TRY(parser.each(add)(node));
  }
  return join(values, ",");
}

Keys provider_keys(const Parser& parser, Config& config) {
  Keys providers;
  for (const auto& kind : provider::kinds()) {
    Keys options;
    for (const provider::Option& option : kind.options) {
      options[option.name] = [&parser, &config, &kind,
                              &option](const YAML::Node& node) -> Result<> {
        config.provider_options[std::string(kind.name)][std::string(option.name)] =
            TRY(option.takes_several ? read_several(parser, option, node)
                                     : read_option(parser, option, node));
        return {};
      };
    }
    providers[kind.name] = parser.map(std::move(options));
  }
  return providers;
}

Keys quota_keys(const Parser& parser, tree::Totals& quota, std::string_view count = "max_files") {
  return {{"max_size", parser.size(quota.bytes)}, {count, parser.count(quota.entries)}};
}

Keys workspace_keys(const Parser& parser, workspace::Options& options) {
  Keys keys = quota_keys(parser, options.quota);
  keys.insert({{"commit_interval", parser.duration(options.commit_interval)},
               {"gc_interval", parser.duration(options.gc_interval)},
               {"keep_versions", parser.count(options.retention.versions)},
               {"keep_for", parser.duration(options.retention.age)}});
  return keys;
}

// For a size or a count where zero turns the thing off.
template <typename Number>
yaml::Reader or_zero(Number& value, yaml::Reader read) {
  return [&value, read = std::move(read)](const YAML::Node& node) -> Result<> {
    value = 0;
    return trim(node.Scalar()) == "0" ? Result<>{} : read(node);
  };
}

Keys pool_keys(const Parser& parser, broker::PoolOptions& options) {
  return {{"size", or_zero(options.size, parser.count(options.size))},
          {"max_kinds", parser.count(options.max_kinds)},
          {"keep_for", parser.duration(options.keep_for)}};
}

Keys version_cache_keys(const Parser& parser, broker::VersionCacheOptions& options) {
  return {{"max_size", or_zero(options.max_bytes, parser.size(options.max_bytes))},
          {"min_files", parser.count(options.min_files)}};
}

Keys lifecycle_keys(const Parser& parser, broker::LifecycleOptions& options) {
  return {{"max_running", parser.count(options.caps.running)},
          {"max_starting", parser.count(options.caps.starting)},
          {"max_queued", parser.count(options.caps.queued)},
          {"queue_timeout", parser.duration(options.caps.queue_timeout)},
          {"heartbeat_interval", parser.duration(options.heartbeat_interval)},
          {"reconcile_interval", parser.duration(options.reconcile_interval)},
          {"journal_interval", parser.duration(options.journal_interval)},
          {"breaker_pause", parser.duration(options.breaker_pause)},
          {"drain_timeout", parser.duration(options.drain_timeout)}};
}

Result<> read_allowed_providers(const Parser& parser, const YAML::Node& node,
                                std::vector<std::string>& allowed) {
  if (!node.IsSequence()) allowed.push_back(TRY(parser.choice(node, provider_names())));
  if (!node.IsSequence()) return {};
  if (node.size() == 0) return parser.refuse(node.Mark(), "list at least one provider");
  for (const auto& element : node) {
    auto name = TRY(parser.choice(element, provider_names()));
    if (std::ranges::count(allowed, name) == 0) allowed.push_back(std::move(name));
  }
  return {};
}

// A mode, a list of hosts, or {mode, allow} as in the API.
Result<> read_default_grant(const Parser& parser, const YAML::Node& node, EgressGrant& grant) {
  std::optional<EgressMode> mode;
  const auto read_mode = [&](const YAML::Node& word) -> Result<> {
    constexpr std::array<std::string_view, 3> modes{"off", "allow", "open"};
    if (word.as<bool>(false)) return parser.refuse(word.Mark(), "write `open`, or list the hosts");
    const bool is_no = !word.as<bool>(true);
    mode = is_no ? EgressMode::off : parse_egress_mode(TRY(parser.choice(word, modes)));
    return {};
  };
  const bool is_host = node.IsScalar() && node.Scalar().contains('.');
  if (node.IsScalar() && !is_host) TRY(read_mode(node));
  if (node.IsSequence() || is_host) TRY(parser.list(grant.allow)(node));
  if (node.IsMap())
    TRY(parser.read_map(node, {{"mode", read_mode}, {"allow", parser.list(grant.allow)}}));
  if (mode == EgressMode::allow && grant.allow.empty()) {
    return parser.refuse(node.Mark(), "list the hosts, as in `default_egress: [example.com]`");
  }
  grant.mode = mode.value_or(grant.allow.empty() ? EgressMode::off : EgressMode::allow);
  auto normal = egress::normalise(grant);
  if (!normal) return parser.refuse(node.Mark(), normal.error().message);
  grant = std::move(*normal);
  return {};
}

Result<> read_way_out(const Parser& parser, const YAML::Node& node, Config& config) {
  if (!node.IsMap()) {
    return parser.refuse(node.Mark(),
                         "`egress` is for a company's proxy; a grant goes under `default_egress`");
  }
  return parser.read_map(node, {{"proxy", parser.text(config.proxy)},
                                {"no_proxy", parser.list(config.no_proxy)},
                                {"ca_file", parser.text(config.ca_file)}});
}

Result<> read_preview_url(const Parser& parser, const YAML::Node& node, broker::PreviewSite& site) {
  std::string_view url = trim(node.Scalar());
  if (url.ends_with('/')) url.remove_suffix(1);
  const bool is_secure = url.starts_with("https:");
  const std::string_view start = is_secure ? "https://*." : "http://*.";
  const auto target = url.starts_with(start)
                          ? egress::Target::parse(url.substr(start.size()), is_secure ? 443 : 80)
                          : std::nullopt;
  if (!target || !egress::normal_name(target->host)) {
    return parser.refuse(node.Mark(),
                         "expected a URL such as https://*.previews.example.com, with no path");
  }
  site = {is_secure, target->host, target->port};
  return {};
}

// What the browser shows will do, with /console/ and all.
Result<> read_console_url(const Parser& parser, const YAML::Node& node, std::string& base) {
  std::string_view url = trim(node.Scalar());
  url = url.substr(0, url.find('#'));
  if (url.ends_with('/')) url.remove_suffix(1);
  if (split(url, '/').size() > 3 && url.ends_with("/console")) url = url.substr(0, url.rfind('/'));
  const auto parts = split(url, '/');
  if (parts.size() < 3 || (parts[0] != "http:" && parts[0] != "https:") || !parts[1].empty() ||
      !egress::Target::parse(parts[2], 80) || url.find_first_of("? \t") != std::string_view::npos) {
    return parser.refuse(node.Mark(), "expected a URL such as https://berth.example.com");
  }
  base = url;
  return {};
}

Result<Config> read_config(const Parser& parser, const YAML::Node& root, bool is_private) {
  Config config;
  broker::Policy& policy = config.policy;
  policy.default_provider = provider_names().front();
  const auto read_default_provider = [&](const YAML::Node& node) -> Result<> {
    policy.default_provider = TRY(parser.choice(node, provider_names()));
    return {};
  };
  Keys keys = {
      {"sandbox_provider", read_default_provider},
      {"allowed_providers",
       [&](const YAML::Node& node) {
         return read_allowed_providers(parser, node, policy.allowed_providers);
       }},
      {"providers", parser.map(provider_keys(parser, config))},
      {"default_image", parser.text(policy.default_image)},
      {"default_egress",
       [&](const YAML::Node& node) {
         return read_default_grant(parser, node, policy.default_egress);
       }},
      {"egress", [&](const YAML::Node& node) { return read_way_out(parser, node, config); }},
      {"tls", parser.map({{"certificate", parser.text(config.tls_certificate)},
                          {"key", parser.text(config.tls_key)}})},
      {"preview_url",
       [&](const YAML::Node& node) {
         return read_preview_url(parser, node, config.preview_site.emplace());
       }},
      {"console_url",
       [&](const YAML::Node& node) { return read_console_url(parser, node, config.console_url); }},
      {"secrets_key_file", parser.text(config.secrets_key_file)},
      {"require_limits", parser.boolean(policy.require_limits)},
      {"free_space_floor", parser.size(policy.free_space_floor)},
      {"allow_writable_rootfs", parser.boolean(policy.allow_writable_root)},
      {"e2b", parser.map({{"public_ports", parser.boolean(policy.allow_public_ports)}})},
      {"workspaces", parser.map(workspace_keys(parser, config.workspaces))},
      {"store", parser.map({{"s3", storage::s3_reader(parser, config.s3)}})},
      {"lifecycle", parser.map(lifecycle_keys(parser, config.lifecycle))},
      {"pool", parser.map(pool_keys(parser, config.lifecycle.pool))},
      {"version_cache", parser.map(version_cache_keys(parser, config.lifecycle.version_cache))},
      {"builds", parser.map({{"timeout", parser.duration(config.building.timeout)},
                             {"max_running", parser.count(config.building.max_running)},
                             {"poll_interval", parser.duration(config.building.poll_interval)}})},
      {"agents", parser.map(quota_keys(parser, config.workspaces.agent_quota))},
      {"attachments", parser.map(quota_keys(parser, config.workspaces.attachment_quota))},
      {"history", parser.map(quota_keys(parser, config.workspaces.history_window, "max_messages"))},
      {"listen", parser.text(config.listen)},
      {"run_as", parser.text(config.run_as)},
      {"http", parser.map({{"header_timeout", parser.duration(config.header_timeout)},
                           {"stall_timeout", parser.duration(config.stall_timeout)}})}};
  std::map<std::string, bool> admissions;
  for (const auto& kind : provider::kinds()) {
    auto& [key, is_open] = *admissions.emplace(admission_key(kind), !kind.needs_admission).first;
    keys[key] = parser.boolean(is_open);
  }
  TRY(parser.read_map(root, keys));
  for (const auto& kind : provider::kinds()) {
    if (!admissions.at(admission_key(kind))) policy.paused_providers.emplace(kind.name);
  }

  if (policy.allowed_providers.empty()) {
    for (const auto name : provider_names()) {
      if (is_private || name == policy.default_provider)
        policy.allowed_providers.emplace_back(name);
    }
  }
  if (std::ranges::count(policy.allowed_providers, policy.default_provider) > 0) return config;
  return parser.refuse(root["allowed_providers"].Mark(),
                       format("allowed_providers must include the sandbox_provider, which is {}",
                              policy.default_provider));
}

}  // namespace

Result<Config> parse_config(const std::string& text, const std::string& file, bool is_private) {
  const Parser parser(file);
  return read_config(parser, TRY(parser.load(text)), is_private);
}

Result<std::int64_t> parse_idle_minutes(std::string_view text) {
  const auto duration = parse_duration(format("{}m", trim(text)));
  if (duration && duration->count() <= longest_period_ms) return duration->count();
  return fail(Errc::invalid_request,
              "SANDBOX_IDLE_MINUTES must be a number of minutes up to a year's, such as 30 or 0.5, "
              "or 0 for never, not {}",
              quote(text));
}

}  // namespace berth::daemon
