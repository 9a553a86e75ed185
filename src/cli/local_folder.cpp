#include "cli/local_folder.hpp"

#include <future>

#include "base/text.hpp"
#include "tree/apply.hpp"
#include "tree/scan.hpp"

// The archive and tree code blocks, so it runs on a thread, behind a pipe. Below, the future comes
// before the pipe, so that it is destroyed after: closing the pipe is what stops an unfinished
// thread.
namespace berth::cli {
namespace {

Result<Pipe> make_wide_pipe() {
  auto pipe = TRY(make_pipe());
  widen_pipe(pipe.write.get());
  return pipe;
}

// Moves data between a folder and a pipe.
using Work = std::function<Result<>(int folder, int pipe)>;

// The pipe closes when the work ends.
std::future<Result<>> start(Work work, UniqueFd folder, UniqueFd pipe) {
  const auto run = [work = std::move(work)](UniqueFd own_folder, UniqueFd own_pipe) {
    return work(own_folder.get(), own_pipe.get());
  };
  return std::async(std::launch::async, run, std::move(folder), std::move(pipe));
}

class Packer final : public Source {
 public:
  Packer(UniqueFd folder, Pipe pipe, Work work)
      : packed_(start(std::move(work), std::move(folder), std::move(pipe.write))),
        pipe_(std::move(pipe.read)) {
    resize_unfilled(buffer_, 256 * kib);
  }

  Async<Result<std::string_view>> read() override {
    const std::size_t count = CO_TRY(read_some(pipe_.get(), buffer_));
    if (count == 0) CO_TRY(packed_.get());
    co_return std::string_view(buffer_.data(), count);
  }

 private:
  std::future<Result<>> packed_;
  UniqueFd pipe_;
  std::string buffer_;
};

class Unpacker final : public Sink {
 public:
  Unpacker(UniqueFd folder, Pipe pipe, Work work)
      : unpacked_(start(std::move(work), std::move(folder), std::move(pipe.read))),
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
  std::future<Result<>> unpacked_;
  UniqueFd pipe_;
};

}  // namespace

Result<std::unique_ptr<Source>> pack_folder(UniqueFd folder, archive::PackOptions options) {
  const auto pack = [options = std::move(options)](int dir, int output) {
    return archive::pack(dir, output, options);
  };
  return std::make_unique<Packer>(std::move(folder), TRY(make_wide_pipe()), pack);
}

Result<std::unique_ptr<Source>> pack_context(const image::ContextFolder& context) {
  const auto pack = [&context](int /*folder*/, int output) { return context.pack(output); };
  return std::make_unique<Packer>(UniqueFd(), TRY(make_wide_pipe()), pack);
}

Result<std::unique_ptr<Sink>> unpack_into(UniqueFd folder) {
  const auto unpack = [](int dir, int input) { return archive::unpack(input, dir); };
  return std::make_unique<Unpacker>(std::move(folder), TRY(make_wide_pipe()), unpack);
}

Result<std::unique_ptr<Source>> scan_folder(UniqueFd folder) {
  const auto scan = [](int dir, int output) -> Result<> {
    TRY(tree::scan(dir, tree::sink_of(output)));
    return {};
  };
  return std::make_unique<Packer>(std::move(folder), TRY(make_wide_pipe()), scan);
}

Result<std::unique_ptr<Sink>> restore_into(UniqueFd folder) {
  const auto restore = [](int dir, int input) -> Result<> {
    TRY(tree::apply(dir, tree::source_of(input), {.with_setuid = false}));
    return {};
  };
  return std::make_unique<Unpacker>(std::move(folder), TRY(make_wide_pipe()), restore);
}

}  // namespace berth::cli
