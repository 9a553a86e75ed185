#include "api/e2b/templates.hpp"

#include <algorithm>
#include <set>

namespace berth::api::e2b {
namespace {

using store::TemplateRecord;

constexpr std::size_t earlier_rows_kept = 100;

std::string id_of(const broker::Sandbox& snapshot) {
  const std::string name = identity_of(snapshot.record()).snapshot_name;
  return name.empty() ? snapshot.record().id : name;
}

// The best image that there is for it. The host's programs will do if there is no other.
Async<Result<std::string>> image_of_built_in(api::Call& call, const std::string& name) {
  broker::Context& context = call.broker.context;
  const std::string& provider = context.policy.default_provider;
  const auto description = co_await CO_TRY(context.allowed_provider(provider))->describe();
  CO_TRY(description.available());
  if (!description.capabilities.writable_root) {
    co_return fail(Errc::unsupported,
                   "E2B's templates have a writable root, which the {} provider cannot give here; "
                   "use native, with berthd as root",
                   provider);
  }
  std::vector<std::string> images{std::string(base_image)};
  if (name != base_image) images.emplace(images.begin(), interpreter_image);
  if (description.capabilities.writable_host_image) images.emplace_back(host_image);
  for (const std::string& image : images) {
    if (co_await call.broker.images.choose(call.owner, image, provider, description.capabilities))
      co_return image;
  }
  co_return fail(
      Errc::not_found,
      "the template {} needs the image {}; the operator makes it with `images/base/build{}`",
      quote(name), images.front(), name == base_image ? "" : " --interpreter");
}

}  // namespace

bool is_built_in(std::string_view name) {
  return name == base_image || name == "code-interpreter-v1";
}

Result<> validate_tag(std::string_view tag) {
  return validate_plain_name("a template's tag", tag);
}

Result<TemplateName> TemplateName::parse(std::string_view text) {
  const auto colon = text.find(':');
  TemplateName parsed{lower_case(text.substr(0, colon))};
  if (colon != std::string_view::npos) parsed.tag = text.substr(colon + 1);
  TRY(validate_plain_name("a template's name", parsed.name));
  TRY(validate_tag(parsed.tag));
  return parsed;
}

Async<json::Array> notes_on_templates(api::Call& call) {
  const auto image = co_await image_of_built_in(call, std::string(base_image));
  json::Array notes;
  if (!image) notes.emplace_back(image.error().message);
  if (image == host_image) {
    notes.emplace_back(
        "there is no image base, so the template base has this host's programs, and no package "
        "manager; `images/base/build` makes the image");
  }
  co_return notes;
}

Async<Result<std::vector<TemplateRecord>>> tags_of(Call& call, const std::string& name) {
  co_return co_await call.broker.context.with_store(
      [&](store::Store& store) { return store.templates(call.owner, name); });
}

bool is_usable(const broker::Broker& broker, const TemplateRecord& tag) {
  const auto build = broker.context.builds.find(tag.owner, tag.build);
  return build && (*build)->record.state == broker::BuildState::ready &&
         broker.images.find(tag.owner, tag.image, broker.context.policy.default_provider)
             .has_value();
}

Async<Result<Template>> find_template(Call& call, const std::string& reference) {
  if (const auto wanted = TemplateName::parse(reference)) {
    if (Handle snapshot = is_built_in(wanted->name) ? nullptr : find_snapshot(call, reference))
      co_return Template{.snapshot = std::move(snapshot)};
    for (TemplateRecord& tag : CO_TRY(co_await tags_of(call, wanted->name))) {
      if ((tag.tag == wanted->tag || tag.id == wanted->tag) && is_usable(call.broker, tag))
        co_return Template{.built = std::move(tag)};
    }
    if (is_built_in(wanted->name) && wanted->tag == TemplateName{}.tag) {
      std::string image = CO_TRY(co_await image_of_built_in(call, wanted->name));
      co_return Template{.built{.name = wanted->name, .image = std::move(image)}};
    }
  }
  co_return fail(Errc::not_found,
                 "the template {} was not found; berth has base and code-interpreter-v1, and "
                 "Template.build makes others",
                 quote(reference));
}

Result<> check_room_for_tags(store::Store& store, const TemplateRecord& record,
                             std::span<const std::string> tags) {
  constexpr std::size_t most = 1000;
  std::set<std::string> names(tags.begin(), tags.end());
  for (const TemplateRecord& row : TRY(store.templates(record.owner, record.name)))
    names.insert(row.tag);
  if (names.size() <= most) return {};
  return fail(Errc::too_large, "a template may have {} tags at most; remove some", most);
}

Async<Result<>> tidy_template(broker::Broker& broker, std::string owner, std::string name,
                              std::function<bool(const TemplateRecord&)> is_unwanted) {
  broker::Context& context = broker.context;
  const auto read = [&](store::Store& store) { return store.templates(owner, name); };
  const std::vector<TemplateRecord> tags = CO_TRY(co_await context.with_store(read));
  std::set<std::string> served_tags;
  std::set<std::string> wanted_builds;
  std::vector<TemplateRecord> doomed;
  // The rows of earlier builds are kept for a while, since a client may still be asking after one.
  for (std::size_t earlier = 0; const TemplateRecord& tag : tags) {
    const auto build = context.builds.find(owner, tag.build);
    const bool is_dropped = is_unwanted && is_unwanted(tag);
    const bool is_under_way = build && !(*build)->is_over();
    if (!is_dropped &&
        (is_under_way || (is_usable(broker, tag) && served_tags.insert(tag.tag).second))) {
      wanted_builds.insert(tag.build);
    } else if (is_dropped || !build || ++earlier > earlier_rows_kept) {
      doomed.push_back(tag);
    }
  }
  for (const TemplateRecord& tag : tags) {
    const auto build = context.builds.find(owner, tag.build);
    if (!build || wanted_builds.contains(tag.build)) continue;
    if (!(*build)->is_over()) (*build)->abort({Errc::conflict, "its template was deleted"});
    CO_TRY(co_await context.builds.supersede(*build));
  }
  co_return co_await context.with_store([&](store::Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      for (const TemplateRecord& tag : doomed) TRY(store.erase(tag));
      return {};
    });
  });
}

std::vector<Handle> snapshots_of(const Call& call) {
  std::vector<Handle> snapshots = call.broker.sandboxes.list(call.owner);
  std::erase_if(snapshots, [](const Handle& each) {
    return each->record().e2b.empty() || each->record().term.ends_ms != 0 || each->is_removing();
  });
  std::ranges::sort(snapshots, std::greater{}, [](const Handle& each) {
    return std::tie(each->record().created_ms, each->record().id);
  });
  return snapshots;
}

Handle find_snapshot(const Call& call, const std::string& reference) {
  const auto wanted = TemplateName::parse(reference);
  if (!wanted) return nullptr;
  for (const Handle& snapshot : snapshots_of(call)) {
    if (snapshot->record().id == wanted->name || id_of(*snapshot) == wanted->text())
      return snapshot;
  }
  return nullptr;
}

Result<> check_not_a_snapshots(const Call& call, const std::string& name) {
  for (const Handle& snapshot : snapshots_of(call)) {
    if (id_of(*snapshot).starts_with(name + ":"))
      return fail(Errc::conflict, "{} is a snapshot's name; choose another", quote(name));
  }
  return {};
}

json::Object snapshot_view(const broker::Sandbox& snapshot) {
  const std::string id = id_of(snapshot);
  json::Array names;
  if (id != snapshot.record().id) names.emplace_back(id);
  return {{"snapshotID", id}, {"names", std::move(names)}};
}

}  // namespace berth::api::e2b
