#include "broker/guest_client.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_unanswered = 8192;
constexpr std::size_t max_unanswered_bytes = 256 * mib;
constexpr int max_failed_connections = 12;  // With the pauses between them, about 20 seconds.

}  // namespace

Error tame(const Error& error) {
  const bool is_brokers = error.code == Errc::unauthorized || error.code == Errc::machine_lost ||
                          error.code == Errc::sandbox_not_found || error.code == Errc::disconnected;
  return {is_brokers ? Errc::internal : error.code, printable(error.message.substr(0, 2 * kib))};
}

Async<Result<wire::Frame>> PendingRequest::reply(Clock::time_point deadline) {
  if (!co_await settled_.until([this] { return reply_.has_value(); }, deadline)) {
    const bool is_cut_off = obstacle_ && !obstacle_->empty();
    co_return fail(Errc::unavailable, "the sandbox did not answer in time; {}",
                   is_cut_off ? *obstacle_ : "it may be overloaded");
  }
  if (!*reply_) co_return Failure(reply_->error());
  co_return std::move(**reply_);
}

void PendingRequest::settle(Result<wire::Frame> reply) {
  if (!reply_) reply_ = std::move(reply);
  settled_.notify();
}

Async<Result<>> PendingRequest::write_data(provider::ByteStream& stream, std::string_view heads) {
  if (!parcel_) return stream.write(heads, data_);
  is_repeatable_ = false;
  async::Parcel parcel = std::move(*parcel_);
  parcel_.reset();
  return stream.forward(heads, std::move(parcel));
}

GuestClient::GuestClient(Setup setup) : setup_(std::move(setup)), session_(random_hex(8)) {}

std::shared_ptr<GuestClient> GuestClient::open(Setup setup) {
  auto client = std::make_shared<GuestClient>(std::move(setup));
  async::spawn(stay_connected(client));
  return client;
}

std::shared_ptr<GuestClient> GuestClient::open(provider::Provider& provider,
                                               const std::string& machine, std::string secret,
                                               bool is_distant) {
  return open(
      {[&provider, machine] { return provider.connect(machine); }, std::move(secret), is_distant});
}

Result<> GuestClient::check_room() const {
  if (unanswered_.size() < max_unanswered && unanswered_bytes_ < max_unanswered_bytes) return {};
  return fail(Errc::busy,
              "the sandbox has its limit of {} calls or {} MiB of unread input under way; wait, or "
              "kill the commands that are not reading",
              max_unanswered, max_unanswered_bytes / mib);
}

Async<Result<>> GuestClient::await_welcome() {
  const auto deadline = Clock::now() + guest_patience;
  if (!co_await changed_.until([this] { return welcomed_ || closed_; }, deadline)) {
    co_return fail(Errc::unavailable, "the sandbox's guest did not answer after it was started{}{}",
                   obstacle_->empty() ? "" : ": ", *obstacle_);
  }
  co_return closed_ ? Failure(*closed_) : Result<>{};
}

Call GuestClient::refused(const Error& error) {
  auto call = std::make_shared<PendingRequest>();
  call->settle(Failure(error));
  return call;
}

Call GuestClient::enqueue(wire::Type type, const std::string& message, std::size_t data_size) {
  if (closed_) return refused(*closed_);
  if (message.size() > wire::max_request_message) {
    return refused(
        {Errc::too_large,
         format("the command and its variables are longer than {} MiB; put them in a file",
                wire::max_request_message / mib)});
  }
  auto call = std::make_shared<PendingRequest>();
  call->obstacle_ = obstacle_;
  call->head_ = wire::frame_head(type, ++last_request_, message, data_size);
  call->size_ = call->head_.size() + data_size;
  unanswered_bytes_ += call->size_;
  unanswered_.emplace(last_request_, call);
  changed_.notify();
  return call;
}

void GuestClient::close(const Error& error) {
  if (closed_) return;
  closed_ = error;
  for (const auto& [id, call] : std::exchange(unanswered_, {})) call->settle(Failure(error));
  if (const auto stream = std::exchange(stream_, nullptr)) stream->close();
  changed_.notify();
}

void GuestClient::fail_the_unrepeatable(const Error& error) {
  std::erase_if(unanswered_, [&](const auto& entry) {
    const Call& call = entry.second;
    if (call->is_repeatable_) return false;
    call->settle(Failure(error));
    unanswered_bytes_ -= call->size_;
    return true;
  });
}

std::string_view GuestClient::files_kept() const {
  return keeps_files ? "the files in /workspace and /work"
                     : "/workspace and /work as they were last committed";
}

