#include <algorithm>
#include <array>

#include "api/e2b/bodies.hpp"
#include "api/e2b/files.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"

// envd's plain HTTP: uploads, downloads and the health check.
namespace berth::api::e2b {
namespace {

constexpr std::size_t max_file_metadata_bytes = 4096;
constexpr std::size_t max_files_in_form = 100'000;

// A signed URL may be given to a page anywhere. What it serves must not act as a page of this
// origin.
http::Headers headers_for(std::string_view content_type) {
  return {{"Content-Type", std::string(content_type)},
          {"Access-Control-Allow-Origin", "*"},
          {"Content-Security-Policy", "sandbox"},
          {"X-Content-Type-Options", "nosniff"}};
}

std::string_view content_type_of(std::string_view name) {
  constexpr auto types = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{".gif", "image/gif"},
       {".jpeg", "image/jpeg"},
       {".jpg", "image/jpeg"},
       {".json", "application/json"},
       {".mp4", "video/mp4"},
       {".png", "image/png"},
       {".svg", "image/svg+xml"},
       {".txt", "text/plain; charset=utf-8"},
       {".webp", "image/webp"}});
  for (const auto& [ending, type] : types) {
    if (name.ends_with(ending)) return type;
  }
  return "application/octet-stream";
}

Async<Result<>> download(Call& call) {
  auto request = file_job(call, wire::FileAction::read, call.query_value("path").value_or(""));
  CO_TRY(co_await call.reach());
  const auto [job, started] = CO_TRY(co_await start_file_job(*call.target, std::move(request)));
  const auto watch = call.on_cut([&] { job->interrupt(); });
  http::Response response{200, headers_for(content_type_of(started.file.name))};
  response.headers.emplace_back("Content-Disposition",
                                "inline; filename*=UTF-8''" + percent_encode(started.file.name));
  co_return co_await call.reply_with_output(
      *job, response, started.range ? http::BodyLength(started.range->length) : std::nullopt);
}

Result<std::vector<wire::Attribute>> read_metadata(const http::Request& request) {
  constexpr std::string_view prefix = "x-metadata-";
  std::vector<wire::Attribute> metadata;
  std::size_t size = 0;
  for (const auto& [header, value] : request.headers) {
    const std::string name = lower_case(header);
    if (!name.starts_with(prefix)) continue;
    metadata.push_back({name.substr(prefix.size()), value});
    size += name.size() - prefix.size() + value.size();
  }
  if (size <= max_file_metadata_bytes) return metadata;
  return fail(Errc::invalid_request, "a file's metadata may be {} bytes at most",
              max_file_metadata_bytes);
}

Async<Result<json::Object>> write(Call& call, const std::string& path, const Source& source) {
  if (path.empty())
    co_return fail(Errc::invalid_request, "give the query a `path`, or the part a filename");
  auto request = file_job(call, wire::FileAction::write, path);
  request.attributes = CO_TRY(read_metadata(call.exchange.request()));
  CO_TRY(co_await call.reach());
  const broker::FileJob job = CO_TRY(co_await start_file_job(*call.target, std::move(request)));
  const auto watch = call.broker.terms.on_end(*call.target, [&] { job.task->interrupt(); });
  const wire::Listing listing = CO_TRY(co_await broker::upload(*job.task, source));
  if (listing.entries.empty()) co_return fail(Errc::protocol_error, "the guest described no file");
  const std::string plain = plain_path(listing.entries[0].path);
  json::Object view{{"name", split_path(plain).name}, {"path", plain}, {"type", "file"}};
  add_metadata(view, listing.entries[0]);
  co_return view;
}

// Python's HTTP client doubles a backslash in a file's name, and browsers and Node do not.
std::string path_of_part(const http::Request& request, std::string filename) {
  if (!header_of(request, "User-Agent").contains("python")) return filename;
  for (std::size_t at = 0; (at = filename.find(R"(\\)", at)) != std::string::npos; ++at)
    filename.erase(at, 1);
  return filename;
}

Async<Result<>> upload(Call& call) {
  const http::Request& request = call.exchange.request();
  const std::string_view encoding = header_of(request, "Content-Encoding");
  Source body = call.body_source();
  Gunzip gunzip;
  if (encoding == "gzip") {
    body = [&]() -> Async<Result<std::string>> {
      for (;;) {
        if (gunzip.is_hungry()) gunzip.feed(CO_TRY(co_await call.exchange.read_some()));
        std::string piece = CO_TRY(gunzip.take());
        if (!piece.empty() || !gunzip.is_hungry()) co_return piece;
      }
    };
  } else if (!encoding.empty() && encoding != "identity") {
    co_return not_supported(format("the encoding {}", quote(encoding)), "use gzip, or none");
  }

  const std::string path = call.query_value("path").value_or("");
  const std::string_view type = header_of(request, "Content-Type");
  json::Array written;
  if (type.starts_with("multipart/")) {
    Multipart form = CO_TRY(Multipart::open(type, body));
    const Source content = [&] { return form.read_some(); };
    while (const auto part = CO_TRY(co_await form.next_part())) {
      if (part->name != "file") continue;
      if (written.size() == (path.empty() ? max_files_in_form : 1)) {
        co_return fail(Errc::invalid_request,
                       "a form may have {} files, or one if there is a `path`; {} were written",
                       max_files_in_form, written.size());
      }
      written.emplace_back(CO_TRY(co_await write(
          call, path.empty() ? path_of_part(request, part->filename) : path, content)));
    }
    if (written.empty()) co_return fail(Errc::invalid_request, "the form has no part named `file`");
  } else {
    written.emplace_back(CO_TRY(co_await write(call, path, body)));
  }
  co_return co_await call.exchange.respond({200, headers_for("application/json")},
                                           json::serialize(written));
}

Async<Result<>> check_health(Call& call) {
  CO_TRY(co_await call.reach());
  co_return co_await call.reply_empty();
}

}  // namespace

Result<Handle> find_signer(const Call& call, const Handle& candidate) {
  const auto expiry = call.query_value("signature_expiration");
  const std::string terms = format("{}:{}:{}:", call.query_value("path").value_or(""),
                                   call.exchange.request().method == "GET" ? "read" : "write",
                                   call.query_value("username").value_or(""));
  std::string given = call.query_value("signature").value_or("");
  std::ranges::replace(given, ' ', '+');
  const std::string digest =
      given.starts_with("v1_") ? to_hex(from_base64(given.substr(3)).value_or("")) : "";

  for (const Handle& sandbox : candidate ? std::vector{candidate} : call.broker.sandboxes.all()) {
    if (digest.empty() || sandbox->record().term.ends_ms == 0) continue;
    const std::string token = access_token(call.broker.context, *sandbox);
    const std::string text = terms + token + (expiry ? ":" + *expiry : "");
    if (!equal_in_constant_time(crypto::sha256_hex(text), digest)) continue;
    if (expiry && parse_number<std::int64_t>(*expiry).value_or(0) < unix_time_ms() / 1000)
      return fail(Errc::unauthorized, "signature is already expired");
    return sandbox;
  }
  return fail(Errc::unauthorized, "the signature is not that of any sandbox here");
}

std::span<const Route> transfer_routes() {
  constexpr std::string_view query = "path username signature signature_expiration";
  static constexpr std::array routes{
      Route{"GET", "/files", query, download, Manner::http},
      Route{"POST", "/files", query, upload, Manner::http},
      Route{"GET", "/health", "", check_health, Manner::http, true},
  };
  return routes;
}

}  // namespace berth::api::e2b
