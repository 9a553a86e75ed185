#include "broker/folders.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/guest_folder.hpp"
#include "workspace/agents.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using Flow = workspace::Binding::Flow;

// A commit that keeps failing may read the whole workspace each time, so the timer backs off.
constexpr int most_failures_counted = 5;

}  // namespace

bool Folders::Folder::takes_changes() const {
  return binding.flow == Flow::commit || binding.flow == Flow::merge;
}

bool Folders::Folder::outlives_sandbox() const {
  return takes_changes() && !binding.goes_with_sandbox();
}

Folders::Folders(Context& context, const store::SandboxRecord& record)
    : context_(context), record_(record) {
  for (workspace::Binding& binding : workspace::bindings_of(record)) {
    Folder& folder = folders_.emplace_back();
    folder.seen_revision = context.repository.revision(binding.key);
    folder.binding = std::move(binding);
  }
}

const workspace::Binding* Folders::workspace() const {
  const bool has_one = !folders_.empty() && folders_.front().binding.folder == "workspace";
  return has_one ? &folders_.front().binding : nullptr;
}

bool Folders::has(workspace::Kind kind) const {
  return std::ranges::any_of(
      folders_, [&](const Folder& folder) { return folder.binding.folder == name_of(kind); });
}

bool Folders::outlive_sandbox() const {
  return std::ranges::any_of(folders_, &Folder::outlives_sandbox);
}

Result<> Folders::check_writable(const std::string& path) const {
  const std::string plain = std::filesystem::path(path).lexically_normal();
  for (const Folder& folder : folders_) {
    if (folder.takes_changes() || !is_within(plain, folder.binding.path)) continue;
    return fail(Errc::permission_denied, "cannot change {}: {} is read-only, as it shows {}",
                quote(path), folder.binding.path,
                folder.binding.flow == Flow::feed ? "what the application supplies"
                                                  : "a workspace that was opened so");
  }
  return {};
}

std::vector<std::string> Folders::unreported() const {
  std::vector<std::string> notes;
  for (const Folder& folder : folders_) {
    for (auto& note : notes_of({folder.binding, folder.events, folder.error})) {
      notes.push_back(std::move(note));
    }
  }
  return notes;
}

Async<Result<std::vector<provider::SuppliedFolder>>> Folders::supplied() {
  std::vector<provider::SuppliedFolder> supplied;
  for (const Folder& folder : folders_) {
    if (folder.binding.flow == Flow::commit) continue;
    bool is_read_only = true;
    if (folder.binding.flow == Flow::merge) {
      const auto row = CO_TRY(co_await context_.with_store(
          [&](store::Store& /*store*/) { return context_.repository.find(folder.binding.key); }));
      is_read_only = workspace::policy_of(row) == workspace::Policy::read_only;
    }
    supplied.push_back({folder.binding.folder, is_read_only});
  }
  co_return supplied;
}

void Folders::note_created(const std::vector<std::string>& to_attach) {
  are_new_ = true;
  for (Folder& folder : folders_) {
    folder.starts_ready = std::ranges::count(to_attach, folder.binding.folder) == 0;
  }
}

void Folders::note_use() {
  are_new_ = false;
  ++generation_;
  may_have_changes_ = !folders_.empty();
}

void Folders::note_new_machine(bool is_restored) {
  for (Folder& folder : folders_) {
    // A reader goes on with the version that it had.
    if (is_restored && folder.binding.flow == Flow::read) folder.binding.has_fixed_version = true;
    folder.is_attached = std::exchange(folder.starts_ready, false) &&
                         folder.seen_revision == context_.repository.revision(folder.binding.key);
    folder.error.reset();
  }
}

void Folders::note_mounted() {
  folders_.front().starts_ready = are_new_;
  note_new_machine(false);
}

