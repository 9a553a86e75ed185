#include "guest/file_jobs.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>

#include <climits>

#include "archive/entry.hpp"
#include "archive/tar.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "guest/file_reading.hpp"
#include "guest/file_writing.hpp"
#include "guest/search.hpp"
#include "guest/text_files.hpp"
#include "guest/watch.hpp"
#include "guest/workload.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

using wire::FileAction;

Result<> send_answer(const auto& answer) {
  return write_all(STDOUT_FILENO, wire::encode(answer));
}

Result<> send_description(const wire::StartFileJob& job, const std::string& path, bool follow) {
  return send_answer(wire::Listing{{TRY(Describer(job).describe(path, follow))}});
}

Result<wire::ByteRange> range_of(const wire::StartFileJob& job, std::uint64_t size) {
  if (!job.first && !job.last) return wire::ByteRange{0, size};
  const std::uint64_t first = job.first ? *job.first : size - std::min(size, *job.last);
  if (first >= size) {
    return fail(Errc::range_not_satisfiable, "the range lies beyond {}, which has {} bytes",
                quote(job.path), size);
  }
  const std::uint64_t last = job.first ? std::min(job.last.value_or(size), size - 1) : size - 1;
  return wire::ByteRange{first, last - first + 1};
}

// Returns how many bytes there were, up to `length`.
Result<std::uint64_t> copy_to_output(int file, std::uint64_t length) {
  std::string buffer;
  std::uint64_t copied = 0;
  while (copied < length) {
    const std::size_t wanted = std::min<std::uint64_t>(length - copied, wire::max_data);
    ssize_t count = ::splice(file, nullptr, STDOUT_FILENO, nullptr, wanted, 0);
    // Not every file system can splice, and gVisor waits for no pipe if the file is non-blocking.
    if (count < 0 && (errno == EINVAL || errno == EAGAIN)) {
      buffer.resize(wanted);
      count = static_cast<ssize_t>(TRY(read_some(file, buffer)));
      TRY(write_all(STDOUT_FILENO, std::string_view(buffer).substr(0, count)));
    }
    if (TRY(check(count, "read the file")) == 0) break;
    copied += count;
  }
  return copied;
}

Result<> read_out(const wire::StartFileJob& job) {
  const auto [file, status, size_is_real] = TRY(open_to_read(job.path));
  wire::Started started{.file = info_of(split_path(job.path).name, status)};
  if (!size_is_real) {
    report_start(started);
    TRY(copy_to_output(file.get(), UINT64_MAX));
    return {};
  }
  const wire::ByteRange range = TRY(range_of(job, status.st_size));
  TRY(check(::lseek(file.get(), static_cast<off_t>(range.offset), SEEK_SET), "seek in a file"));
  started.range = range;
  report_start(started);
  if (TRY(copy_to_output(file.get(), range.length)) == range.length) return {};
  return fail(Errc::conflict, "{} shrank while it was being read; try again", quote(job.path));
}

// Once a download has begun, HTTP cannot say why it broke off. This finds the usual reasons first.
Result<> check_packable(int folder, const std::string& top, const std::string& path = ".") {
  for (const std::string& name : TRY(sorted_names(folder))) {
    const std::string child = TRY(archive::clean_path(archive::child_path(path, name)));
    const auto denied = [&] { return fail_errno("read {}", quote(format("{}/{}", top, child))); };
    struct stat status{};
    if (::fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno == EACCES) return denied();
      continue;
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) continue;
    if (::faccessat(folder, name.c_str(), R_OK, 0) != 0 && errno == EACCES) return denied();
    if (!S_ISDIR(status.st_mode)) continue;
    if (const auto inner = open_at(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW)) {
      const auto checked = check_packable(inner->get(), top, child);
      if (checked) continue;
      const Errc code = checked.error().code;
      if (code == Errc::permission_denied || code == Errc::too_large) return checked;
    }
  }
  return {};
}

Result<> list(const wire::StartFileJob& job) {
  const auto folder = TRY(open_directory(AT_FDCWD, job.path));
  std::set<std::string> page;  // Only the first names are kept, however large the folder is.
  wire::Listing listing;
  TRY(for_each_name(folder.get(), [&](std::string_view name) {
    if (name > job.after) page.emplace(name);
    if (page.size() <= job.limit) return;
    page.erase(std::prev(page.end()));
    listing.more = true;
  }));
  for (const std::string& name : page) {
    // One that vanished meanwhile, or may not be inspected, is still a name in the folder.
    listing.entries.push_back(describe(folder.get(), name, false).value_or(wire::FileInfo{name}));
  }
  return send_answer(listing);
}

// Each folder comes before what is in it, and no link is followed.
Result<> walk(Describer& describer, const std::string& path, std::uint32_t depth,
              wire::Listing& listing) {
  for (const std::string& name : TRY(sorted_names(TRY(open_directory(AT_FDCWD, path)).get()))) {
    const std::string child = format("{}/{}", path, name);
    auto info = describer.describe(child, false);
    if (!info) continue;
    if (listing.entries.size() == wire::max_walked_entries) {
      return fail(Errc::too_large, "a listing may have {} entries at most; list less deeply",
                  wire::max_walked_entries);
    }
    const bool is_folder = info->type == wire::FileType::directory;
    listing.entries.push_back(std::move(*info));
    if (!is_folder || depth <= 1) continue;
    const Result<> walked = walk(describer, child, depth - 1, listing);
    if (!walked && walked.error().code == Errc::too_large) return walked;
  }
  return {};
}