void GuestClient::give_up() {
  close(
      {Errc::machine_lost,
       format(
           "the sandbox's machine sent no heartbeat{}, and {}. The next call {} it again, with {}",
           obstacle_->empty() ? "" : format(" ({})", *obstacle_),
           keeps_files ? "is being stopped" : "is stopped if it stays silent",
           keeps_files ? "starts" : "reaches it or else starts", files_kept())});
}

void GuestClient::lose(const std::string& cause) {
  if (closed_) return;
  const Error error =
      fail(Errc::machine_lost,
           "the sandbox's machine was lost: {}. The next call starts a new one, with {}", cause,
           files_kept())
          .error();
  const bool was_noticed = std::ranges::any_of(unanswered_, [](const auto& entry) {
    return entry.second.use_count() > 1 && !entry.second->is_aside_;
  });
  close(error);
  if (on_lost) on_lost(error, was_noticed);
}

Async<> GuestClient::stay_connected(std::shared_ptr<GuestClient> self) {
  for (int failures = 0; !self->closed_; ++failures) {
    if (failures == max_failed_connections && !self->setup_.is_distant)
      self->lose("its guest cannot be reached");
    if (failures > 1)
      co_await async::sleep(Milliseconds(5 << std::min(failures, max_failed_connections - 1)));
    if (self->closed_) break;
    auto connected = co_await self->setup_.connect();
    if (!connected) *self->obstacle_ = connected.error().message;
    if (!connected && connected.error().code == Errc::machine_lost)
      self->lose(connected.error().message);
    if (!connected || self->closed_) continue;

    const Stream stream = self->stream_ = std::move(*connected);
    self->welcomed_ = false;
    async::spawn(write_requests(self, stream));
    const Error error = (co_await self->read_replies(stream)).error();
    if (error.code != Errc::disconnected) self->lose(error.message);
    if (self->welcomed_) failures = 0;
    if (!self->welcomed_) *self->obstacle_ = error.message;
    stream->close();
    self->stream_.reset();
    self->fail_the_unrepeatable(error);
    self->changed_.notify();
  }
}

Async<> GuestClient::write_requests(std::shared_ptr<GuestClient> self, Stream stream) {
  const wire::Hello hello{.secret = self->setup_.secret, .session = self->session_};
  std::string batch = wire::frame_head(wire::Type::hello, 0, wire::encode(hello), 0);
  wire::RequestId last_sent = 0;
  while (self->stream_ == stream) {
    // Requests go together, up to one that has data.
    Call with_data;
    for (auto next = self->unanswered_.upper_bound(last_sent);
         next != self->unanswered_.end() && !with_data && batch.size() < mib; ++next) {
      const auto& [id, call] = *next;
      last_sent = id;
      call->was_sent_ = true;
      batch += call->head_;
      if (!call->data_.empty() || call->parcel_) with_data = call;
    }
    if (batch.empty()) {
      co_await self->changed_.wait();
      continue;
    }
    const std::string heads = std::exchange(batch, {});
    const auto written = with_data ? co_await with_data->write_data(*stream, heads)
                                   : co_await stream->write(heads, {});
    if (!written) co_return;  // The reader will find the connection's end, after any last replies.
  }
}

// Returns only with an error: `disconnected` if another connection may do better.
Async<Result<>> GuestClient::read_replies(Stream stream) {
  wire::FrameReader reader(wire::max_reply_message);
  for (;;) {
    reader.commit(CO_TRY(co_await stream->read_some(reader.space())));
    while (auto frame = CO_TRY(reader.next())) CO_TRY(accept_reply(std::move(*frame)));
  }
}

Result<> GuestClient::accept_reply(wire::Frame frame) {
  if (!welcomed_) {
    const auto welcome = TRY(wire::decode<wire::Welcome>(frame.message));
    if (frame.type != wire::Type::reply || welcome.version == 0) {
      return fail(Errc::protocol_error, "its guest does not speak berth's protocol");
    }
    welcomed_ = true;
    obstacle_->clear();
    changed_.notify();
    return {};
  }
  ++replies_;
  const auto found = unanswered_.find(frame.request);
  if (found == unanswered_.end()) return {};  // Answered twice, around a dropped connection.
  const Call call = found->second;
  if (frame.type == wire::Type::reply) {
    call->settle(std::move(frame));
  } else {
    call->settle(Failure(tame(TRY(wire::decode<Error>(frame.message)))));
  }
  unanswered_bytes_ -= call->size_;
  unanswered_.erase(found);
  return {};
}

}  // namespace berth::broker
