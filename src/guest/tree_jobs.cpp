#include "guest/tree_jobs.hpp"

#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/accounts.hpp"
#include "base/capabilities.hpp"
#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "guest/file_owner.hpp"
#include "guest/zero_copy.hpp"
#include "tree/apply.hpp"
#include "tree/scan.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

using tree::StatCache;

// What the guest remembers of one folder, as files in the state folder:
//
//   NAME.cache      the stat cache of a tree that the broker has
//   NAME.next       that of the latest scan, which the broker may not have taken
//   NAME.restoring  there while the folder is only partly filled
//   NAME.boot       the epoch when the files were last known to be sound
//   NAME.moves      from a snapshot: which files are copies of those that the caches know
//   NAME.lock       held by the job that is at work
class Memory {
 public:
  Memory(const Options& options, std::string name)
      : state_(options.state_fd),
        name_(std::move(name)),
        epoch_(options.epoch.empty() ? boot_id() : options.epoch) {}

  Result<UniqueFd> lock() const {
    auto file = TRY(open_at(state_, name_ + ".lock", O_RDWR | O_CREAT, 0600));
    TRY(check(::flock(file.get(), LOCK_EX), "wait for an earlier job"));
    return file;
  }

  [[nodiscard]] bool has(const char* ending) const { return exists(state_, name_ + ending); }
  Result<> mark(const char* ending) const { return write_file(state_, name_ + ending, "", 0600); }
  Result<> forget(const char* ending) const { return remove_tree(state_, name_ + ending); }

  [[nodiscard]] bool is_from_this_boot() const {
    return read_file(state_, name_ + ".boot") == epoch_;
  }
  Result<> note_boot() const {
    return is_from_this_boot() ? Result<>{} : write_file(state_, name_ + ".boot", epoch_, 0600);
  }

  Result<> save(const char* ending, const StatCache& cache) const {
    TRY(note_boot());
    TRY(write_file(state_, name_ + ".new", cache.encode(), 0600));
    return rename(".new", ending);
  }

  // With no digest, the latest cache there is.
  [[nodiscard]] std::optional<StatCache> load(const std::optional<tree::Digest>& root) const {
    ignore(follow_moves());
    if (auto next = read(".next"); next && (!root || next->root == root)) {
      if (root) ignore(rename(".next", ".cache"));
      return next;
    }
    auto cache = read(".cache");
    if (cache && root && cache->root != root) cache.reset();
    return cache;
  }

 private:
  Result<> follow_moves() const {
    const std::string bytes = TRY(read_file(state_, name_ + ".moves", gib));
    std::vector<tree::Move> moves(bytes.size() / sizeof(tree::Move));
    std::ranges::copy_n(bytes.data(), std::span(moves).size_bytes(),
                        reinterpret_cast<char*>(moves.data()));
    for (const char* ending : {".cache", ".next"}) {
      auto cache = read(ending);
      if (!cache) continue;
      cache->follow(moves);
      TRY(write_file(state_, name_ + ".new", cache->encode(), 0600));
      TRY(rename(".new", ending));
    }
    return forget(".moves");
  }

  [[nodiscard]] std::optional<StatCache> read(const char* ending) const {
    const auto file = open_at(state_, name_ + ending, O_RDONLY);
    const off_t size = file ? ::lseek(file->get(), 0, SEEK_END) : 0;
    if (size <= 0) return std::nullopt;
    // Mapped, since copying megabytes would slow a commit that finds no change.
    void* bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file->get(), 0);
    if (bytes == MAP_FAILED) return std::nullopt;
    const Defer unmap([&] { ::munmap(bytes, size); });
    return StatCache::decode({static_cast<const char*>(bytes), static_cast<std::size_t>(size)});
  }

  Result<> rename(const char* from, const char* to) const {
    TRY(check(::renameat(state_, (name_ + from).c_str(), state_, (name_ + to).c_str()),
              "keep the stat cache"));
    return {};
  }

  int state_;
  std::string name_;
  std::string epoch_;
};

// New files become the user's. The process stays the guest's, out of the workload's reach.
Result<> act_for(const Options& options, const std::string& user) {
  if (!options.switch_users) return {};
  // An unknown user is each command's error. The files can be saved all the same.
  const Account account = find_account(user).value_or(Account{"", sandbox_uid, sandbox_uid});
  if (!make_files_as(account) ||
      !set_capabilities(capability_set({CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID}))) {
    return fail_errno("take on the user's files");
  }
  return {};
}

Result<UniqueFd> open_folder(const Options& options, const wire::StartTreeJob& job) {
  constexpr int flags = O_PATH | O_DIRECTORY;
  if (auto supplied = open_at(options.state_fd, job.folder, flags | O_NOFOLLOW)) {
    ignore(::fchownat(supplied->get(), "", ::setfsuid(-1), ::setfsgid(-1), AT_EMPTY_PATH));
    return supplied;
  }
  // With capabilities, a link that the workload made must not choose what is read.
  const std::string path = options.real_path(job.path);
  const std::uint64_t resolve = options.switch_users ? RESOLVE_NO_SYMLINKS : 0;
  auto folder = open_resolved(AT_FDCWD, path, flags, resolve);
  if (folder || folder.error().code != Errc::file_not_found) return folder;
  TRY(make_directories(AT_FDCWD, path));
  return open_resolved(AT_FDCWD, path, flags, resolve);
}