Result<> make_folder(const wire::StartFileJob& job) {
  if (job.must_be_new && exists(AT_FDCWD, job.path)) {
    TRY(open_directory(AT_FDCWD, job.path));
    return fail(Errc::already_exists, "the directory {} already exists", quote(job.path));
  }
  return make_directories(AT_FDCWD, job.path);
}

Result<> change_mode(const std::string& path, std::optional<std::uint32_t> mode) {
  if (mode && ::chmod(path.c_str(), *mode) != 0)
    return fail_errno("set the mode of {}", quote(path));
  return {};
}

Result<> remove(const wire::StartFileJob& job) {
  const auto [parent, name] = split_path(job.path);
  if (name == "." || name == "..") {
    return fail(Errc::invalid_request, "cannot remove {}: name the folder itself", quote(job.path));
  }
  const std::string path = parent + "/" + name;  // A trailing slash would follow a link.
  if (::remove(path.c_str()) != 0) {
    if (errno != ENOTEMPTY) return fail_errno("remove {}", quote(job.path));
    if (!job.recursive) {
      return fail(Errc::directory_not_empty,
                  "{} is not empty; pass recursive=true to remove it all", quote(job.path));
    }
    TRY(remove_tree(AT_FDCWD, path));
  }
  return send_answer(wire::Listing{});
}

Result<> perform(const wire::StartFileJob& job) {
  switch (job.action) {
    case FileAction::read: return read_out(job);
    case FileAction::pack: {
      const auto folder = TRY(open_directory(AT_FDCWD, job.path));
      TRY(check_packable(folder.get(), job.path));
      report_start();
      return archive::pack(folder.get(), STDOUT_FILENO);
    }
    case FileAction::write: {
      auto file = TRY(StagedFile::create(job.path, job.mode));
      report_start();
      TRY(file.fill_from(STDIN_FILENO));
      TRY(await_confirmation());
      for (const auto& [name, value] : job.attributes)
        TRY(file.set_attribute(job.attribute_prefix + name, value));
      TRY(file.publish());
      return send_description(job, job.path, true);
    }
    case FileAction::unpack: {
      TRY(make_directories(AT_FDCWD, job.path));
      const auto folder = TRY(open_directory(AT_FDCWD, job.path));
      report_start();
      TRY(archive::unpack(STDIN_FILENO, folder.get()));
      return send_description(job, job.path, true);
    }
    case FileAction::watch: return watch(job);
    default: report_start();
  }
  switch (job.action) {
    case FileAction::stat: return send_description(job, job.path, job.follow);
    case FileAction::list: return list(job);
    case FileAction::make_directory: TRY(make_folder(job)); [[fallthrough]];
    case FileAction::change_mode:
      TRY(change_mode(job.path, job.mode));
      return send_description(job, job.path, true);
    case FileAction::move:
      TRY(move_path(job.path, job.destination));
      return send_description(job, job.destination, false);
    case FileAction::remove: return remove(job);
    case FileAction::walk: {
      Describer describer(job);
      wire::Listing listing;
      TRY(walk(describer, job.path, job.depth, listing));
      return send_answer(listing);
    }
    case FileAction::glob:
    case FileAction::grep: return send_answer(TRY(search(job)));
    case FileAction::read_lines: return send_answer(TRY(read_lines(job)));
    case FileAction::edit: return send_answer(TRY(edit(job)));
    default: return fail(Errc::unsupported, "this sandbox's guest is too old for that file call");
  }
}

Result<> work(const Options& options, wire::StartFileJob job) {
  if (!enter_limits(options)) return fail_errno("enter the sandbox's limits");
  const Account account = TRY(admit_user(options, job.user));
  const bool has_powers = job.is_login && options.allow_root;
  if (!(has_powers ? become_root_for(options, account) : become_user(options, account)))
    return fail_errno("become the user {}", quote(job.user));
  ::close_range(control_fd + 1, INT_MAX, 0);  // gVisor refuses a higher end.
  ::prctl(PR_SET_DUMPABLE, 0);                // A change of user resets both of these.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (std::string* path : {&job.path, &job.destination})
    *path = job.is_login ? account.resolve(*path) : options.real_path(*path);
  return perform(job);
}

}  // namespace

Result<Helper> start_file_worker(const Options& options, const wire::StartFileJob& job) {
  Helper helper;
  const bool takes_input = job.action == FileAction::write || job.action == FileAction::unpack;
  HelperEnds ends = TRY(connect_with_pipes(helper, takes_input));
  helper.pid = fork_helper(options, [&] { return fork_workload(options); });
  if (helper.pid < 0) return cannot_fork();
  if (helper.pid > 0) return helper;

  const auto result = work(keep_helper_fds(ends, options), job);
  if (!result) send_report({.error = result.error()});
  ::_exit(result ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace berth::guest
