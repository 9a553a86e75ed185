#include <array>

#include "api/rest/call.hpp"
#include "api/rest/views.hpp"
#include "base/text.hpp"
#include "broker/files.hpp"

namespace berth::api {
namespace {

using wire::FileAction;

// From the query parameters that the file routes have in common.
Result<wire::StartFileJob> job_of(const Call& call, FileAction action) {
  wire::StartFileJob job{.action = action,
                         .path = TRY(call.required("path")),
                         .user = call.query_value("user").value_or(""),
                         .recursive = TRY(call.flag("recursive")),
                         .follow = TRY(call.flag("follow"))};
  if (http::find_header(call.exchange.request().headers, "Content-Range")) {
    return fail(Errc::invalid_request, "a file is uploaded whole; leave Content-Range out");
  }
  if (action == FileAction::move) job.destination = TRY(call.required("to"));
  if (action == FileAction::change_mode) TRY(call.required("mode"));
  if (const auto text = call.query_value("mode")) {
    job.mode = parse_number<std::uint32_t>(*text, 8);
    if (!job.mode || *job.mode > 07777) {
      return fail(Errc::invalid_request, "'mode' must be in octal, as in 0755, not {}",
                  quote(*text));
    }
  }
  return job;
}

// "bytes=5-9", "bytes=5-" or "bytes=-5".
Result<> read_range(std::string_view header, wire::StartFileJob& job) {
  constexpr std::string_view unit = "bytes=";
  const auto ends = split(header.starts_with(unit) ? header.substr(unit.size()) : "", '-');
  if (ends.size() == 2) {
    job.first = parse_number<std::uint64_t>(ends[0]);
    job.last = parse_number<std::uint64_t>(ends[1]);
    const bool well_formed = (job.first || ends[0].empty()) && (job.last || ends[1].empty());
    if (well_formed && (job.first || job.last) && job.first <= job.last.value_or(UINT64_MAX))
      return {};
  }
  return fail(Errc::invalid_request, "Range must be one range of bytes, as in bytes=0-499");
}

Async<Result<broker::FileJob>> start_job(Call& call, wire::StartFileJob job) {
  const auto sandbox = CO_TRY(call.sandbox());
  co_return co_await start_file_job(*sandbox, std::move(job));
}

Async<Result<>> download_file(Call& call) {
  auto request = CO_TRY(job_of(call, FileAction::read));
  // No validator is given out, so none in an If-Range can match, and the whole file is due.
  const http::Headers& headers = call.exchange.request().headers;
  const auto range_header =
      http::find_header(headers, "If-Range") ? std::nullopt : http::find_header(headers, "Range");
  if (range_header) CO_TRY(read_range(*range_header, request));
  const auto job = CO_TRY(co_await start_job(call, std::move(request)));

  const auto& range = job.started.range;
  http::Response response{200,
                          {{"Content-Type", "application/octet-stream"},
                           {"Accept-Ranges", "bytes"},
                           {"Berth-Mode", mode_text(job.started.file.mode)}}};
  if (range_header && range) {
    response.status = 206;
    response.headers.emplace_back(
        "Content-Range", format("bytes {}-{}/{}", range->offset, range->offset + range->length - 1,
                                job.started.file.size));
  }
  co_return co_await call.reply_with_output(*job.task, response,
                                            range ? http::BodyLength(range->length) : std::nullopt);
}

Async<Result<>> download_folder(Call& call) {
  auto request = CO_TRY(job_of(call, FileAction::pack));
  const auto job = CO_TRY(co_await start_job(call, std::move(request)));
  const http::Response response{200, {{"Content-Type", "application/x-tar"}}};
  co_return co_await call.reply_with_output(*job.task, response, std::nullopt);
}

Async<Result<wire::Listing>> perform(Call& call, wire::StartFileJob request) {
  const bool has_input =
      request.action == FileAction::write || request.action == FileAction::unpack;
  const auto job = CO_TRY(co_await start_job(call, std::move(request)));
  if (has_input) co_return co_await broker::upload(*job.task, call.body_source());
  const auto watch = call.exchange.on_hangup([&] { job.task->interrupt(); });
  co_return co_await await_listing(*job.task);
}

template <FileAction Action>
Async<Result<>> act_on_file(Call& call) {
  auto request = CO_TRY(job_of(call, Action));
  const auto listing = CO_TRY(co_await perform(call, std::move(request)));
  if (listing.entries.empty()) co_return co_await call.reply_empty();
  co_return co_await call.reply(200, view_of(listing.entries.front()));
}

Async<Result<>> list_files(Call& call) {
  Page page = CO_TRY(Page::of(call));
  auto request = CO_TRY(job_of(call, FileAction::list));
  request.after = page.after();
  request.limit = static_cast<std::uint32_t>(page.limit());
  const auto listing = CO_TRY(co_await perform(call, std::move(request)));
  for (const auto& entry : listing.entries) page.offer(entry.name, [&] { return view_of(entry); });
  co_return co_await call.reply(200, page.finish(listing.more));
}

}  // namespace

std::span<const Route> file_routes() {
  using enum FileAction;
  static constexpr std::array routes{
      Route{"GET", "/v1/sandboxes/{name}/files", "path user", download_file},
      Route{"PUT", "/v1/sandboxes/{name}/files", "path user mode", act_on_file<write>},
      Route{"DELETE", "/v1/sandboxes/{name}/files", "path user recursive", act_on_file<remove>},
      Route{"GET", "/v1/sandboxes/{name}/files/stat", "path user follow", act_on_file<stat>},
      Route{"GET", "/v1/sandboxes/{name}/files/list", "path user cursor limit", list_files},
      Route{"POST", "/v1/sandboxes/{name}/files/mkdir", "path user mode",
            act_on_file<make_directory>},
      Route{"POST", "/v1/sandboxes/{name}/files/move", "path user to", act_on_file<move>},
      Route{"POST", "/v1/sandboxes/{name}/files/chmod", "path user mode", act_on_file<change_mode>},
      Route{"GET", "/v1/sandboxes/{name}/files/archive", "path user", download_folder},
      Route{"PUT", "/v1/sandboxes/{name}/files/archive", "path user", act_on_file<unpack>},
  };
  return routes;
}

}  // namespace berth::api
