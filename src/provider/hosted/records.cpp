#include "provider/hosted/records.hpp"

#include <algorithm>
#include <array>

#include "provider/answers.hpp"

namespace berth::provider::hosted {
namespace {

constexpr std::array<std::string_view, 3> kinds{"base", "named", "captured"};

}  // namespace

json::Object Machine::to_json() const {
  json::Object tokens;
  for (const auto& [key, value] : access) tokens[key] = value;
  return {{"name", name},
          {"id", id},
          {"askedMs", asked_ms},
          {"startedMs", started_ms},
          {"isPaused", is_paused},
          {"isOpen", is_open ? json::Value(*is_open) : json::Value()},
          {"guestSecret", guest_secret},
          {"access", std::move(tokens)}};
}

Machine Machine::from_json(const json::Value& value) {
  Machine machine{text_at(value, {"name"}), text_at(value, {"id"}), number_at(value, {"askedMs"}),
                  number_at(value, {"startedMs"}), flag_at(value, {"isPaused"})};
  if (const bool* is_open = at(value, {"isOpen"}).if_bool()) machine.is_open = *is_open;
  machine.guest_secret = text_at(value, {"guestSecret"});
  if (const json::Object* tokens = at(value, {"access"}).if_object()) {
    for (const auto& token : *tokens) machine.access[token.key()] = text_at(token.value());
  }
  return machine;
}

json::Object Artifact::to_json() const {
  return {{"kind", kinds.at(std::to_underlying(kind))},
          {"name", name},
          {"id", id},
          {"isOurs", is_ours},
          {"sourceName", source_name},
          {"sourceId", source_id}};
}

Artifact Artifact::from_json(const json::Value& value) {
  const auto kind = std::ranges::find(kinds, text_at(value, {"kind"})) - kinds.begin();
  return {static_cast<Kind>(kind % kinds.size()),
          text_at(value, {"name"}),
          text_at(value, {"id"}),
          flag_at(value, {"isOurs"}),
          text_at(value, {"sourceName"}),
          text_at(value, {"sourceId"})};
}

}  // namespace berth::provider::hosted
