#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <random>
#include <string>

#include "base/text.hpp"
#include "support/results.hpp"
#include "tree/browse.hpp"

// Trees and streams in memory.
namespace berth::test {

inline constexpr tree::Totals roomy{.entries = 1'000'000, .bytes = gib};

class MemoryObjects final : public tree::Objects {
 public:
  Result<std::string> get(const tree::Digest& digest) override {
    TRY(size_of(digest));
    ++reads;
    return objects_.at(digest.bytes);
  }

  Result<std::uint64_t> size_of(const tree::Digest& digest) override {
    const auto found = objects_.find(digest.bytes);
    if (found == objects_.end()) return fail(Errc::damaged, "there is no object {}", digest.hex());
    return found->second.size();
  }

  Result<tree::Digest> put(tree::Role /*role*/, std::string_view bytes) override {
    const tree::Digest digest = tree::digest_of(bytes);
    objects_.try_emplace(digest.bytes, bytes);
    return digest;
  }

  std::size_t reads = 0;

 private:
  std::map<decltype(tree::Digest::bytes), std::string> objects_;
};

inline tree::Source source_from(std::string bytes, std::size_t piece_size = 100'000) {
  return [bytes = std::move(bytes), piece_size, given = 0UZ]() mutable -> Result<std::string> {
    std::string piece = bytes.substr(given, piece_size);
    given += piece.size();
    return piece;
  };
}

inline tree::Sink sink_into(std::string& bytes) {
  return [&bytes](std::string_view piece) -> Result<> {
    bytes += piece;
    return {};
  };
}

using Records = std::vector<std::pair<tree::RecordType, std::string>>;

inline std::string stream_of(const Records& records) {
  std::string bytes;
  tree::RecordWriter writer(sink_into(bytes));
  for (const auto& [type, payload] : records) must(writer.write(type, payload));
  must(writer.flush());
  return bytes;
}

// The standard fixes what the generator gives, but not what its distributions do.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : generator_(seed) {}

  std::size_t below(std::size_t limit) { return generator_() % limit; }

  template <typename Choices>
  auto pick(const Choices& choices) {
    return choices[below(std::size(choices))];
  }

  std::string bytes(std::size_t count) {
    std::string made(count, '\0');
    for (std::size_t index = 0; index < count; index += 4) {
      const auto word = static_cast<std::uint32_t>(generator_());
      std::memcpy(&made[index], &word, std::min(sizeof word, count - index));
    }
    return made;
  }

 private:
  std::mt19937 generator_;
};

// Texts by path.
using Files = std::map<std::string, std::string>;

inline tree::Entry file_entry(tree::Objects& objects, std::string name, const std::string& text) {
  return {.name = std::move(name),
          .mode = 0644,
          .content = must(tree::write_content(objects, source_from(text)))};
}

inline tree::Entry folder_entry(std::string name, const tree::Tree& inside) {
  return {.name = std::move(name), .kind = tree::Kind::folder, .mode = 0755, .tree = inside};
}

inline tree::Tree build_tree(tree::Objects& objects, const Files& files) {
  tree::Folder folder;
  std::map<std::string, Files> inner;
  for (const auto& [path, text] : files) {
    const std::size_t slash = path.find('/');
    if (slash == std::string::npos) {
      folder.push_back(file_entry(objects, path, text));
    } else {
      inner[path.substr(0, slash)][path.substr(slash + 1)] = text;
    }
  }
  for (const auto& [name, inside] : inner) {
    const auto place = std::ranges::lower_bound(folder, name, {}, &tree::Entry::name);
    folder.insert(place, folder_entry(name, build_tree(objects, inside)));
  }
  return must(tree::write_folder(objects, folder));
}

inline Files files_in(tree::Objects& objects, const tree::Tree& root, const std::string& at = "") {
  Files files;
  for (const tree::Entry& entry : must(tree::read_folder(objects, root.digest))) {
    const std::string path = tree::child_path(at, entry.name);
    if (entry.is_folder()) files.merge(files_in(objects, entry.tree, path));
    if (entry.kind != tree::Kind::file) continue;
    must(tree::read_content(objects, entry.content, sink_into(files[path])));
  }
  return files;
}

}  // namespace berth::test