// A machine that was stopped has its folders as they were, so its start need not look at them.
void Folders::note_new_guest() {
  for (Folder& folder : folders_) folder.is_attached = folder.is_attached && !folder.error;
  may_have_changes_ = !folders_.empty();
}

void Folders::doubt() {
  for (Folder& folder : folders_) folder.is_attached = false;
}

void Folders::note_head_moved() {
  folders_.front().seen_revision.reset();
}

bool Folders::is_current(const Folder& folder) const {
  return folder.is_attached &&
         (folder.binding.flow == Flow::read ||
          folder.seen_revision == context_.repository.revision(folder.binding.key));
}

bool Folders::is_current() const {
  return std::ranges::all_of(folders_, [this](const Folder& folder) { return is_current(folder); });
}

Async<Result<>> Folders::attach(const Guest& guest, Folder& folder) {
  if (folder.is_attached) co_return Result<>{};
  const std::uint64_t revision = context_.repository.revision(folder.binding.key);
  const auto use = are_new_ ? workspace::Use::first : workspace::Use::later;
  const auto needs_sync = co_await async::offload(Lane::sync, [&] {
    GuestFolder remote(guest, folder.binding, record_.spec.user);
    return workspace::attach(context_.repository, folder.binding, remote, use);
  });
  // That machine may have been lost, and this be the news of it.
  if (const auto& closed = guest->why_closed()) co_return Failure(*closed);
  if (!needs_sync) {
    co_return fail(needs_sync.error().code, "cannot fill {} from {}: {}", folder.binding.path,
                   quote(folder.binding.key.name), needs_sync.error().message);
  }
  folder.is_attached = true;
  folder.last_scan.reset();
  folder.seen_revision = *needs_sync ? std::nullopt : std::optional(revision);
  co_return Result<>{};
}

Async<FolderReport> Folders::sync(const Guest& guest, Folder& folder, const Occasion& occasion) {
  if (!is_current(folder)) ++generation_;
  const auto attached = co_await attach(guest, folder);
  const std::uint64_t revision = context_.repository.revision(folder.binding.key);
  Result<workspace::Synced> synced =
      attached ? Result<workspace::Synced>() : Failure(attached.error());
  if (attached) {
    synced = co_await async::offload(Lane::sync, [&] {
      GuestFolder remote(guest, folder.binding, record_.spec.user);
      return workspace::sync(context_.repository, folder.binding, remote,
                             {occasion.cause, folder.last_scan, occasion.is_full});
    });
    folder.seen_revision = revision;
  }

  FolderReport report{folder.binding};
  if (synced) report.synced = std::move(*synced);
  if (!synced) report.error = explain(folder.binding, synced.error());
  folder.error = report.error;
  if (report.error && report.error->code != Errc::sandbox_not_found) {
    context_.metrics.add(Metrics::Name::commits, {{"outcome", "failed"}});
    log::warning("sync_failed", {{"sandbox", record_.name},
                                 {"folder", folder.binding.folder},
                                 {"code", name_of(report.error->code)}});
  } else if (report.synced.made_version && !folder.binding.is_work()) {
    context_.metrics.add(Metrics::Name::commits, {{"outcome", "version"}});
    context_.journal.announce(record_, "workspace.committed",
                              {{"workspace", folder.binding.key.name},
                               {"version", report.synced.version},
                               {"cause", occasion.cause}});
    log::info("committed", {{"sandbox", record_.name},
                            {"workspace", folder.binding.key.name},
                            {"version", report.synced.version},
                            {"cause", occasion.cause}});
  }
  carry_events(folder.events, report.synced);
  folder.events = {.conflicts = report.synced.conflicts,
                   .refusals = report.synced.refusals,
                   .notes = report.synced.notes};
  co_return report;
}

Async<Result<>> Folders::refresh(const Guest& guest, Folder& folder) {
  if (is_current(folder)) co_return Result<>{};
  const auto turn = co_await folder.turn.lock();
  CO_TRY(co_await attach(guest, folder));
  if (!is_current(folder)) co_await sync(guest, folder, {.cause = "update"});
  co_return Result<>{};
}

