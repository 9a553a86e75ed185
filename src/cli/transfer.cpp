#include "cli/transfer.hpp"

#include "cli/progress.hpp"

namespace berth::cli {
namespace {

class Download final : public Source {
 public:
  explicit Download(std::unique_ptr<http::Client> client) : client_(std::move(client)) {}

  Async<Result<std::string_view>> read() override {
    auto piece = co_await client_->read_some();
    if (!piece) {
      co_return fail(piece.error().code, "the download was cut short: {}", piece.error().message);
    }
    piece_ = std::move(*piece);
    co_return piece_;
  }

 private:
  std::unique_ptr<http::Client> client_;
  std::string piece_;
};

// A write fails when the broker has stopped reading, and then its reply says why.
class Upload final : public Sink {
 public:
  explicit Upload(std::unique_ptr<http::Client> client) : client_(std::move(client)) {}

  Async<Result<>> write(std::string_view bytes) override {
    if (accepted_ || co_await client_->write(bytes)) co_return Result<>{};
    co_return co_await await_verdict();
  }

  Async<Result<>> finish() override {
    if (accepted_) co_return Result<>{};
    ignore(co_await client_->finish());
    co_return co_await await_verdict();
  }

  [[nodiscard]] json::Object reply() const override { return reply_; }

 private:
  Async<Result<>> await_verdict() {
    reply_ = CO_TRY(co_await receive_reply(*client_));
    accepted_ = true;  // Perhaps early: a tar may end before its padding does.
    co_return Result<>{};
  }

  std::unique_ptr<http::Client> client_;
  bool accepted_ = false;
  json::Object reply_;
};

}  // namespace

Async<Result<std::unique_ptr<Source>>> download(Broker& broker, std::string route) {
  auto client = CO_TRY(co_await broker.begin_download(route));
  co_return std::make_unique<Download>(std::move(client));
}

Async<Result<std::unique_ptr<Sink>>> upload(Broker& broker, std::string route,
                                            std::string_view content_type,
                                            http::BodyLength length) {
  auto client = CO_TRY(co_await broker.begin_upload(route, content_type, length));
  co_return std::make_unique<Upload>(std::move(client));
}

Async<Result<>> transfer(Source& source, Sink& sink, http::BodyLength expected_size) {
  Progress progress(source.length() ? source.length() : expected_size, !sink.is_terminal());
  for (;;) {
    const std::string_view piece = CO_TRY(co_await source.read());
    if (piece.empty()) co_return co_await sink.finish();
    CO_TRY(co_await sink.write(piece));
    progress.advance(piece.size());
  }
}

}  // namespace berth::cli
