#include "fuzz.hpp"
#include "tree/bytes.hpp"
#include "workspace/pack.hpp"

namespace berth::fuzz {
namespace {

using namespace workspace;

class OneBlob final : public BlobStore {
 public:
  explicit OneBlob(std::string_view bytes) : bytes_(bytes) {}

  Result<std::string> read(const std::string& /*key*/, std::uint64_t offset,
                           std::size_t size) override {
    return std::string(bytes_.substr(std::min(offset, bytes_.size()), size));
  }
  [[nodiscard]] std::string describe(const std::string& key) const override { return key; }

  Result<> put(const std::string& /*key*/, std::string_view /*bytes*/) override { std::abort(); }
  Result<std::vector<BlobInfo>> list(const std::string& /*folder*/) override { std::abort(); }
  Result<std::vector<BlobInfo>> list_all() override { std::abort(); }
  Result<> remove(const std::string& /*key*/) override { std::abort(); }

 private:
  std::string_view bytes_;
};

// With the checksum that its table should have, since no mutation would find that.
std::string sealed(std::string_view pack) {
  constexpr std::size_t trailer_size = sizeof(std::uint32_t) + sizeof(Digest);
  if (pack.size() < trailer_size) return std::string(pack);
  const std::size_t end = pack.size() - trailer_size;
  const std::size_t size = tree::ByteReader(pack.substr(end)).read<std::uint32_t>();
  std::string bytes(pack.substr(0, pack.size() - sizeof(Digest)));
  tree::append(bytes, tree::digest_of(pack.substr(end - std::min(size, end), size)));
  return bytes;
}

void read(std::string_view pack) {
  OneBlob blobs(pack);
  const auto table = read_table(blobs, "pack", pack.size());
  require(table || !is_intact(pack));
  if (!table) return;
  for (const auto& [digest, slot] : table->objects)
    require(std::uint64_t{slot.offset} + slot.size <= table->blocks.at(slot.block).size);
  for (Block block : table->blocks) {
    block.checksum = tree::digest_of(pack.substr(block.offset, block.stored_size));
    const auto bytes = read_block(blobs, "pack", pack.size(), block);
    require(bytes ? bytes->size() == block.size : bytes.error().code == Errc::damaged);
  }
}

}  // namespace

std::vector<std::string> seeds() {
  PackBuilder builder;
  for (const std::string& object : {std::string("one"), std::string(300, '2')})
    builder.add(tree::Role::chunk, tree::digest_of(object), object);
  builder.add(tree::Role::structure, tree::digest_of("three"), "three");
  return {builder.finish().bytes};
}

void feed(std::string_view input) {
  read(input);
  read(sealed(input));
}

}  // namespace berth::fuzz
