#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "provider/provider.hpp"

namespace berth::egress {
struct Options;
}

namespace berth::provider {

struct Context {
  std::string home;
  StringMap options;  // providers.NAME.* from the configuration.

  // Start now whatever needs the privileges that berthd is about to give up.
  bool eager = false;

  const egress::Options* way_out = nullptr;  // To be copied by one that calls a vendor.
  Provider* base = nullptr;                  // The one that its Kind is `built_on` or `builds_on`.
};

struct Option {
  std::string_view name;
  std::span<const std::string_view> choices;      // With none, any text will do,
  Result<> (*check)(std::string_view) = nullptr;  // unless this refuses it.
  // It takes a list, or a map, whose entries are then KEY=VALUE. Each is checked, and they are
  // joined by commas.
  bool takes_several = false;
};

struct Kind {
  std::string_view name;
  std::span<const Option> options;
  std::unique_ptr<Provider> (*make)(const Context&);
  bool needs_admission = false;  // Nothing is built there until the operator says so.
  std::string_view built_on;     // An earlier provider, whose images this one boots.
  std::string_view builds_on;    // Or one in whose sandboxes this one's images are built.
};

// Every provider that berth has, as providers.cmake lists them. The first is the default.
std::span<const Kind> kinds();

// The provider that keeps and builds the images for the one named: mostly itself.
std::string keeper_of_images(const std::string& name);

// The provider that makes the workshops for the one named: mostly itself.
std::string builder_for(const std::string& name);

using Providers = std::map<std::string, std::unique_ptr<Provider>, std::less<>>;

}  // namespace berth::provider
