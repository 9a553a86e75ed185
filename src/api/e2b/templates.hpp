#pragma once

#include "api/e2b/call.hpp"

// What the name of a template stands for: a snapshot, one that was built, or a built-in one.
namespace berth::api::e2b {

struct TemplateName {
  std::string name;
  std::string tag = "default";

  // NAME or NAME:TAG
  static Result<TemplateName> parse(std::string_view text);
  [[nodiscard]] std::string text() const { return format("{}:{}", name, tag); }
};

bool is_built_in(std::string_view name);
Result<> validate_tag(std::string_view tag);
Result<> check_room_for_tags(store::Store& store, const store::TemplateRecord& record,
                             std::span<const std::string> tags);

struct Template {
  Handle snapshot;
  store::TemplateRecord built;  // A built-in one has only its name and image.
};

// Fails with `not_found`.
Async<Result<Template>> find_template(Call& call, const std::string& reference);

// What the built-in templates lack here.
Async<json::Array> notes_on_templates(api::Call& call);

// Newest first, with the builds that have failed or are under way.
Async<Result<std::vector<store::TemplateRecord>>> tags_of(Call& call, const std::string& name);
bool is_usable(const broker::Broker& broker, const store::TemplateRecord& tag);

// Forgets the builds that no tag stands for any more, and has their images removed.
Async<Result<>> tidy_template(broker::Broker& broker, std::string owner, std::string name,
                              std::function<bool(const store::TemplateRecord&)> is_unwanted = {});

// The owner's, newest first.
std::vector<Handle> snapshots_of(const Call& call);
Handle find_snapshot(const Call& call, const std::string& reference);
Result<> check_not_a_snapshots(const Call& call, const std::string& name);
json::Object snapshot_view(const broker::Sandbox& snapshot);

}  // namespace berth::api::e2b
