#include "api/console/pages.hpp"

#include "api/console/origin.hpp"
#include "api/routing.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "broker/previews.hpp"

namespace berth::api::console {
namespace {

constexpr std::string_view root = "/console/";
constexpr std::string_view front_page = "index.html";

Result<std::map<std::string, std::string, std::less<>>> read_files() {
  const UniqueFd folder = TRY(open_directory(AT_FDCWD, TRY(installed_path("share/berth/console"))));
  std::map<std::string, std::string, std::less<>> files;
  for (const std::string& name : TRY(sorted_names(folder.get())))
    files[name] = TRY(read_file(folder.get(), name, 16 * mib));
  return files;
}

const char* type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".svg")) return "image/svg+xml";
  if (name.ends_with(".woff2")) return "font/woff2";
  return "text/plain; charset=utf-8";
}

std::string policy_for(const broker::PreviewSite& previews) {
  return format(
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
      "font-src 'self'; connect-src 'self'; frame-src {}://*.{}; base-uri 'none'; "
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
      "trusted-types 'none'",
      previews.is_secure ? "https" : "http", domain_of(previews));
}

}  // namespace

Pages Pages::load() {
  Pages pages;
  pages.files_ = read_files();
  return pages;
}

bool Pages::claims(const http::Request& request) {
  const std::string_view path = path_of(request);
  return (request.method == "GET" || request.method == "HEAD") &&
         (path == "/" || path == "/console" || path.starts_with(root));
}

Async<Result<>> Pages::serve(const broker::Context& context, http::Exchange& exchange) const {
  const http::Request& request = exchange.request();
  CO_TRY(check_host(context, request));
  if (!files_) {
    co_return fail(Errc::unavailable,
                   "this berth has no console ({}); `scripts/build` makes it, with Node 18 or "
                   "later. Then restart berthd",
                   files_.error().message);
  }
  // Relative, like every URL in the console, so that a proxy may add a prefix.
  if (!path_of(request).starts_with(root))
    co_return co_await exchange.respond({302, {{"Location", "console/"}}});

  const std::string_view name = path_of(request).substr(root.size());
  const auto file = files_->find(name.empty() ? front_page : name);
  if (file == files_->end())
    co_return fail(Errc::not_found, "the console has no such file; reload its page");
  // A name with a dash has a digest of the content after that.
  const char* caching = file->first.contains('-') ? "max-age=31536000, immutable" : "no-cache";
  const http::Response response{200,
                                {{"Content-Type", type_of(file->first)},
                                 {"Cache-Control", caching},
                                 {"Content-Security-Policy", policy_for(context.preview_site)},
                                 {"X-Content-Type-Options", "nosniff"},
                                 {"Referrer-Policy", "same-origin"},
                                 {"Cross-Origin-Opener-Policy", "same-origin"},
                                 {"Cross-Origin-Resource-Policy", "same-origin"}}};
  co_return co_await exchange.respond(response, file->second);
}

}  // namespace berth::api::console
