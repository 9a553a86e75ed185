#include "broker/files.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_answer_bytes = 64 * mib;
constexpr std::size_t max_edit_bytes = 3 * mib;
constexpr std::size_t max_pattern_bytes = 16 * kib;
constexpr Milliseconds write_patience = Seconds(300);

// Not every provider can mount a folder read-only, and the kernel's refusal would not say why.
Result<> refuse_read_only(const Sandbox& sandbox, const wire::StartFileJob& job) {
  using enum wire::FileAction;
  constexpr std::array reading{read, pack, stat, list, walk, watch, glob, grep, read_lines};
  if (std::ranges::count(reading, job.action) > 0) return {};
  TRY(sandbox.folders().check_writable(job.path));
  return job.action == move ? sandbox.folders().check_writable(job.destination) : Result<>{};
}

template <typename Answer>
Async<Result<Answer>> await_answer(Task& job) {
  std::string encoded;
  while (encoded.size() <= max_answer_bytes) {
    const Output output = CO_TRY(co_await job.next());
    encoded += output.bytes;
    if (output.outcome) {
      CO_TRY(check_file_outcome(*output.outcome));
      co_return wire::decode<Answer>(encoded, 2UZ * wire::max_walked_entries);
    }
  }
  co_return fail(Errc::too_large, "the answer is larger than {}; ask for less",
                 human_size(max_answer_bytes));
}

Result<> validate_text_job(const wire::StartFileJob& job) {
  const auto& [old_text, new_text, replaces_all] = job.edit;
  if (job.action == wire::FileAction::edit && (old_text.empty() || old_text == new_text)) {
    return fail(Errc::invalid_request,
                "the text to replace must not be empty, and must differ from the new text");
  }
  if (std::max(old_text.size(), new_text.size()) > max_edit_bytes) {
    return fail(Errc::too_large, "each text of an edit may be {} at most; write the whole file",
                human_size(max_edit_bytes));
  }
  if (job.search.glob.starts_with('/'))
    return fail(Errc::invalid_request, "a glob starts from `path`; give the folder there instead");
  if (std::max(job.search.pattern.size(), job.search.glob.size()) > max_pattern_bytes)
    return fail(Errc::too_large, "a pattern may be {} at most", human_size(max_pattern_bytes));
  return {};
}

}  // namespace

Async<Result<FileJob>> start_file_job(Sandbox& sandbox, wire::StartFileJob job) {
  CO_TRY(validate_path("path", job.path));
  if (!job.is_login) job.path = sandbox.resolve(job.path);
  if (job.action == wire::FileAction::move) {
    CO_TRY(validate_path("to", job.destination));
    if (!job.is_login) job.destination = sandbox.resolve(job.destination);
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
  return await_answer<wire::Listing>(job);
}

Async<Result<wire::Listing>> run_file_job(Sandbox& sandbox, wire::StartFileJob job) {
  const FileJob started = CO_TRY(co_await start_file_job(sandbox, std::move(job)));
  co_return co_await await_listing(*started.task);
}

Async<Result<wire::Found>> run_text_job(Sandbox& sandbox, wire::StartFileJob job) {
  CO_TRY(validate_text_job(job));
  const FileJob started = CO_TRY(co_await start_file_job(sandbox, std::move(job)));
  co_return co_await await_answer<wire::Found>(*started.task);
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
  if (outcome.reason == wire::Reason::timed_out) {
    return fail(Errc::too_large,
                "the search did not end in {} s; search a smaller folder, or simplify the pattern",
                wire::max_search_seconds);
  }
  if (outcome.error) return Failure(tame(*outcome.error));
  if (outcome.reason == wire::Reason::exited && outcome.exit_code == 0) return {};
  if (outcome.reason == wire::Reason::out_of_memory) {
    return fail(Errc::no_space, "the sandbox ran out of memory during the file call; free some");
  }
  return fail(Errc::conflict, "the file call was killed inside the sandbox; try again");
}

}  // namespace berth::broker
