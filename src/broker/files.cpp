#include "broker/files.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_listing_bytes = 8 * mib;
constexpr Milliseconds write_patience = Seconds(300);

// Not every provider can mount a folder read-only, and the kernel's refusal would not say why.
Result<> refuse_read_only(const Sandbox& sandbox, const wire::StartFileJob& job) {
  using enum wire::FileAction;
  if (job.action == read || job.action == pack || job.action == stat || job.action == list) {
    return {};
  }
  TRY(sandbox.folders().check_writable(job.path));
  return job.action == move ? sandbox.folders().check_writable(job.destination) : Result<>{};
}

}  // namespace

Async<Result<FileJob>> start_file_job(Sandbox& sandbox, wire::StartFileJob job) {
  CO_TRY(validate_path("path", job.path));
  job.path = sandbox.resolve(job.path);
  if (job.action == wire::FileAction::move) {
    CO_TRY(validate_path("to", job.destination));
    job.destination = sandbox.resolve(job.destination);
  }
  if (job.user.empty()) {
    job.user = sandbox.spec().user;
  } else {
    CO_TRY(validate_user(job.user));
  }
  CO_TRY(refuse_read_only(sandbox, job));
  job.id = random_hex(6);
  Access access = CO_TRY(co_await sandbox.open());
  auto task = std::make_unique<Task>(access.guest, job);
  task->count_as(std::move(access.activity));
  auto started = CO_TRY(co_await task->started());
  co_return FileJob{std::move(task), std::move(started)};
}

Async<Result<wire::Listing>> upload(Task& job, const ByteSource& source) {
  Result<> sent;
  for (bool at_end = false; sent && !at_end;) {
    std::string piece = CO_TRY(co_await source());
    at_end = piece.empty();
    const auto deadline = Clock::now() + write_patience;
    sent = at_end ? co_await job.flush(true, deadline)
                  : co_await job.write(std::move(piece), deadline);
  }
  // A job that stopped reading has its own story to tell.
  if (!sent && sent.error().code != Errc::input_closed) CO_TRY(sent);
  co_return co_await await_listing(job);
}

Async<Result<wire::Listing>> await_listing(Task& job) {
  std::string encoded;
  while (encoded.size() <= max_listing_bytes) {
    const Output output = CO_TRY(co_await job.next());
    encoded += output.bytes;
    if (output.outcome) {
      CO_TRY(check_file_outcome(*output.outcome));
      co_return wire::decode<wire::Listing>(encoded);
    }
  }
  co_return fail(Errc::protocol_error, "the sandbox's guest sent an endless listing");
}

Async<Result<>> unpack_tar(std::shared_ptr<GuestClient> guest, const std::string& user,
                           const std::string& tar_path, const std::string& folder) {
  const auto tar = CO_TRY(open_at(AT_FDCWD, tar_path, O_RDONLY));
  Task job(
      std::move(guest),
      wire::StartFileJob{
          .id = random_hex(6), .action = wire::FileAction::unpack, .path = folder, .user = user});
  CO_TRY(co_await job.started());
  const auto read_piece = [&]() -> Result<std::string> {
    std::string piece;
    resize_unfilled(piece, wire::max_data);
    piece.resize(TRY(read_some(tar.get(), piece)));
    return piece;
  };
  CO_TRY(co_await upload(job, [&] { return async::offload(async::Lane::blocking, read_piece); }));
  co_return Result<>{};
}

Async<Result<>> pack_tar(std::shared_ptr<GuestClient> guest, const std::string& user,
                         const std::string& folder, const std::string& tar_path,
                         std::uint64_t limit) {
  const auto tar = CO_TRY(open_at(AT_FDCWD, tar_path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  Task job(
      std::move(guest),
      wire::StartFileJob{
          .id = random_hex(6), .action = wire::FileAction::pack, .path = folder, .user = user});
  CO_TRY(co_await job.started());
  for (std::uint64_t size = 0; size <= limit;) {
    const Output output = CO_TRY(co_await job.next());
    size += output.bytes.size();
    CO_TRY(co_await async::offload(async::Lane::blocking, [&]() -> Result<> {
      TRY(write_all(tar.get(), output.bytes));
      if (output.outcome) TRY(check(::fsync(tar.get()), "write {}", tar_path));
      return {};
    }));
    if (output.outcome) co_return check_file_outcome(*output.outcome);
  }
  co_return fail(Errc::too_large, "{} has more than {}", folder, human_size(limit));
}

Result<> check_file_outcome(const wire::Outcome& outcome) {
  if (outcome.error) return Failure(tame(*outcome.error));
  if (outcome.reason == wire::Reason::exited && outcome.exit_code == 0) return {};
  if (outcome.reason == wire::Reason::out_of_memory) {
    return fail(Errc::no_space, "the sandbox ran out of memory during the file call; free some");
  }
  return fail(Errc::conflict, "the file call was killed inside the sandbox; try again");
}

}  // namespace berth::broker
