#include "provider/guest_socket.hpp"

#include <unistd.h>

#include "async/descriptor.hpp"
#include "base/files.hpp"
#include "base/unix_socket.hpp"

namespace berth::provider {
namespace {

class SocketStream final : public ByteStream {
 public:
  explicit SocketStream(UniqueFd socket) : socket_(std::move(socket)) {}

  Async<Result<std::size_t>> read_some(std::span<char> buffer) override {
    return socket_.read_some(buffer);
  }
  Async<Result<>> write(std::string_view first, std::string_view second) override {
    return socket_.write(first, second);
  }
  Async<Result<>> forward(std::string_view first, async::Parcel second) override {
    CO_TRY(co_await socket_.write(first));
    co_return co_await second.deliver(socket_);
  }
  void close() override { socket_.close(); }

 private:
  async::Descriptor socket_;
};

}  // namespace

std::unique_ptr<ByteStream> stream_over(UniqueFd socket) {
  widen_send_buffer(socket.get());
  return std::make_unique<SocketStream>(std::move(socket));
}

std::string GuestSockets::path(const std::string& id) const {
  return format("{}/{}.sock", folder_, id);
}

Result<UniqueFd> GuestSockets::listen(const std::string& id) const {
  TRY(make_directory(AT_FDCWD, folder_, 0700));
  return listen_unix(path(id));
}

Result<UniqueFd> GuestSockets::open(const std::string& id) const {
  auto socket = connect_unix(path(id));
  if (socket) return socket;
  const Errc code = socket.error().code;
  if (code != Errc::disconnected && code != Errc::file_not_found) return Failure(socket.error());
  return fail(Errc::machine_lost, "its processes were killed");
}

Result<std::unique_ptr<ByteStream>> GuestSockets::connect(const std::string& id) const {
  return stream_over(TRY(open(id)));
}

void GuestSockets::remove(const std::string& id) const {
  ::unlink(path(id).c_str());
}

}  // namespace berth::provider
