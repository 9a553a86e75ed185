#include "provider/line_stream.hpp"

#include <sys/socket.h>

#include "async/alarm.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace berth::provider {
namespace {

using EventKind = wire::LineReader::Event::Kind;

constexpr std::size_t read_size = 128 * kib;

}  // namespace

LineStream::LineStream(UniqueFd socket)
    : socket_(std::move(socket)), id_(random_hex(wire::line_id_size / 2)) {
  widen_send_buffer(socket_.get());
  resize_unfilled(received_, read_size);
}

Async<Result<>> LineStream::open(Seconds patience) {
  const async::Alarm alarm(patience, [this] { ::shutdown(socket_.get(), SHUT_RDWR); });
  const std::string opening = wire::line_padding() + wire::line_opening(id_);
  if (co_await socket_.write(opening) && co_await next_event()) co_return Result<>{};
  co_return fail(Errc::unavailable, "the machine's guest did not answer");
}

Async<Result<std::size_t>> LineStream::read_some(std::span<char> buffer) {
  if (unread_.empty()) {
    const auto event = CO_TRY(co_await next_event());
    if (event.kind != EventKind::data) co_return fail(Errc::disconnected, "the guest hung up");
    unread_ = event.bytes;
  }
  const std::size_t count = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(count);
  co_return count;
}

Async<Result<>> LineStream::write(std::string_view first, std::string_view second) {
  sending_.clear();
  wire::append_line_packets(sending_, id_, first);
  wire::append_line_packets(sending_, id_, second);
  return socket_.write(sending_);
}

Async<Result<wire::LineReader::Event>> LineStream::next_event() {
  for (;;) {
    if (const auto event = reader_.next()) co_return *event;
    take({received_.data(), CO_TRY(co_await socket_.read_some(received_))});
  }
}

}  // namespace berth::provider
