#include "async/stream.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "async/descriptor.hpp"
#include "async/event.hpp"
#include "base/text.hpp"

namespace berth::async {
namespace {

class SocketStream final : public Stream {
 public:
  explicit SocketStream(UniqueFd socket) : socket_(std::move(socket)) {}

  // The buffer is made only when there is something to put in it.
  Async<Result<std::string>> read(std::size_t most) override {
    for (;;) {
      CO_TRY(co_await socket_.wait_readable());
      std::string bytes;
      resize_unfilled(bytes, most);
      const ssize_t count = ::recv(socket_.get(), bytes.data(), most, MSG_DONTWAIT);
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      bytes.resize(CO_TRY(check(count, "read from a connection")));
      if (bytes.size() < most / 2) bytes.shrink_to_fit();
      co_return bytes;
    }
  }

  Async<Result<>> write(std::string bytes) override { co_return co_await socket_.write(bytes); }

  std::optional<Parcel> take_parcel(std::size_t most) override {
    return Parcel::take_from(socket_.get(), most);
  }

  Async<Result<>> finish() override {
    CO_TRY(check(::shutdown(socket_.get(), SHUT_WR), "end a connection"));
    co_return Result<>{};
  }

  void abort() override {
    const linger reset{.l_onoff = 1};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    socket_.close();
  }

  [[nodiscard]] bool has_hung_up() const {
    pollfd probe{.fd = socket_.get()};
    return ::poll(&probe, 1, 0) == 1;
  }

 private:
  Descriptor socket_;
};

class PrefixedStream final : public Stream {
 public:
  PrefixedStream(std::string prefix, SharedStream rest)
      : prefix_(std::move(prefix)), rest_(std::move(rest)) {}

  Async<Result<std::string>> read(std::size_t most) override {
    if (prefix_.empty()) co_return co_await rest_->read(most);
    co_return std::exchange(prefix_, {});
  }
  Async<Result<>> write(std::string bytes) override { return rest_->write(std::move(bytes)); }
  Async<Result<>> finish() override { return rest_->finish(); }
  std::optional<Parcel> take_parcel(std::size_t most) override {
    return prefix_.empty() ? rest_->take_parcel(most) : std::nullopt;
  }
  Async<Result<>> forward(Parcel parcel) override { return rest_->forward(std::move(parcel)); }
  void abort() override { rest_->abort(); }
  [[nodiscard]] std::size_t appetite() const override { return rest_->appetite(); }

 private:
  std::string prefix_;
  SharedStream rest_;
};

struct Joint {
  std::function<void()> on_traffic;
  int directions = 2;
  Event ended;
};

// A sink that has stopped taking bytes may have an answer on its way, so the source is drained
// until that has been delivered.
Async<> carry(SharedStream source, SharedStream sink, std::shared_ptr<Joint> joint) {
  bool is_taking = true;
  std::size_t size = small_piece;
  const auto note = [&](std::size_t taken) {
    if (joint->on_traffic) joint->on_traffic();
    size = std::clamp(4 * taken, small_piece, sink->appetite());
  };
  while (is_taking || joint->directions == 2) {
    if (auto parcel = is_taking ? source->take_parcel(size) : std::nullopt) {
      note(parcel->size());
      is_taking = (co_await sink->forward(std::move(*parcel))).has_value();
      continue;
    }
    auto piece = co_await source->read(size);
    if (!piece) {
      source->abort();
      sink->abort();
      break;
    }
    if (piece->empty()) {
      ignore(co_await sink->finish());
      break;
    }
    note(piece->size());
    if (is_taking) is_taking = (co_await sink->write(std::move(*piece))).has_value();
  }
  --joint->directions;
  joint->ended.notify();
}

// Once the socket's user has closed it, a silent peer must not keep the stream open for ever.
Async<> serve_socket(std::shared_ptr<SocketStream> socket, SharedStream stream,
                     std::function<void()> on_traffic) {
  constexpr Milliseconds patience = Seconds(30);
  const auto moved = std::make_shared<bool>(false);
  const auto joint = std::make_shared<Joint>();
  joint->on_traffic = [moved, on_traffic = std::move(on_traffic)] {
    *moved = true;
    if (on_traffic) on_traffic();
  };
  spawn(carry(socket, stream, joint));
  spawn(carry(stream, socket, joint));
  const auto is_over = [&] { return joint->directions == 0; };
  while (!co_await joint->ended.until(is_over, Clock::now() + patience)) {
    if (!std::exchange(*moved, false) && socket->has_hung_up()) stream->abort();
  }
}

}  // namespace

Async<Result<>> Stream::forward(Parcel parcel) {
  // The pipe is let go before a write that may wait for long.
  std::string bytes = CO_TRY(Parcel(std::move(parcel)).unpack());
  co_return co_await write(std::move(bytes));
}

SharedStream stream_of(UniqueFd socket) {
  return std::make_shared<SocketStream>(std::move(socket));
}

SharedStream with_prefix(std::string bytes, SharedStream stream) {
  if (bytes.empty()) return stream;
  return std::make_shared<PrefixedStream>(std::move(bytes), std::move(stream));
}

Async<> join(SharedStream left, SharedStream right, std::function<void()> on_traffic) {
  const auto joint = std::make_shared<Joint>();
  joint->on_traffic = std::move(on_traffic);
  spawn(carry(right, left, joint));
  co_await carry(std::move(left), std::move(right), joint);
  co_await joint->ended.until([&] { return joint->directions == 0; });
}

Result<UniqueFd> socket_for(SharedStream stream, std::function<void()> on_traffic) {
  std::array<int, 2> ends{};
  TRY(check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "make a socket pair"));
  spawn(serve_socket(std::make_shared<SocketStream>(UniqueFd(ends[0])), std::move(stream),
                     std::move(on_traffic)));
  return UniqueFd(ends[1]);
}

}  // namespace berth::async
