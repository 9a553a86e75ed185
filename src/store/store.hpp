#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/spec.hpp"
#include "store/catalog.hpp"
#include "store/sqlite.hpp"

namespace berth::store {

// What a restarted broker needs to know. Whether a machine is running, it asks the provider.
enum class Phase : std::uint8_t { fresh, used, removing };

struct SandboxRecord {
  std::string owner;
  std::string name;
  std::string id;
  Phase phase = Phase::fresh;
  bool ephemeral = false;  // It lasts only as long as the connection that made it.
  std::int64_t created_ms = 0;
  std::string guest_secret;
  std::string idempotency_key;
  std::string request_fingerprint;
  std::vector<std::string> notes;
  SandboxSpec spec;
};

struct ImageRecord {
  std::string id;
  std::string owner;
  std::string name;
  std::string provider;
  std::vector<std::string> env;
  std::string working_directory;
  std::string user;
  std::int64_t layers = 0;
  std::int64_t size_bytes = 0;
  std::int64_t created_ms = 0;
};

// The broker's database. Every call blocks until its change is on disk.
class Store {
 public:
  static Result<Store> open(const std::string& path);

  Result<std::vector<SandboxRecord>> sandboxes();
  Result<> insert(const SandboxRecord& sandbox);
  Result<> set_phase(const SandboxRecord& sandbox, Phase phase);
  Result<> make_lasting(const SandboxRecord& sandbox);
  Result<> erase(const SandboxRecord& sandbox);

  Result<std::vector<ImageRecord>> images();
  Result<> put(const ImageRecord& image);  // Replaces one of the same owner and name.
  Result<> erase(const ImageRecord& image);

  // Valid for as long as the store stays where it is.
  Catalog catalog() { return Catalog(database_); }

 private:
  explicit Store(Database database) : database_(std::move(database)) {}

  Database database_;
};

}  // namespace berth::store
