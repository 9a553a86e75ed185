#include "broker/version_cache.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/random.hpp"
#include "broker/floor.hpp"
#include "broker/guest_folder.hpp"
#include "tree/browse.hpp"
#include "tree/send.hpp"
#include "workspace/upkeep.hpp"

namespace berth::broker {
namespace {

using async::Lane;
using workspace::Binding;

constexpr std::size_t max_entries = 64;
constexpr std::size_t max_beneath = 8;
constexpr Milliseconds kept_unused = std::chrono::hours(24);

std::uint64_t size_on_disk(const tree::Totals& totals) {
  return totals.bytes + (totals.entries * 4 * kib);
}

// Through an overlay, a write to one name of such a file would not show under the others.
Result<bool> has_hard_links(tree::Objects& objects, const tree::Tree& root) {
  for (const tree::Entry& entry : TRY(tree::read_folder(objects, root.digest))) {
    if (!entry.same_as.empty()) return true;
    if (entry.is_folder() && TRY(has_hard_links(objects, entry.tree))) return true;
  }
  return false;
}

// Makes a machine's /workspace, which is empty or holds `from`, hold `to`.
Result<> fill(workspace::Repository& repository, GuestFolder& folder, workspace::Session& objects,
              const std::optional<tree::Tree>& from, const tree::Tree& to) {
  bool is_exact = false;
  if (from) {
    objects.hold(*from);
    std::optional<tree::Digest> found;
    TRY(workspace::deliver(repository, folder, objects, *from, to, {.last_scan = found}));
    is_exact = found == to.digest;
  } else {
    const auto send = [&](const tree::Sink& sink) { return tree::send(objects, {}, to, sink); };
    is_exact = TRY(folder.restore(to.digest, send)) == GuestFolder::Was::empty;
  }
  return is_exact ? Result<>{} : fail(Errc::conflict, "the files did not come out as the version");
}

Failure given_up() {
  return fail(Errc::conflict, "the version is no longer wanted");
}

}  // namespace

bool VersionCache::holds(const std::string& id) const {
  return std::ranges::any_of(entries_, [&](const Handle& entry) { return entry->snapshot == id; });
}

std::uint64_t VersionCache::bytes() const {
  std::uint64_t total = 0;
  for (const Handle& entry : entries_) {
    if (!entry->is_usable && !entry->is_in_making) continue;
    total += size_on_disk(entry->tree.totals);
    for (const tree::Tree& lower : entry->beneath) {
      const auto is_lower = [&](const Handle& each) { return each->tree == lower; };
      if (std::ranges::none_of(entries_, is_lower)) total += size_on_disk(lower.totals);
    }
  }
  return total;
}

bool VersionCache::suits(const store::SandboxRecord& sandbox) const {
  const SandboxSpec& spec = sandbox.spec;
  return options_.max_bytes > 0 && !context_.is_draining && !spec.settings.disk_mib &&
         !spec.workspace.name.empty() && spec.workspace.mode != WorkspaceMode::read_only &&
         spec.workspace.path == "/workspace";
}

Async<VersionCache::Handle> VersionCache::obtain(const store::SandboxRecord& sandbox,
                                                 const provider::Capabilities& can) {
  if (!can.mounts_versions || !suits(sandbox)) co_return nullptr;
  co_return co_await find_or_make(sandbox, workspace::bindings_of(sandbox).front().key, false);
}

void VersionCache::prepare_after(const store::SandboxRecord& writer) {
  if (suits(writer) && writer.spec.workspace.mode == WorkspaceMode::write)
    async::spawn(prepare(writer));
}

Async<> VersionCache::prepare(store::SandboxRecord writer) {
  const auto provider = context_.allowed_provider(writer.spec.provider);
  if (provider && (co_await (*provider)->describe()).capabilities.mounts_versions)
    co_await find_or_make(writer, {writer.owner, writer.spec.workspace.name}, true);
}

Async<VersionCache::Handle> VersionCache::find_or_make(const store::SandboxRecord& sandbox,
                                                       const workspace::Key& key, bool wants_head) {
  const SandboxSpec& spec = sandbox.spec;
  auto wanted = std::make_shared<Entry>(
      Layout{spec.provider, sandbox.image_id, spec.user, spec.writable_root});
  const auto found = co_await context_.with_store([&](store::Store& /*store*/) -> Result<> {
    workspace::Repository& repository = context_.repository;
    const workspace::Workspace row = TRY(repository.find(key));
    wanted->pool = row.pool;
    wanted->tree = wants_head
                       ? TRY(repository.version_of(row)).tree
                       : TRY(checkout_of(repository, {.key = key, .sandbox = sandbox.name})).tree;
    return {};
  });
  const tree::Totals& totals = wanted->tree.totals;
  if (!found || totals.entries < options_.min_files || size_on_disk(totals) > options_.max_bytes)
    co_return nullptr;

  const auto known = std::ranges::find_if(entries_, [&](const Handle& each) {
    return each->layout == wanted->layout && each->pool == wanted->pool &&
           each->tree == wanted->tree;
  });
  const Handle entry = known != entries_.end() ? *known : wanted;
  if (entry != wanted) entries_.erase(known);
  entries_.push_front(entry);
  entry->last_used = Clock::now();
  if (entry == wanted) {
    entry->snapshot = context_.new_id();
    const Result<> made = co_await make(*entry, spec.settings);
    // If the workspace was removed meanwhile, the packs that were being read were spared.
    co_await async::run_on(
        Lane::blocking, [&] { workspace::clear_if_abandoned(context_.repository, entry->pool); });
    entry->is_in_making = false;
    entry->is_usable = made.has_value();
    one_made_.notify();
    // That it cannot be mounted is worth remembering, and any other failure another try.
    if (!made && made.error().code != Errc::unsupported) entries_.remove(entry);
    if (!made) log::info("version_not_cached", {{"reason", made.error().message}});
    co_await drop([this](const Entry& /*oldest*/) {
      return bytes() > options_.max_bytes || entries_.size() > max_entries;
    });
  }
  co_await one_made_.until([&] { return !entry->is_in_making; });
  co_return entry->is_usable ? entry : nullptr;
}

Async<Result<>> VersionCache::make(Entry& entry, const Settings& settings) {
  CO_TRY(check_floor(context_, size_on_disk(entry.tree.totals)));
  if (CO_TRY(co_await async::offload(Lane::sync, [&] {
        workspace::Session objects(context_.repository.pools.open(entry.pool));
        return has_hard_links(objects, entry.tree);
      }))) {
    co_return fail(Errc::unsupported, "it has hard links");
  }
  // Another version of the workspace most likely differs in little.
  const auto relative = std::ranges::find_if(entries_, [&](const Handle& each) {
    return each->is_usable && each->layout == entry.layout && each->pool == entry.pool;
  });
  if (relative != entries_.end() && (*relative)->beneath.size() < max_beneath) {
    entry.beneath = (*relative)->beneath;
    entry.beneath.push_back((*relative)->tree);
    if (co_await unpack(entry, settings, *relative)) co_return Result<>{};
    entry.beneath.clear();
  }
  co_return co_await unpack(entry, settings, nullptr);
}

// The machine has the id that its snapshot will have.
Async<Result<>> VersionCache::unpack(Entry& entry, const Settings& settings, Handle base) {
  if (context_.is_draining) co_return given_up();
  provider::Provider& provider = *CO_TRY(context_.provider(entry.layout.provider));
  const provider::MachineSpec machine{.id = entry.snapshot,
                                      .guest_secret = random_hex(32),
                                      .image_id = entry.layout.image_id,
                                      .user = entry.layout.user,
                                      .writable_root = entry.layout.writable_root,
                                      .settings = settings,
                                      .supplied = {{"files", true}}};
  const auto work = [&]() -> Async<Result<>> {
    CO_TRY(co_await provider.create(machine, base ? base->snapshot : ""));
    if (context_.is_draining) co_return given_up();
    entry.unpacker = GuestClient::open(provider, machine.id, machine.guest_secret, false);
    const Result<> filled = co_await async::offload(Lane::sync, [&] {
      const Binding binding{"workspace", "/workspace", Binding::Flow::read};
      GuestFolder folder(entry.unpacker, binding, machine.user);
      workspace::Session objects(context_.repository.pools.open(entry.pool));
      objects.hold(entry.tree);
      return fill(context_.repository, folder, objects,
                  base ? std::optional(base->tree) : std::nullopt, entry.tree);
    });
    std::exchange(entry.unpacker, nullptr)->close(given_up().error());
    CO_TRY(filled);
    co_return co_await provider.turn_into_snapshot(machine);
  };
  const Result<> unpacked = co_await work();
  ignore(co_await provider.destroy(machine.id));
  co_return unpacked;
}

// Asks of each that nobody holds, the least recently used first.
Async<> VersionCache::drop(const std::function<bool(const Entry&)>& is_unwanted) {
  for (;;) {
    auto found = entries_.rbegin();
    while (found != entries_.rend() && (found->use_count() > 1 || !is_unwanted(**found))) ++found;
    if (found == entries_.rend()) co_return;
    const Handle entry = std::move(*found);
    entries_.erase(std::next(found).base());
    // Machines that were made from it keep their files.
    ignore(
        co_await context_.providers.at(entry->layout.provider)->remove_snapshot(entry->snapshot));
  }
}

Async<> VersionCache::sweep() {
  for (const Handle& entry : std::vector(entries_.begin(), entries_.end())) {
    const auto roots = co_await context_.with_store(
        [&](store::Store& store) { return store.catalog().roots_in(entry->pool); });
    const auto is_kept = [&](const tree::Tree& version) {
      return !roots || std::ranges::count(*roots, version.digest) > 0;
    };
    if (is_kept(entry->tree) && std::ranges::all_of(entry->beneath, is_kept)) continue;
    if (entry->unpacker) entry->unpacker->close(given_up().error());
    co_await one_made_.until([&] { return !entry->is_in_making; });
    entry->last_used = Clock::now() - kept_unused;
  }
  co_await drop([this](const Entry& entry) {
    return Clock::now() >= entry.last_used + kept_unused || !check_floor(context_);
  });
}

Async<> VersionCache::halt() {
  for (const Handle& entry : entries_) {
    if (entry->unpacker) entry->unpacker->close(given_up().error());
  }
  co_await one_made_.until([this] { return std::ranges::none_of(entries_, &Entry::is_in_making); });
}

}  // namespace berth::broker
