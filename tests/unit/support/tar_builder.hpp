#pragma once

#include <sys/types.h>

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "base/format.hpp"

// Writes tar streams without libarchive, including those that no careful tool would write.
namespace berth::test {

inline constexpr std::size_t tar_block = 512;

struct TarEntry {
  std::string name;
  std::string content;
  char type = '0';
  std::string target;
  mode_t mode = 0644;
  std::uint32_t owner = 0;  // Both the user and the group.
  std::int64_t time = 1'000'000'000;
};

inline TarEntry tar_file(std::string name, std::string content = "", mode_t mode = 0644) {
  return {.name = std::move(name), .content = std::move(content), .mode = mode};
}

inline TarEntry tar_folder(std::string name, mode_t mode = 0755) {
  return {.name = std::move(name), .type = '5', .mode = mode};
}

inline TarEntry tar_symlink(std::string name, std::string target) {
  return {.name = std::move(name), .type = '2', .target = std::move(target)};
}

inline TarEntry tar_hard_link(std::string name, std::string target) {
  return {.name = std::move(name), .type = '1', .target = std::move(target)};
}

// A pax header that sets one field of the next entry.
inline TarEntry tar_pax(const std::string& key, const std::string& value) {
  const std::string record = berth::format(" {}={}\n", key, value);
  std::size_t length = record.size();  // It counts its own digits.
  while (length != record.size() + std::to_string(length).size()) ++length;
  return {.name = "PaxHeader", .content = std::to_string(length) + record, .type = 'x'};
}

inline std::string tar_header(const TarEntry& entry) {
  std::string header(tar_block, '\0');
  const auto put = [&](std::size_t at, const std::string& text) {
    header.replace(at, text.size(), text);
  };
  put(0, entry.name.substr(0, 100));
  put(100, berth::format("{:07o} {:07o} {:07o} ", entry.mode, entry.owner, entry.owner));
  put(124, berth::format("{:011o} {:011o} ", entry.content.size(), entry.time));
  put(148, std::string(8, ' ') + entry.type + entry.target.substr(0, 100));
  put(257, "ustar");
  put(263, "00");
  const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
  put(148, berth::format("{:06o}", std::accumulate(header.begin(), header.end(), 0U, add)) + '\0');
  return header;
}

inline std::string tar_without_end(const std::vector<TarEntry>& entries) {
  std::string tar;
  for (const auto& entry : entries) {
    if (entry.name.size() > 100) tar += tar_without_end({tar_pax("path", entry.name)});
    if (entry.target.size() > 100) tar += tar_without_end({tar_pax("linkpath", entry.target)});
    tar += tar_header(entry) + entry.content;
    tar.append((tar_block - (tar.size() % tar_block)) % tar_block, '\0');
  }
  return tar;
}

inline std::string tar_of(const std::vector<TarEntry>& entries) {
  return tar_without_end(entries) + std::string(2 * tar_block, '\0');
}

}  // namespace berth::test
