#include "store/store.hpp"

namespace berth::store {
namespace {

constexpr std::int64_t kept_for_ms = 30LL * 24 * 60 * 60 * 1000;

}  // namespace

Result<std::optional<std::string>> Store::claim_command_key(const SandboxKey& sandbox,
                                                            const std::string& key,
                                                            const std::string& fingerprint,
                                                            std::int64_t now_ms) {
  std::optional<std::string> earlier;
  TRY(database_.transaction([&]() -> Result<> {
    TRY(database_.run(
        "SELECT fingerprint FROM command_keys WHERE owner = ? AND sandbox = ? AND key = ?",
        {sandbox.owner, sandbox.name, key}, [&](Row& row) { earlier = row.text(); }));
    if (earlier) return {};
    TRY(database_.run("DELETE FROM command_keys WHERE created_ms < ?", {now_ms - kept_for_ms}));
    return database_.run(R"(
      INSERT INTO command_keys SELECT owner, name, ?, ?, ?
      FROM sandboxes WHERE owner = ? AND name = ? AND id = ?)",
                         {key, fingerprint, now_ms, sandbox.owner, sandbox.name, sandbox.id});
  }));
  return earlier;
}

Result<> Store::erase_command_key(const SandboxKey& sandbox, const std::string& key) {
  return database_.run("DELETE FROM command_keys WHERE owner = ? AND sandbox = ? AND key = ?",
                       {sandbox.owner, sandbox.name, key});
}

}  // namespace berth::store
