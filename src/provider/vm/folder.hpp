#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "launcher/protocol.hpp"
#include "provider/vm/qemu.hpp"

// A machine or a snapshot is a folder, as docs/storage-format.md describes. These calls block.
namespace berth::provider::vm {

// What the VM was last started as, and so what its saved memory fits.
struct Record {
  std::uint32_t version = 1;
  Hardware hardware;
  launcher::Request plan;  // Without the machine's id.
};

// Files that are there only while the machine is in this condition.
inline constexpr const char* memory_file = "memory";      // Paused.
inline constexpr const char* starting_mark = "starting";  // Its guest may not be running yet.
inline constexpr const char* held_mark = "held";          // It may be halted or frozen.

class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(std::string_view name) const;
  [[nodiscard]] bool exists() const;
  [[nodiscard]] bool has(std::string_view name) const;

  // Where a new one is put together, and an old one taken apart, so that it is whole or absent.
  [[nodiscard]] Folder draft() const { return Folder(path_ + ".part"); }
  Result<Folder> begin() const;
  Result<> finish() const;
  Result<> remove() const;

  [[nodiscard]] Result<Record> record() const;
  Result<> put(const Record& record) const;

  Result<> mark(std::string_view name) const;
  Result<> erase(std::string_view name) const;

  // Opens an empty file, in place of any of that name.
  [[nodiscard]] Result<UniqueFd> create(std::string_view name) const;

  // For files that never change.
  Result<> link(std::string_view name, const std::string& source) const;
  Result<> copy(std::string_view name, const Folder& source) const;

  // Makes the file durable, and gives it another name.
  Result<> publish(std::string_view name, std::string_view new_name) const;

  // Of a file, or with no name of the folder's list of them.
  Result<> sync(std::string_view name = ".") const;

  // Without what it shares.
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  std::string path_;
};

}  // namespace berth::provider::vm
