#pragma once

#include "workspace/fakes.hpp"
#include "workspace/manage.hpp"
#include "workspace/upkeep.hpp"

namespace berth::test {

// A repository with one workspace, whose blobs and clock the test controls.
class World {
 public:
  explicit World(const tree::Totals& quota = roomy) : quota_(quota) {
    restart();
    must(workspace::create(*repository, key, std::nullopt));
  }

  // Forgets all that a broker keeps in memory.
  void restart() {
    repository.emplace(store_.catalog(), std::make_unique<MemoryBlobs>(disk),
                       workspace::Options{.quota = quota_, .clock = [this] { return now_ms; }});
  }

  std::shared_ptr<workspace::Pool> pool() {
    return repository->pools.open(must(repository->find(key)).pool);
  }

  std::int64_t head() { return must(repository->find(key)).head; }

  // The last step of a commit.
  void publish(const tree::Tree& root) {
    workspace::Workspace found = must(repository->find(key));
    must(repository->catalog.transaction([&]() -> Result<> {
      TRY(repository->add_version(found, {.tree = root}));
      return {};
    }));
  }

  void add_version(const Files& files) {
    workspace::Session objects(pool());
    const tree::Tree root = build_tree(objects, files);
    must(objects.flush());
    publish(root);
  }

  void drop(std::int64_t version) { must(workspace::remove_version(*repository, key, version)); }

  Files files(std::optional<std::int64_t> version = {}) {
    const workspace::View view = must(repository->open({key, version}));
    return files_in(*view.objects, view.version.tree);
  }

  std::vector<std::int64_t> versions() {
    std::vector<std::int64_t> numbers;
    for (const auto& version : must(repository->catalog.versions(key, INT64_MAX, 1000))) {
      numbers.insert(numbers.begin(), version.number);
    }
    return numbers;
  }

  Result<workspace::Tidied> tidy(const workspace::Retention& retention = {}) {
    return workspace::tidy(*repository, key, retention);
  }

  workspace::Verified verify() { return must(workspace::verify(*repository, key)); }

  // The first thing that is wrong, now or after a restart; or "".
  std::string damage() {
    for (int round = 0; round < 2; ++round) {
      const workspace::Verified verified = verify();
      if (!verified.damaged_packs.empty()) return verified.damaged_packs[0];
      if (!verified.damaged_versions.empty()) return verified.damaged_versions[0].second;
      restart();
    }
    return "";
  }

  const workspace::Key key{"owner", "project"};
  Disk disk;
  std::int64_t now_ms = 1'000'000;

 private:
  tree::Totals quota_;
  TempFolder home_;
  store::Store store_ = must(store::Store::open(home_.path("berth.db")));

 public:
  std::optional<workspace::Repository> repository;  // Last, since it uses the rest.
};

inline Result<> enrol(World& world, const store::SandboxRecord& record) {
  return world.repository->catalog.transaction([&]() -> Result<> {
    TRY(workspace::enrol(*world.repository, record));
    return {};
  });
}

inline store::SandboxRecord sandbox_record(const std::string& name,
                                           WorkspaceMode mode = WorkspaceMode::write) {
  return {.owner = "owner", .name = name, .spec{.workspace{.name = "project", .mode = mode}}};
}

// One that has the world's workspace, and has been filled.
class Sandbox {
 public:
  Sandbox(World& world, const std::string& name, WorkspaceMode mode = WorkspaceMode::write)
      : record(sandbox_record(name, mode)), world_(world) {
    must(enrol(world, record));
    must(workspace::attach(*world.repository, binding(), guest));
  }

  [[nodiscard]] workspace::Binding binding() const { return workspace::bindings_of(record).at(0); }

  void write(const std::string& path, std::string_view text) const {
    guest.folder.write(path, text);
  }

  Result<workspace::Synced> sync(bool is_full = false) {
    return workspace::sync(*world_.repository, binding(), guest,
                           {"checkpoint", last_scan_, is_full});
  }

  store::SandboxRecord record;
  FakeGuest guest;

 private:
  World& world_;
  std::optional<tree::Digest> last_scan_;
};

}  // namespace berth::test
