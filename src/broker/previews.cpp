#include "broker/previews.hpp"

#include "base/text.hpp"

namespace berth::broker {

std::optional<Preview> preview_at(const PreviewSite& site, std::string_view host) {
  const auto dash = host.find('-');
  const auto port = parse_number<std::uint16_t>(host.substr(0, dash));
  const auto target = port ? egress::Target::parse(host, 0) : std::nullopt;
  const auto dot = host.find('.');
  if (!target || dot == std::string_view::npos || dot < dash ||
      target->host.substr(dot) != "." + site.domain) {
    return std::nullopt;
  }
  return Preview{target->host.substr(dash + 1, dot - dash - 1), *port};
}

std::string domain_of(const PreviewSite& site) {
  const std::uint16_t usual_port = site.is_secure ? 443 : 80;
  return egress::with_port(site.domain, site.port == usual_port ? 0 : site.port);
}

std::string origin_of(const PreviewSite& site, const Preview& preview) {
  return format("{}://{}-{}.{}", site.is_secure ? "https" : "http", preview.port,
                preview.sandbox_id, domain_of(site));
}

std::string sign_for(const Context& context, const Sandbox& sandbox, std::string_view terms) {
  return context.sign_as(sandbox.record().owner, format("{}\n{}", terms, sandbox.record().id));
}

std::string sign_preview(const Context& context, const Sandbox& sandbox, std::uint16_t port,
                         std::int64_t expires_ms) {
  return format("{}-{}", expires_ms,
                sign_for(context, sandbox, format("preview\n{}\n{}", port, expires_ms)));
}

std::int64_t expiry_of_preview(const Context& context, const Sandbox& sandbox, std::uint16_t port,
                               std::string_view token) {
  const auto expires_ms = parse_number<std::int64_t>(token.substr(0, token.find('-'))).value_or(0);
  return equal_in_constant_time(sign_preview(context, sandbox, port, expires_ms), token)
             ? expires_ms
             : 0;
}

}  // namespace berth::broker
