#pragma once

#include "broker/sandboxes.hpp"

// A preview is one port of one sandbox, served under a host name of its own: PORT-ID.DOMAIN.
namespace berth::broker {

struct Preview {
  std::string sandbox_id;
  std::uint16_t port = 0;
};

// Nothing if the value of this Host header is not of that form, whatever its port.
std::optional<Preview> preview_at(const PreviewSite& site, std::string_view host);

// What follows PORT-ID and a dot.
std::string domain_of(const PreviewSite& site);
std::string origin_of(const PreviewSite& site, const Preview& preview);

// A credential that is good for `terms` on this sandbox. Nothing is stored. It is void once the
// owner's token has been replaced.
std::string sign_for(const Context& context, const Sandbox& sandbox, std::string_view terms);

// "EXPIRY-SIGNATURE"
std::string sign_preview(const Context& context, const Sandbox& sandbox, std::uint16_t port,
                         std::int64_t expires_ms);
// 0 if the token is not one for this preview.
std::int64_t expiry_of_preview(const Context& context, const Sandbox& sandbox, std::uint16_t port,
                               std::string_view token);

}  // namespace berth::broker
