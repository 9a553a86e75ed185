#pragma once

#include <memory>

#include "broker/images.hpp"
#include "broker/sandbox.hpp"
#include "broker/task.hpp"

namespace berth::broker {

struct FileJob {
  std::unique_ptr<Task> task;
  wire::Started started;
};

// Fills in the job's id and user, and resolves its paths. Fails if the job cannot even begin.
Async<Result<FileJob>> start_file_job(Sandbox& sandbox, wire::StartFileJob job);

// Sends all of `source` as the job's input. If `source` fails, the job is never told that its input
// has ended, and so changes nothing more.
Async<Result<wire::Listing>> upload(Task& job, const ByteSource& source);

// The answer of a job that is not a download.
Async<Result<wire::Listing>> await_listing(Task& job);

// Runs a whole job that takes no input.
Async<Result<wire::Listing>> run_file_job(Sandbox& sandbox, wire::StartFileJob job);

// The same for glob, grep, read_lines and edit.
Async<Result<wire::Found>> run_text_job(Sandbox& sandbox, wire::StartFileJob job);

// Between a folder of a sandbox and a tar file of the broker's own. The second makes it durable.
Async<Result<>> unpack_tar(std::shared_ptr<GuestClient> guest, const std::string& user,
                           const std::string& tar_path, const std::string& folder);
Async<Result<>> pack_tar(std::shared_ptr<GuestClient> guest, const std::string& user,
                         const std::string& folder, const std::string& tar_path,
                         std::uint64_t limit);

Result<> check_file_outcome(const wire::Outcome& outcome);

}  // namespace berth::broker
