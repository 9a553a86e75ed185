#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "async/async.hpp"

// The two wrappings that uploads come in.
namespace berth::api::e2b {

// Gives the next piece; empty at the end.
using Source = std::function<Async<Result<std::string>>()>;

// multipart/form-data, a part at a time, holding little of it.
class Multipart {
 public:
  struct Part {
    std::string name;
    std::string filename;
  };

  static Result<Multipart> open(std::string_view content_type, Source body);

  // Skips what is left of the part before. Nothing after the last.
  Async<Result<std::optional<Part>>> next_part();
  Async<Result<std::string>> read_some();

 private:
  Multipart(std::string delimiter, Source body)
      : delimiter_(std::move(delimiter)), body_(std::move(body)) {}

  Async<Result<>> read_more();

  std::string delimiter_;
  Source body_;
  std::string buffer_ = "\r\n";  // The first delimiter has no line end before it.
};

class Gunzip {
 public:
  Gunzip();
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;
  ~Gunzip();

  // Only when it is hungry. An empty piece is the end.
  void feed(std::string piece);
  [[nodiscard]] bool is_hungry() const;

  // Half a MiB at most. Empty if it is hungry, or else at the end.
  Result<std::string> take();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::api::e2b
