#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "wire/messages.hpp"

// What file jobs find out about files, and how they open them.
namespace berth::guest {

wire::FileInfo info_of(std::string name, const struct stat& status);
Result<wire::FileInfo> describe(int dir, const std::string& path, bool follow);

// The extended attributes whose names have that prefix, without it.
std::vector<wire::Attribute> attributes_of(const std::string& path, std::string_view prefix);

// Describes files as fully as the job asks.
class Describer {
 public:
  explicit Describer(const wire::StartFileJob& job) : job_(job) {}

  Result<wire::FileInfo> describe(const std::string& path, bool follow);

 private:
  const std::string& name_in(const char* file, id_t id);

  const wire::StartFileJob& job_;
  std::map<std::pair<std::string_view, id_t>, std::string> names_;
};

struct ReadableFile {
  UniqueFd file;
  struct stat status{};
  bool size_is_real = false;  // Not so in /proc and the like.
};

// Refuses all but a regular file.
Result<ReadableFile> open_to_read(const std::string& path);

// All of a file, of any size.
class FileContent {
 public:
  FileContent() = default;
  FileContent(const FileContent&) = delete;
  FileContent& operator=(const FileContent&) = delete;
  ~FileContent();

  // Call it once. The result lasts as long as this object.
  Result<std::string_view> load(const std::string& path);

 private:
  std::string copy_;
  void* mapping_ = nullptr;
  std::size_t mapped_size_ = 0;
};

}  // namespace berth::guest
