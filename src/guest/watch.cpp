#include "guest/watch.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <map>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "guest/file_reading.hpp"
#include "guest/helper.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

using wire::FileChange;

constexpr std::uint32_t wanted_events = IN_CREATE | IN_MODIFY | IN_ATTRIB | IN_DELETE | IN_MOVE |
                                        IN_DELETE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK;

class Watcher {
 public:
  Watcher(const wire::StartFileJob& job, UniqueFd events)
      : job_(job), describer_(job), events_(std::move(events)) {}

  Result<> run() {
    TRY(open_directory(AT_FDCWD, job_.path));
    TRY(add_folder("", false));
    report_start();
    std::string buffer(64 * kib, '\0');
    while (!folders_.empty()) {
      // A pipe whose reader has gone reports an error unasked.
      std::array<pollfd, 2> fds{{{events_.get(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
      if (::poll(fds.data(), fds.size(), -1) < 0) continue;
      if (fds[1].revents != 0) break;
      const std::size_t size = TRY(read_some(events_.get(), buffer));
      for (std::size_t offset = 0; offset < size;) {
        inotify_event event{};
        std::memcpy(&event, &buffer[offset], sizeof event);
        offset += sizeof event;
        TRY(take(event, event.len > 0 ? &buffer[offset] : ""));
        offset += event.len;
      }
      TRY(write_all(STDOUT_FILENO, std::exchange(output_, {})));
    }
    return {};
  }

 private:
  struct Folder {
    std::string prefix;           // Empty, or ends in a slash.
    std::set<std::string> names;  // The kernel does not say whether a rename replaced one.
  };

  [[nodiscard]] std::string path_to(const std::string& name) const {
    return format("{}/{}", job_.path, name);
  }

  void tell(FileChange change, const std::string& name) {
    wire::FileEvent event{change, name};
    if (change != FileChange::removed && change != FileChange::renamed) {
      if (auto entry = describer_.describe(path_to(name), false)) event.entry = std::move(*entry);
    }
    output_ += wire::encode(event);
  }

  // A new folder may have been filled before it was watched.
  Result<> add_folder(const std::string& prefix, bool is_new) {
    const std::string path = path_to(prefix);
    const int number = ::inotify_add_watch(events_.get(), path.c_str(), wanted_events);
    if (number < 0 && errno == ENOSPC) {
      return fail(Errc::too_large,
                  "there are more folders than the host lets one user watch "
                  "(fs.inotify.max_user_watches); watch fewer");
    }
    const auto opened = open_directory(AT_FDCWD, path);
    if (number < 0 || !opened)
      return prefix.empty() ? fail_errno("watch {}", quote(path)) : Result<>{};
    Folder& folder = folders_[number] = {prefix};
    for (const std::string& name : TRY(sorted_names(opened->get()))) {
      const auto info =
          is_new || job_.recursive ? describe(opened->get(), name, false) : wire::FileInfo{};
      if (!info || is_staging_name(name)) continue;
      folder.names.insert(name);
      if (is_new) tell(FileChange::created, prefix + name);
      if (is_new && info->type == wire::FileType::file && info->size > 0)
        tell(FileChange::written, prefix + name);
      if (info->type == wire::FileType::directory) TRY(add_folder(prefix + name + "/", is_new));
    }
    return {};
  }

  void drop_folder(const std::string& prefix) {
    std::erase_if(folders_, [&](const auto& entry) {
      const bool is_within = entry.second.prefix.starts_with(prefix);
      if (is_within) ::inotify_rm_watch(events_.get(), entry.first);
      return is_within;
    });
  }

  Result<> take(const inotify_event& event, const std::string& name) {
    const auto has = [&](std::uint32_t bits) { return (event.mask & bits) != 0; };
    if (has(IN_Q_OVERFLOW))
      return fail(Errc::too_large, "files changed faster than was read, and events were lost");
    const auto found = folders_.find(event.wd);
    if (found == folders_.end()) return {};
    Folder& folder = found->second;
    if (has(IN_DELETE_SELF) && folder.prefix.empty()) tell(FileChange::removed, ".");
    if (has(IN_IGNORED)) folders_.erase(found);
    if (name.empty()) return {};
    // A file job writes under another name and then renames, which is shown as a plain write.
    if (is_staging_name(name)) {
      if (has(IN_MOVED_FROM)) publishing_ = event.cookie;
      return {};
    }

    // The kernel calls a file that has no name yet "#INODE".
    if (has(IN_ATTRIB) && name.starts_with('#') && !folder.names.contains(name)) return {};

    const std::string path = folder.prefix + name;
    if (has(IN_MODIFY)) tell(FileChange::written, path);
    if (has(IN_ATTRIB)) tell(FileChange::mode_changed, path);
    if (has(IN_DELETE | IN_MOVED_FROM)) {
      folder.names.erase(name);
      tell(has(IN_DELETE) ? FileChange::removed : FileChange::renamed, path);
      if (has(IN_ISDIR) && has(IN_MOVED_FROM)) drop_folder(path + "/");
    }
    if (!has(IN_CREATE | IN_MOVED_TO)) return {};
    const bool is_published = has(IN_MOVED_TO) && event.cookie == publishing_;
    const bool is_known = !folder.names.insert(name).second;
    if (is_known && has(IN_CREATE)) return {};  // It was found when its folder was added.
    if (!is_known || !is_published) tell(FileChange::created, path);
    if (is_published) tell(FileChange::written, path);
    return has(IN_ISDIR) && job_.recursive ? add_folder(path + "/", has(IN_CREATE)) : Result<>{};
  }

  const wire::StartFileJob& job_;
  Describer describer_;
  UniqueFd events_;
  std::map<int, Folder> folders_;
  std::optional<std::uint32_t> publishing_;
  std::string output_;
};

}  // namespace

Result<> watch(const wire::StartFileJob& job) {
  UniqueFd events(::inotify_init1(IN_CLOEXEC));
  if (!events && errno == EMFILE) {
    return fail(Errc::busy,
                "there are as many watches as the host allows (fs.inotify.max_user_instances); "
                "stop some");
  }
  if (!events) return fail_errno("watch {}", quote(job.path));
  return Watcher(job, std::move(events)).run();
}

}  // namespace berth::guest
