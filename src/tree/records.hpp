#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"

// A tree in transit is a stream of records; docs/storage-format.md says what each holds.
namespace berth::tree {

// Both block. A source gives nothing at its end.
using Source = std::function<Result<std::string>()>;
using Sink = std::function<Result<>(std::string_view)>;

Source source_of(int fd);
Sink sink_of(int fd);

enum class RecordType : std::uint8_t {
  // In both directions.
  begin = 1,
  end,
  chunk,
  structure,
  // From a scan.
  skipped,
  alive,
  // To be applied to a folder.
  enter,
  leave,
  expect,
  put,
  adjust,
  remove,
  failure,
  // From a scan too.
  note,
};

struct Record {
  RecordType type;
  std::string_view payload;  // Valid until the next is read.
};

class RecordWriter {
 public:
  explicit RecordWriter(Sink sink);

  Result<> write(RecordType type, std::string_view payload = {});
  Result<> flush();

 private:
  Sink sink_;
  std::string buffer_;
};

class RecordReader {
 public:
  explicit RecordReader(Source source) : source_(std::move(source)) {}

  // The record after `begin`, and so on. The source must not end first.
  Result<Record> next();
  // The payload of the next record, which must be of this type.
  Result<std::string_view> next(RecordType type);
  // Waits for the end of the source, which must come now.
  Result<> finish();

 private:
  Result<std::string_view> take(std::size_t count);

  Source source_;
  std::string piece_;
  std::size_t used_ = 0;
  std::string joined_;  // What lay across several pieces.
  bool has_begun_ = false;
};

Failure malformed_stream();

// Ends a stream that has begun, and tells its reader why.
std::string failure_record(const Error& error);

}  // namespace berth::tree
