#include "provider/docker/attachment.hpp"

#include <array>

#include "base/text.hpp"
#include "http/head.hpp"

namespace berth::provider::docker {
namespace {

constexpr std::size_t max_head_size = 8 * kib;
constexpr std::size_t piece_header_size = 8;  // The stream, three zeros, and a big-endian size.
constexpr std::string_view end_of_head = "\r\n\r\n";

}  // namespace

Async<Result<std::unique_ptr<Attachment>>> Attachment::make(Engine& engine,
                                                            const std::string& container) {
  const std::string target = format("/v{}/containers/{}/attach?stream=1&stdin=1&stdout=1",
                                    CO_TRY(co_await engine.greet()), container);
  auto attachment = std::make_unique<Attachment>(CO_TRY(engine.connect()));
  const Watchdog watchdog(attachment->socket().get(), usual_patience);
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
  CO_TRY(co_await socket().write(head, "\r\n"));
  std::string answer;
  std::array<char, kib> buffer{};
  while (!answer.contains(end_of_head)) {
    if (answer.size() > max_head_size) co_return fail(Errc::too_large, "its answer has no end");
    answer.append(buffer.data(), CO_TRY(co_await socket().read_some(buffer)));
  }
  take(std::string_view(answer).substr(answer.find(end_of_head) + end_of_head.size()));
  co_return answer.substr(0, answer.find('\r'));
}

void Attachment::take(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t wanted =
        piece_left_ > 0 ? piece_left_ : piece_header_size - piece_header_.size();
    const std::string_view part = bytes.substr(0, wanted);
    bytes.remove_prefix(part.size());
    if (piece_left_ > 0) {
      LineStream::take(part);
      piece_left_ -= part.size();
    } else if (piece_header_.append(part).size() == piece_header_size) {
      for (const char byte : std::exchange(piece_header_, {}).substr(4)) {
        piece_left_ = (piece_left_ << 8) | static_cast<unsigned char>(byte);
      }
    }
  }
}

}  // namespace berth::provider::docker
