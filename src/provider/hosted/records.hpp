#pragma once

#include "json/json.hpp"
#include "profile/spec.hpp"

// What the broker must remember of the things that it has at a vendor, which chooses their ids.
namespace berth::provider::hosted {

struct Machine {
  std::string name;  // berth's, which no other machine ever has.
  std::string id;    // The vendor's. Empty until it has answered.
  std::int64_t asked_ms = 0;
  std::int64_t started_ms = 0;
  bool is_paused = false;       // To a vendor, a pause and a stop are one.
  std::optional<bool> is_open;  // Its network. Unknown while that is being changed.
  std::string guest_secret;
  StringMap access;  // The adapter's: addresses, and tokens for this machine alone.

  bool operator==(const Machine&) const = default;

  [[nodiscard]] json::Object to_json() const;
  static Machine from_json(const json::Value& value);
};

// What a machine can be made from.
struct Artifact {
  enum class Kind : std::uint8_t {
    base,      // What the configuration names at the time.
    named,     // A template or an image that the vendor knows by a name.
    captured,  // A machine's disk.
  };

  Kind kind = Kind::base;
  std::string name;
  std::string id;           // The vendor's. Empty until it has answered.
  bool is_ours = false;     // And so is removed with its record.
  std::string source_name;  // Of the machine that was captured.
  std::string source_id;

  bool operator==(const Artifact&) const = default;

  [[nodiscard]] json::Object to_json() const;
  static Artifact from_json(const json::Value& value);
};

}  // namespace berth::provider::hosted
