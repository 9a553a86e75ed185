// All of a tree that a sandbox can choose.
#include "fuzz.hpp"
#include "support/golden.hpp"
#include "tree/audit.hpp"
#include "tree/ignore.hpp"
#include "tree/receive.hpp"
#include "tree/stat_cache.hpp"

namespace berth::fuzz {
namespace {

using namespace tree;

class MemoryObjects final : public Objects {
 public:
  Result<std::string> get(const Digest& digest) override {
    const auto found = objects_.find(digest);
    if (found == objects_.end()) return fail(Errc::damaged, "an object is missing");
    return found->second;
  }
  Result<std::uint64_t> size_of(const Digest& digest) override { return TRY(get(digest)).size(); }
  Result<Digest> put(Role /*role*/, std::string_view bytes) override {
    return objects_.emplace(digest_of(bytes), bytes).first->first;
  }

 private:
  boost::unordered_flat_map<Digest, std::string> objects_;
};

constexpr Totals quota{1000, gib};

void read_folder(std::string_view input) {
  const auto folder = decode_folder(input);
  if (!folder) return;
  require(encode(*folder) == input);
  for (const Entry& entry : *folder) require(is_name(entry.name));
  MemoryObjects objects;
  ignore(
      audit(objects, {objects.put(Role::structure, input).value(), totals_of(*folder)}, {}, quota));
}

void read_scan(std::string_view input) {
  MemoryObjects objects;
  const auto source = [&]() -> Result<std::string> {
    std::string piece(input.substr(0, 100));
    input.remove_prefix(piece.size());
    return piece;
  };
  if (const auto scan = receive(source, objects, quota))
    ignore(audit(objects, scan->tree, {}, quota));
}

}  // namespace

std::vector<std::string> seeds() {
  return {test::golden_bytes("folder.hex"), test::golden_bytes("scan.hex"),
          test::golden_bytes("extents.hex"), test::golden_bytes("stat_cache.hex"),
          "*.o\n!/keep/**/[a-c[:digit:]]?\\ \nbuild/\n"};
}

void feed(std::string_view input) {
  read_folder(input);
  read_scan(input);
  ignore(decode_extents(input, {.size = mib, .data_size = mib, .is_split = true}));
  if (const auto cache = StatCache::decode(input)) ignore(cache->content_objects());
  const std::vector<std::string> path{"keep", std::string(60, 'a'), "b1 "};
  ignore(IgnoreRules(input).judge(path, false));
}

}  // namespace berth::fuzz
