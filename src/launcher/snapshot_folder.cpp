#include "launcher/snapshot_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::string_view stack_heading = "berth-snapshot 1";

bool is_held(const Host& host, const std::string& id) {
  struct stat status{};
  return ::fstatat(host.snapshots.get(), (id + "/stack").c_str(), &status, 0) == 0 &&
         status.st_nlink > 1;
}

}  // namespace

bool is_id(std::string_view text) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
  };
  return !text.empty() && text.size() <= 32 && std::ranges::all_of(text, is_plain);
}

Result<Stack> read_stack(const Host& host, int dir, const std::string& path) {
  const auto text = read_file(dir, path);
  if (!text && text.error().code == Errc::file_not_found) return Stack{};
  if (!text) return Failure(text.error());
  const auto lines = split(trim(*text), '\n');
  if (lines.size() < 2 || lines[0] != stack_heading) {
    return fail(Errc::damaged, "a snapshot of the sandbox is damaged, or from a newer berth");
  }
  Stack stack(lines.begin() + 1, lines.end());
  for (const std::string& id : stack) {
    if (!is_id(id) || !exists(host.snapshots.get(), id + "/workspace") ||
        !exists(host.snapshots.get(), id + "/work")) {
      return fail(Errc::damaged, "the snapshot {} is missing or damaged", quote(id));
    }
  }
  return stack;
}

Result<> write_stack(int snapshot, const Stack& stack) {
  TRY(write_file(snapshot, "stack", format("{}\n{}\n", stack_heading, join(stack, "\n")), 0600));
  TRY(check(::linkat(snapshot, "stack", snapshot, "kept", 0), "hold the snapshot"));
  TRY(check(::fsync(TRY(open_at(snapshot, "stack", O_RDONLY)).get()),
            "write the snapshot to disk"));
  return {};
}

Result<> hold_snapshot(const Host& host, const std::string& id, int dir, const std::string& name) {
  const std::string staged = name + being_made;
  TRY(remove_tree(dir, staged));
  if (::linkat(host.snapshots.get(), (id + "/stack").c_str(), dir, staged.c_str(), 0) != 0) {
    if (errno != EMLINK) return fail_errno("hold the snapshot");
    return fail(Errc::too_large, "the snapshot has as many forks as this file system allows");
  }
  TRY(check(::renameat(dir, staged.c_str(), dir, name.c_str()), "hold the snapshot"));
  return {};
}

Result<> remove_atomically(int dir, const std::string& id) {
  const std::string doomed = id + being_removed;
  TRY(remove_tree(dir, id + being_made));
  TRY(remove_tree(dir, doomed));
  // On a full disk there may be no room for another name.
  return remove_tree(dir, ::renameat(dir, id.c_str(), dir, doomed.c_str()) == 0 ? doomed : id);
}

Result<> sweep_snapshot(const Host& host, std::string id) {
  while (!id.empty() && !is_held(host, id)) {
    const std::string beneath = read_file(host.snapshots.get(), id + "/parent").value_or("");
    TRY(remove_atomically(host.snapshots.get(), id));
    const auto lines = split(beneath, '\n');
    id = lines.size() > 1 && is_id(lines[1]) ? lines[1] : "";
  }
  return {};
}

Result<> remove_snapshot(const Host& host, const std::string& id) {
  // Only a new machine needs the stat caches, and none will be made from it now.
  for (const char* part : {"/kept", "/state"}) TRY(remove_tree(host.snapshots.get(), id + part));
  return sweep_snapshot(host, id);
}

Result<std::vector<std::string>> list_snapshots(const Host& host) {
  std::vector<std::string> ids;
  for (const std::string& name : TRY(sorted_names(host.snapshots.get()))) {
    const std::string id = name.substr(0, name.find('.'));
    if (id != name || exists(host.snapshots.get(), id + "/kept") || !is_held(host, id)) {
      ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace berth::launcher
