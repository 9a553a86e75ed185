#include "cli/local_folder.hpp"

#include <fcntl.h>

#include <future>

#include "base/text.hpp"

// The archive code blocks, so it runs on a thread, behind a pipe. Below, the future comes before
// the pipe, so that it is destroyed after: closing the pipe is what stops an unfinished thread.
namespace berth::cli {
namespace {

constexpr int pipe_size = mib;

Result<Pipe> make_wide_pipe() {
  auto pipe = TRY(make_pipe());
  ::fcntl(pipe.write.get(), F_SETPIPE_SZ, pipe_size);
  return pipe;
}

class Packer final : public Source {
 public:
  Packer(UniqueFd folder, Pipe pipe, archive::PackOptions options)
      : packed_(std::async(std::launch::async, pack, std::move(folder), std::move(pipe.write),
                           std::move(options))),
        pipe_(std::move(pipe.read)) {
    resize_unfilled(buffer_, 256 * kib);
  }

  Async<Result<std::string_view>> read() override {
    const std::size_t count = CO_TRY(read_some(pipe_.get(), buffer_));
    if (count == 0) CO_TRY(packed_.get());
    co_return std::string_view(buffer_.data(), count);
  }

 private:
  static Result<> pack(UniqueFd folder, UniqueFd output, const archive::PackOptions& options) {
    return archive::pack(folder.get(), output.get(), options);
  }

  std::future<Result<>> packed_;
  UniqueFd pipe_;
  std::string buffer_;
};

class Unpacker final : public Sink {
 public:
  Unpacker(UniqueFd folder, Pipe pipe)
      : unpacked_(std::async(std::launch::async, unpack, std::move(pipe.read), std::move(folder))),
        pipe_(std::move(pipe.write)) {}

  // The thread stops reading when it fails, or at the end of the tar, which padding may follow.
  Async<Result<>> write(std::string_view bytes) override {
    if (!pipe_ || write_all(pipe_.get(), bytes)) co_return Result<>{};
    co_return co_await finish();
  }

  Async<Result<>> finish() override {
    pipe_.reset();
    co_return unpacked_.valid() ? unpacked_.get() : Result<>{};
  }

 private:
  static Result<> unpack(UniqueFd input, UniqueFd folder) {
    return archive::unpack(input.get(), folder.get());
  }

  std::future<Result<>> unpacked_;
  UniqueFd pipe_;
};

}  // namespace

Result<std::unique_ptr<Source>> pack_folder(UniqueFd folder, archive::PackOptions options) {
  auto pipe = TRY(make_wide_pipe());
  return std::make_unique<Packer>(std::move(folder), std::move(pipe), std::move(options));
}

Result<std::unique_ptr<Sink>> unpack_into(UniqueFd folder) {
  auto pipe = TRY(make_wide_pipe());
  return std::make_unique<Unpacker>(std::move(folder), std::move(pipe));
}

}  // namespace berth::cli
