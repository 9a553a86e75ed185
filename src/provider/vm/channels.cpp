#include "provider/vm/channels.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "async/alarm.hpp"
#include "base/encoding.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "provider/answers.hpp"
#include "wire/codec.hpp"

namespace berth::provider::vm {
namespace {

constexpr Seconds monitor_patience{120};  // Stopping a VM waits for its disks.
constexpr Seconds greeting_patience{30};
constexpr Seconds transfer_patience{300};

Async<Result<>> exchange(Channel& channel, init::Order order, Seconds patience) {
  order.id = random_hex(8);
  order.time_ms = unix_time_ms();
  order.entropy = random_hex(32);
  init::Answer answer;
  CO_TRY(co_await channel.ask(
      format("\n{}\n", to_base64(wire::encode(order))), -1, patience, [&](std::string_view line) {
        answer =
            wire::decode<init::Answer>(from_base64(line).value_or("")).value_or(init::Answer{});
        return answer.id == order.id;
      }));
  if (!answer.error) co_return Result<>{};
  co_return fail(answer.error->code == Errc::conflict ? Errc::conflict : Errc::internal,
                 "in the VM: {}", printable(answer.error->message.substr(0, kib)));
}

}  // namespace

Async<Result<>> Channel::ask(std::string_view message, int fd, Seconds patience,
                             const std::function<bool(std::string_view)>& take) {
  bool is_late = false;
  const async::Alarm alarm(patience, [&] {
    is_late = true;
    ::shutdown(socket_.get(), SHUT_RDWR);
  });
  Result<> sent = fd >= 0 ? send_packet(socket_.get(), message, {&fd, 1}) : Result<>{};
  if (fd < 0) sent = co_await socket_.write(message);
  for (std::array<char, 4 * kib> buffer{}; sent && !is_late;) {
    for (std::size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
      const bool is_answer = take(std::string_view(received_).substr(0, end));
      received_.erase(0, end + 1);
      if (is_answer) co_return Result<>{};
    }
    if (received_.size() > init::max_line)
      co_return fail(Errc::protocol_error, "{} sent a line with no end", peer_);
    const auto count = co_await socket_.read_some(buffer);
    if (!count) break;
    received_.append(buffer.data(), *count);
  }
  if (is_late)
    co_return fail(Errc::timeout, "{} did not answer within {} s", peer_, patience.count());
  co_return fail(Errc::machine_lost, "QEMU has exited");
}

Async<Result<json::Object>> Monitor::send(std::string_view command, json::Object arguments,
                                          int fd) {
  const std::string id = random_hex(8);
  const json::Object request{{"execute", command}, {"arguments", std::move(arguments)}, {"id", id}};
  json::Value reply;
  CO_TRY(co_await channel_.ask(json::serialize(request) + "\n", fd, monitor_patience,
                               [&](std::string_view line) {
                                 reply = json::parse(line).value_or(json::Value());
                                 return text_at(reply, {"id"}) == id;
                               }));
  json::Object& fields = reply.get_object();
  if (fields.contains("error")) {
    co_return fail(Errc::internal, "QEMU refused {}: {}", command,
                   printable(text_at(fields["error"], {"desc"})));
  }
  co_return fields["return"].is_object() ? fields["return"].get_object() : json::Object();
}

Async<Result<json::Object>> Monitor::execute(std::string_view command, json::Object arguments,
                                             int fd) {
  if (!std::exchange(has_greeted_, true)) CO_TRY(co_await send("qmp_capabilities", {}, -1));
  co_return co_await send(command, std::move(arguments), fd);
}

Async<Result<std::string>> Monitor::await_status(std::string_view query,
                                                 std::vector<std::string_view> passing) {
  for (const auto deadline = Clock::now() + transfer_patience; Clock::now() < deadline;) {
    std::string status = text_at(CO_TRY(co_await execute(query)), {"status"});
    if (std::ranges::count(passing, status) == 0) co_return status;
    co_await async::sleep(Milliseconds(2));
  }
  co_return fail(Errc::timeout, "QEMU is taking too long to move the VM's memory");
}

Async<Result<>> give_order(UniqueFd socket, init::Order order, Seconds patience) {
  Channel channel(std::move(socket), "the VM");
  // So that the time is read only once the VM is listening, and a hung one is soon given up.
  if (order.action != init::Action::greet)
    CO_TRY(co_await exchange(channel, {}, greeting_patience));
  co_return co_await exchange(channel, std::move(order), patience);
}

}  // namespace berth::provider::vm
