#include "broker/builds/cleanups.hpp"

#include "base/files.hpp"
#include "base/log.hpp"
#include "broker/context.hpp"

namespace berth::broker {

using store::ArtifactKind;
using store::CleanupRecord;
using store::Store;

Async<Result<>> Cleanups::load() {
  for (const CleanupRecord& record :
       CO_TRY(co_await context_.with_store([](Store& store) { return store.cleanups(); }))) {
    add(record);
  }
  co_return Result<>{};
}

Async<> Cleanups::run_for_ever() {
  while (!context_.is_draining) {
    is_due_ = false;
    co_await try_all();
    co_await due_.until([this] { return is_due_; },
                        Clock::now() + context_.lifecycle.reconcile_interval);
  }
}

void Cleanups::add(const CleanupRecord& record) {
  by_artifact_.emplace(record.artifact, Entry{record});
  wake();
}

Async<> Cleanups::add_and_try(const CleanupRecord& record) {
  if (by_artifact_.emplace(record.artifact, Entry{record}).second)
    co_return co_await attempt(record.artifact);
  wake();
}

void Cleanups::wake() {
  if (by_artifact_.empty()) return;
  is_due_ = true;
  due_.notify();
}

std::vector<Cleanups::Entry> Cleanups::list(const std::string& owner) const {
  std::vector<Entry> entries;
  for (const auto& [artifact, entry] : by_artifact_) {
    if (entry.record.owner == owner) entries.push_back(entry);
  }
  return entries;
}

Async<std::vector<Finding>> Cleanups::examine() {
  co_await try_all();
  std::map<std::string, std::vector<std::string>> obstacles;
  for (const auto& [artifact, entry] : by_artifact_) {
    if (!entry.obstacle || entry.obstacle->code == Errc::conflict) continue;
    obstacles[entry.record.provider].push_back(entry.obstacle->message);
  }
  std::vector<Finding> findings;
  findings.reserve(obstacles.size());
  for (const auto& [provider, reasons] : obstacles) {
    findings.push_back({"cleanup", Finding::Verdict::warning,
                        format("{} to be removed from the {} provider; `berth image ls` lists what",
                               reasons.size() == 1 ? "1 image is still"
                                                   : format("{} images are still", reasons.size()),
                               provider),
                        reasons.front()});
  }
  co_return findings;
}

Async<> Cleanups::try_all() {
  std::vector<std::string> artifacts;
  artifacts.reserve(by_artifact_.size());
  for (const auto& [artifact, entry] : by_artifact_) artifacts.push_back(artifact);
  for (const std::string& artifact : artifacts) co_await attempt(artifact);
}

Async<> Cleanups::attempt(std::string artifact) {
  co_await tried_.until([&] {
    return !by_artifact_.contains(artifact) || !by_artifact_.at(artifact).is_being_tried;
  });
  const auto found = by_artifact_.find(artifact);
  if (found == by_artifact_.end()) co_return;
  Entry& entry = found->second;
  entry.is_being_tried = true;
  const Result<> removed = co_await remove(entry.record);
  entry.is_being_tried = false;
  if (removed) {
    log::info("cleaned_up", {{"provider", entry.record.provider}, {"name", entry.record.name}});
    by_artifact_.erase(found);
  } else {
    entry.obstacle = removed.error();
  }
  tried_.notify();
}

Async<Result<>> Cleanups::remove(const CleanupRecord& record) {
  const Build::Handle build = context_.builds.with_artifact(record.artifact);
  if (build && build->users > 0) co_return fail(Errc::conflict, "a sandbox is starting from it");
  if (record.artifact_kind == ArtifactKind::files) {
    const std::string path = format("{}/builds/{}/files", context_.home, record.artifact);
    CO_TRY(co_await async::offload(async::Lane::blocking,
                                   [&] { return remove_tree(AT_FDCWD, path); }));
  } else {
    const bool is_image = record.artifact_kind == ArtifactKind::image;
    if (is_image) CO_TRY(co_await retire(record.artifact));
    if (is_image) co_await context_.spares.clear(record.artifact);
    provider::Provider& provider = *CO_TRY(context_.provider(record.provider));
    // One that can make no sandbox may still be able to remove things.
    const Result<> removed = co_await (is_image ? provider.remove_image(record.artifact)
                                                : provider.remove_snapshot(record.artifact));
    if (!removed && removed.error().code != Errc::conflict) {
      const bool is_allowed = context_.allowed_provider(record.provider).has_value();
      co_return fail(
          Errc::unavailable,
          "restore the broker's access to the {0} provider (providers.{0} {1}in berth.yaml): {2}",
          record.provider, is_allowed ? "" : "and allowed_providers ", removed.error().message);
    }
    CO_TRY(removed);
  }
  co_return co_await context_.with_store([&](Store& store) {
    return context_.repository.freeing_transaction([&] { return store.erase(record); });
  });
}

}  // namespace berth::broker
