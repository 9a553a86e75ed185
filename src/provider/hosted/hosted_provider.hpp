#pragma once

#include <array>

#include "provider/hosted/choices.hpp"

// The providers whose machines are a vendor's. docs/providers.md explains their options.
namespace berth::provider {

inline constexpr auto daytona_options =
    hosted::options_with({{"api_key"}, {"target"}, {"base_snapshot"}});
inline constexpr auto e2b_options = hosted::options_with(
    {{"api_key"}, {"template"}, {"ttl", {}, check_period}, {"auto_pause", {}, hosted::check_flag}});
inline constexpr auto modal_options = hosted::options_with(
    {{"token_id"}, {"token_secret"}, {"environment"}, {"app"}, {"base_image"}});
inline constexpr auto opencomputer_options =
    hosted::options_with({{"api_key"}, {"template"}, {"anthropic_api_key"}});
inline constexpr auto vercel_options = hosted::options_with({{"token"},
                                                             {"team_id"},
                                                             {"project_id"},
                                                             {"base_image"},
                                                             {"max_vcpus", {}, hosted::check_vcpus},
                                                             {"max_lifetime", {}, check_period}});

std::unique_ptr<Provider> make_daytona(const Context& context);
std::unique_ptr<Provider> make_e2b(const Context& context);
std::unique_ptr<Provider> make_modal(const Context& context);
std::unique_ptr<Provider> make_opencomputer(const Context& context);
std::unique_ptr<Provider> make_vercel(const Context& context);

inline constexpr Kind daytona_kind{
    .name = "daytona", .options = daytona_options, .make = make_daytona, .needs_admission = true};
inline constexpr Kind e2b_kind{"e2b", e2b_options, make_e2b};
inline constexpr Kind modal_kind{"modal", modal_options, make_modal};
inline constexpr Kind opencomputer_kind{"opencomputer", opencomputer_options, make_opencomputer};
inline constexpr Kind vercel_kind{"vercel", vercel_options, make_vercel};

}  // namespace berth::provider
