#include <array>

#include "api/rest/call.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

constexpr std::int64_t largest_quota = 1'000'000;

json::Object describe_token(const Call& call, const store::MemberRecord& member) {
  json::Object quotas{{"sandboxes", member.quotas.sandboxes},
                      {"workspaces", member.quotas.workspaces},
                      {"images", member.quotas.images}};
  const json::Object most = view_of(member.quotas.most);
  quotas.insert(most.begin(), most.end());
  json::Object view{{"name", member.name},
                    {"egress", view_of(member.egress_ceiling)},
                    {"quotas", std::move(quotas)},
                    {"sandboxes", call.broker.sandboxes.list(member.name).size()},
                    {"revoked", member.token_digest.empty()},
                    {"createdAt", format_time(member.created_ms)}};
  if (member.rotated_ms != 0) view["rotatedAt"] = format_time(member.rotated_ms);
  return view;
}

Async<Result<>> reply_with_member(Call& call, int status, const std::string& name,
                                  const std::string& token = "") {
  json::Object view = describe_token(call, CO_TRY(call.broker.context.members.find(name)));
  if (!token.empty()) view["token"] = token;
  co_return co_await call.reply(status, std::move(view));
}

// Finishes `fields`.
Result<broker::MemberTerms> read_terms(Fields& fields) {
  broker::MemberTerms terms;
  if (const auto* value = fields.value("quotas")) {
    Fields quotas(*value, "quotas.");
    terms = {.sandboxes = quotas.integer("sandboxes", 0, largest_quota),
             .workspaces = quotas.integer("workspaces", 0, largest_quota),
             .images = quotas.integer("images", 0, largest_quota),
             .most{.cpu_cores = quotas.number("cpuCores"),
                   .memory_mib = quotas.integer("memoryMib"),
                   .max_processes = quotas.integer("maxProcesses"),
                   .disk_mib = quotas.integer("diskMib")}};
    TRY(quotas.finish());
  }
  if (const auto* egress = fields.value("egress"))
    terms.egress_ceiling = TRY(read_egress(*egress, "egress."));
  TRY(fields.finish());
  return terms;
}

Async<Result<>> list_tokens(Call& call) {
  Page page = CO_TRY(Page::of(call));
  for (const store::MemberRecord& member : call.broker.context.members.list()) {
    page.offer(member.name, [&] { return describe_token(call, member); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> create_token(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::string name = fields.text("name").value_or("");
  const broker::MemberTerms terms = CO_TRY(read_terms(fields));
  const std::string token = CO_TRY(co_await call.broker.context.members.create(name, terms));
  co_return co_await reply_with_member(call, 201, name, token);
}

Async<Result<>> inspect_token(Call& call) {
  co_return co_await reply_with_member(call, 200, call.path_value("member"));
}

Async<Result<>> change(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  broker::MemberTerms terms = CO_TRY(read_terms(fields));
  if (CO_TRY(call.flag("add")) && terms.egress_ceiling) {
    const auto member = CO_TRY(call.broker.context.members.find(call.path_value("member")));
    terms.egress_ceiling =
        CO_TRY(egress::normalise(egress::unite(member.egress_ceiling, *terms.egress_ceiling)));
  }
  CO_TRY(co_await call.broker.change_member(call.path_value("member"), terms));
  co_return co_await inspect_token(call);
}

Async<Result<>> rotate(Call& call) {
  const std::string& name = call.path_value("member");
  const std::string token = CO_TRY(co_await call.broker.context.members.rotate(name));
  co_return co_await reply_with_member(call, 200, name, token);
}

Async<Result<>> revoke(Call& call) {
  CO_TRY(co_await call.broker.revoke(call.path_value("member")));
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> token_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/tokens", "cursor limit", for_operator<list_tokens>},
      Route{"POST", "/v1/tokens", "", for_operator<create_token>},
      Route{"GET", "/v1/tokens/{member}", "", for_operator<inspect_token>},
      Route{"PATCH", "/v1/tokens/{member}", "add", for_operator<change>},
      Route{"DELETE", "/v1/tokens/{member}", "", for_operator<revoke>},
      Route{"POST", "/v1/tokens/{member}/rotate", "", for_operator<rotate>},
  };
  return routes;
}

}  // namespace berth::api