void report_state(wire::FolderState state = wire::FolderState::empty) {
  send_report({.started = wire::Started{.pid = ::getpid(), .folder = state}});
}

Result<> send_state(wire::FolderState state) {
  return write_all(STDOUT_FILENO, wire::encode(state));
}

// Files are not synced as they are restored or saved, so a loss of power can leave them older than
// the broker's version, which their next commit would then undo. A journal keeps changes to names
// and times in order, so if that version's cache is here, only contents can be missing.
Result<> resolve_doubt(int folder, const Memory& memory, const wire::StartTreeJob& job) {
  report_state(wire::FolderState::in_doubt);
  const auto held = tree::Digest::from_hex(job.held);
  const auto cache = held ? memory.load(held) : std::nullopt;
  const auto show_life = [](std::string_view) { return send_state(wire::FolderState::in_doubt); };
  if (cache && !TRY(tree::scan(folder, show_life,
                               {.doubted_cache = &*cache,
                                .with_chunks = false,
                                .with_ignore_files = job.with_ignore_files}))
                    .found_lost_writes) {
    ignore(memory.note_boot());
    return send_state(wire::FolderState::tracked);
  }
  TRY(memory.forget(".cache"));
  TRY(memory.forget(".next"));
  return send_state(wire::FolderState::untracked);
}

Result<> restore(int folder, const Memory& memory, const wire::StartTreeJob& job) {
  if (memory.has(".restoring")) {
    for (const std::string& name : TRY(sorted_names(folder))) TRY(remove_tree(folder, name));
  } else if (memory.has(".cache") || memory.has(".next")) {
    if (!memory.is_from_this_boot()) return resolve_doubt(folder, memory, job);
    report_state(wire::FolderState::tracked);
    return {};
  } else if (!TRY(sorted_names(folder)).empty()) {
    report_state(wire::FolderState::untracked);
    return {};
  }
  TRY(memory.mark(".restoring"));
  report_state();
  const auto applied = TRY(tree::apply(folder, tree::source_of(STDIN_FILENO)));
  // A full sandbox must still be able to run the command that frees it.
  const auto saved = memory.save(".cache", applied.cache);
  if (!saved && saved.error().code != Errc::no_space) return saved;
  return memory.forget(".restoring");
}

Result<> scan(int folder, const Memory& memory, const wire::StartTreeJob& job) {
  if (memory.has(".restoring")) return fail(Errc::conflict, "the folder is only partly restored");
  report_state();
  const auto held = tree::Digest::from_hex(job.held);
  const auto cache = held || !job.with_chunks ? memory.load(held) : std::nullopt;
  widen_pipe(STDOUT_FILENO);
  const auto scanned = TRY(tree::scan(folder, tree::sink_of(STDOUT_FILENO),
                                      {.cache = cache ? &*cache : nullptr,
                                       .with_chunks = job.with_chunks,
                                       .with_ignore_files = job.with_ignore_files}));
  // On a full disk the commit matters more than the next one's speed.
  if (!cache || scanned.read_files || scanned.cache.root != cache->root) {
    ignore(memory.save(".next", scanned.cache));
  }
  return {};
}

Result<> update(int folder, const wire::StartTreeJob& job) {
  const auto open_files = job.spares_open_files ? tree::OpenFiles::spare : tree::OpenFiles::replace;
  report_state();
  const auto applied = TRY(tree::apply(folder, tree::source_of(STDIN_FILENO),
                                       {.is_live = true, .open_files = open_files}));
  return write_all(STDOUT_FILENO, wire::encode(wire::Updated{applied.kept}));
}

Result<> work(const Options& options, const wire::StartTreeJob& job) {
  if (options.state_fd < 0 || !tree::is_name(job.folder)) {
    return fail(Errc::unsupported, "this machine cannot keep the folder {}", quote(job.folder));
  }
  TRY(act_for(options, job.user));
  ::prctl(PR_SET_DUMPABLE, 0);  // A change of user resets both of these.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Memory memory(options, job.folder);
  const UniqueFd turn = TRY(memory.lock());
  const UniqueFd folder = TRY(open_folder(options, job));
  switch (job.action) {
    case wire::TreeAction::restore: return restore(folder.get(), memory, job);
    case wire::TreeAction::scan: return scan(folder.get(), memory, job);
    case wire::TreeAction::update: return update(folder.get(), job);
  }
  return fail(Errc::unsupported, "this sandbox's guest is too old for that");
}

}  // namespace

Result<Helper> start_tree_worker(const Options& options, const wire::StartTreeJob& job) {
  Helper helper;
  HelperEnds ends = TRY(connect_with_pipes(helper, job.action != wire::TreeAction::scan));
  helper.pid = ::fork();
  if (helper.pid < 0) return cannot_fork();
  if (helper.pid > 0) return helper;

  const auto result = work(keep_helper_fds(ends, options), job);
  if (!result) send_report({.error = result.error()});
  ::_exit(result ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace berth::guest