Async<Result<>> Folders::bring_up_to_date(Guest guest) {
  for (Folder& folder : folders_) CO_TRY(co_await refresh(guest, folder));
  co_return Result<>{};
}

Async<> Folders::deliver(Guest guest, workspace::Kind kind) {
  for (Folder& folder : folders_) {
    // What is not delivered now is tried again by the next call, or by the timer.
    if (folder.binding.folder == name_of(kind)) ignore(co_await refresh(guest, folder));
  }
}

Async<Report> Folders::save(Guest guest, Occasion occasion) {
  Report report;
  for (Folder& folder : folders_) {
    if (occasion.is_last ? !folder.outlives_sandbox() : folder.binding.flow == Flow::feed) continue;
    const auto turn = co_await folder.turn.lock();
    report.folders.push_back(co_await sync(guest, folder, occasion));
  }
  // A report with a failure in it may reach its caller as no more than that error.
  for (Folder& folder : folders_) {
    if (occasion.is_reported && report.outcome()) folder.events = {};
  }
  co_return report;
}

Async<Result<Report>> Folders::describe() {
  co_return co_await context_.with_store([this](store::Store& /*store*/) -> Result<Report> {
    Report report;
    for (const Folder& folder : folders_) {
      if (folder.binding.flow == Flow::feed) continue;
      report.folders.push_back(
          {folder.binding, TRY(workspace::last_sync(context_.repository, folder.binding))});
    }
    return report;
  });
}

Async<Result<Report>> Folders::describe_last() {
  Report report;
  Report all = CO_TRY(co_await describe());
  for (FolderReport& part : all.folders) {
    const auto folder = std::ranges::find(folders_, part.binding.folder,
                                          [](const Folder& each) { return each.binding.folder; });
    workspace::Synced events = folder->events;
    carry_events(events, part.synced);
    if (folder->outlives_sandbox()) report.folders.push_back(std::move(part));
  }
  co_return report;
}

Report Folders::report_failure(const Error& error) const {
  Report report;
  for (const Folder& folder : folders_) {
    if (!folder.outlives_sandbox()) continue;
    report.folders.push_back(
        {folder.binding, folder.events, folder.error.value_or(explain(folder.binding, error))});
  }
  return report;
}

Async<> Folders::do_round(Guest guest) {
  // Asked before the scan: if nothing is running by then, only a later call can change files.
  const bool had_changes = std::exchange(may_have_changes_, false);
  const auto tasks = co_await reply_to<wire::CommandList>(guest->send_aside(wire::List{}));
  bool has_failed = !tasks;
  for (Folder& folder : folders_) {
    const auto turn = co_await folder.turn.lock();
    if (guest->why_closed()) co_return;
    if (record_.ephemeral && folder.binding.is_work()) continue;  // It will not wake again.
    if (is_current(folder) && !folder.error && !(had_changes && folder.takes_changes())) continue;
    if (folder.rounds_to_skip > 0) {
      --folder.rounds_to_skip;
      has_failed = true;
      continue;
    }
    const bool is_saved = !(co_await sync(guest, folder, {.cause = "timer"})).error;
    has_failed = has_failed || !is_saved;
    folder.failed_rounds = is_saved ? 0 : std::min(folder.failed_rounds + 1, most_failures_counted);
    folder.rounds_to_skip = is_saved ? 0 : (1 << (folder.failed_rounds - 1)) - 1;
  }
  may_have_changes_ = may_have_changes_ || has_failed || tasks->is_busy;
}

Async<std::vector<async::Mutex::Guard>> Folders::hold_still() {
  std::vector<async::Mutex::Guard> turns;
  for (Folder& folder : folders_) turns.push_back(co_await folder.turn.lock());
  co_return turns;
}

}  // namespace berth::broker
