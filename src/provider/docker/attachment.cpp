#include "provider/docker/attachment.hpp"

#include "base/random.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "http/head.hpp"

namespace berth::provider::docker {
namespace {

using EventKind = wire::LineReader::Event::Kind;

constexpr std::size_t read_size = 128 * kib;
constexpr std::size_t max_head_size = 8 * kib;
constexpr std::size_t piece_header_size = 8;  // The stream, three zeros, and a big-endian size.
constexpr std::string_view end_of_head = "\r\n\r\n";
constexpr Seconds opening_patience{10};

}  // namespace

Attachment::Attachment(UniqueFd socket)
    : socket_(std::move(socket)), id_(random_hex(wire::line_id_size / 2)) {
  widen_send_buffer(socket_.get());
  resize_unfilled(received_, read_size);
}

Async<Result<std::unique_ptr<Attachment>>> Attachment::make(Engine& engine,
                                                            const std::string& container) {
  const std::string target = format("/v{}/containers/{}/attach?stream=1&stdin=1&stdout=1",
                                    CO_TRY(co_await engine.greet()), container);
  auto attachment = std::make_unique<Attachment>(CO_TRY(engine.connect()));
  const Watchdog watchdog(attachment->socket_.get(), usual_patience);
  const auto status = co_await attachment->upgrade(target);
  if (!status) co_return watchdog.explain(status.error());
  if (status->starts_with("HTTP/1.1 101")) co_return attachment;
  co_return fail(Errc::unavailable, "Docker would not attach to the container: {}", quote(*status));
}

// Returns the status line. What follows the head is not HTTP, so this needs no parser.
Async<Result<std::string>> Attachment::upgrade(const std::string& target) {
  const http::Request request{
      "POST", target, {{"Host", "docker"}, {"Connection", "Upgrade"}, {"Upgrade", "tcp"}}};
  const std::string head = http::start_line(request) + http::header_lines(request.headers);
  CO_TRY(co_await socket_.write(head, "\r\n"));
  std::string answer;
  while (!answer.contains(end_of_head)) {
    if (answer.size() > max_head_size) co_return fail(Errc::too_large, "its answer has no end");
    answer.append(received_, 0, CO_TRY(co_await socket_.read_some(received_)));
  }
  take_output(std::string_view(answer).substr(answer.find(end_of_head) + end_of_head.size()));
  co_return answer.substr(0, answer.find('\r'));
}

Async<Result<>> Attachment::open() {
  const Watchdog watchdog(socket_.get(), opening_patience);
  const std::string opening = wire::line_padding() + wire::line_opening(id_);
  if (co_await socket_.write(opening) && co_await next_event()) co_return Result<>{};
  co_return fail(Errc::unavailable, "the container's guest did not answer");
}

Async<Result<std::size_t>> Attachment::read_some(std::span<char> buffer) {
  if (unread_.empty()) {
    const auto event = CO_TRY(co_await next_event());
    if (event.kind != EventKind::data) co_return fail(Errc::disconnected, "the guest hung up");
    unread_ = event.bytes;
  }
  const std::size_t count = unread_.copy(buffer.data(), buffer.size());
  unread_.remove_prefix(count);
  co_return count;
}

Async<Result<>> Attachment::write(std::string_view first, std::string_view second) {
  sending_.clear();
  wire::append_line_packets(sending_, id_, first);
  wire::append_line_packets(sending_, id_, second);
  return socket_.write(sending_);
}

Async<Result<wire::LineReader::Event>> Attachment::next_event() {
  for (;;) {
    if (const auto event = reader_.next()) co_return *event;
    take_output({received_.data(), CO_TRY(co_await socket_.read_some(received_))});
  }
}

void Attachment::take_output(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t wanted =
        piece_left_ > 0 ? piece_left_ : piece_header_size - piece_header_.size();
    const std::string_view part = bytes.substr(0, wanted);
    bytes.remove_prefix(part.size());
    if (piece_left_ > 0) {
      reader_.add(part);
      piece_left_ -= part.size();
    } else if (piece_header_.append(part).size() == piece_header_size) {
      for (const char byte : std::exchange(piece_header_, {}).substr(4)) {
        piece_left_ = (piece_left_ << 8) | static_cast<unsigned char>(byte);
      }
    }
  }
}

}  // namespace berth::provider::docker
