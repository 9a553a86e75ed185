#include "async/descriptor.hpp"

#include <array>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace berth::async {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

Failure lost(const error_code& error) {
  return fail(Errc::disconnected, "the connection was lost ({})", error.message());
}

}  // namespace

struct Descriptor::State {
  asio::posix::stream_descriptor stream;
};

Descriptor::Descriptor(UniqueFd fd) : state_(new State{{loop(), fd.release()}}) {}

Descriptor::~Descriptor() = default;

int Descriptor::get() const {
  return state_->stream.native_handle();
}

Async<Result<std::size_t>> Descriptor::read_some(std::span<char> buffer) {
  error_code error;
  const std::size_t count = co_await state_->stream.async_read_some(
      asio::buffer(buffer.data(), buffer.size()), asio::redirect_error(asio::use_awaitable, error));
  if (error) co_return lost(error);
  co_return count;
}

Async<Result<>> Descriptor::write(std::string_view first, std::string_view second,
                                  std::function<void()> on_progress) {
  // Not asio::async_write, which sends at most 64 KiB with each system call.
  std::array<asio::const_buffer, 2> buffers{asio::buffer(first), asio::buffer(second)};
  while (buffers[0].size() + buffers[1].size() > 0) {
    error_code error;
    const std::size_t count = co_await state_->stream.async_write_some(
        buffers, asio::redirect_error(asio::use_awaitable, error));
    if (error) co_return lost(error);
    buffers[1] += count - std::min(count, buffers[0].size());
    buffers[0] += count;
    if (on_progress) on_progress();
  }
  co_return Result<>{};
}

Async<Result<>> Descriptor::wait_readable() {
  error_code error;
  co_await state_->stream.async_wait(asio::posix::descriptor_base::wait_read,
                                     asio::redirect_error(asio::use_awaitable, error));
  if (error) co_return lost(error);
  co_return Result<>{};
}

Async<Result<>> Descriptor::wait_writable() {
  error_code error;
  co_await state_->stream.async_wait(asio::posix::descriptor_base::wait_write,
                                     asio::redirect_error(asio::use_awaitable, error));
  if (error) co_return lost(error);
  co_return Result<>{};
}

void Descriptor::when_readable(std::function<void(bool)> handler) {
  state_->stream.async_wait(
      asio::posix::descriptor_base::wait_read,
      [handler = std::move(handler)](const error_code& error) { handler(!error); });
}

void Descriptor::cancel() {
  error_code ignored;
  state_->stream.cancel(ignored);
}

UniqueFd Descriptor::release() {
  return UniqueFd(state_->stream.release());
}

void Descriptor::close() {
  error_code ignored;
  state_->stream.close(ignored);
}

}  // namespace berth::async
