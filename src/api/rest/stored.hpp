#pragma once

#include "api/rest/call.hpp"
#include "tree/compare.hpp"
#include "tree/records.hpp"

// What the routes for stored files have in common. The store blocks, so they work off the loop.
namespace berth::api {

// Runs `work(repository)` and resumes with its value.
template <typename Work>
auto with_repository(Call& call, Work work, async::Lane lane = async::Lane::blocking)
    -> Async<std::invoke_result_t<Work, workspace::Repository&>> {
  broker::Context& context = call.broker.context;
  std::shared_ptr<void> place;
  if (lane == async::Lane::transfer)
    place = co_await context.share_of(call.owner).transfers.enter();
  co_return co_await async::offload(lane, [&] { return work(context.repository); });
}

// The workspace in the path.
workspace::Key key_of(const Call& call);
// That workspace, at the version in this query parameter if it is given.
Result<workspace::Reference> reference_of(const Call& call, std::string_view parameter = "version");

// For an offloaded job.
tree::Source blocking_body(Call& call);

// Streams what `produce` writes, off the loop. The response begins with its first bytes, so an
// error before then is reported as usual. One after cuts the response short.
Async<Result<>> stream_reply(Call& call, const http::Response& response, http::BodyLength length,
                             const std::function<Result<>(const tree::Sink&)>& produce);

// Replies with a page of the paths that differ, or with the patch.
Async<Result<>> reply_with_changes(Call& call, const tree::Side& before, const tree::Side& after);
Async<Result<>> reply_with_patch(Call& call, const tree::Side& before, const tree::Side& after);

}  // namespace berth::api
