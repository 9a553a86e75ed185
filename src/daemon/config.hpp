#pragma once

#include <map>
#include <string>

#include "base/units.hpp"
#include "broker/context.hpp"
#include "storage/s3_settings.hpp"

namespace berth::daemon {

// berth.yaml; docs/configuration.md describes each key.
struct Config {
  broker::Policy policy;
  std::map<std::string, StringMap> provider_options;
  workspace::Options workspaces;
  std::optional<storage::S3Settings> s3;
  broker::LifecycleOptions lifecycle;
  broker::BuildOptions building;
  std::string listen = "127.0.0.1:7411";
  std::string run_as;
  std::string tls_certificate;
  std::string tls_key;
  std::optional<broker::PreviewSite> preview_site;
  std::string console_url;
  std::string secrets_key_file;
  std::string proxy;
  std::vector<std::string> no_proxy;
  std::string ca_file;
  Milliseconds header_timeout = Seconds(30);
  Milliseconds stall_timeout = Seconds(60);
};

// Errors begin with "FILE:LINE: ". A private broker allows every provider unless told otherwise.
Result<Config> parse_config(const std::string& text, const std::string& file, bool is_private);

// SANDBOX_IDLE_MINUTES, in milliseconds.
Result<std::int64_t> parse_idle_minutes(std::string_view text);

}  // namespace berth::daemon
