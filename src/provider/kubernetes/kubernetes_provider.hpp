#pragma once

#include <array>

#include "provider/options.hpp"
#include "provider/registry.hpp"

namespace berth::provider {

namespace kubernetes {

Result<> check_name(std::string_view text);
Result<> check_path(std::string_view text);
Result<> check_label(std::string_view text);
Result<> check_toleration(std::string_view text);
Result<> check_image(std::string_view text);
Result<> check_repository(std::string_view text);
Result<> check_percent(std::string_view text);

inline constexpr std::array<std::string_view, 2> policy_choices{"refuse", "accept"};

}  // namespace kubernetes

inline constexpr std::array kubernetes_options{
    Option{.name = "kubeconfig", .check = kubernetes::check_path},
    Option{"context"},
    Option{.name = "namespace", .check = kubernetes::check_name},
    Option{.name = "runtime_class", .check = kubernetes::check_name},
    Option{.name = "node_selector", .check = kubernetes::check_label, .takes_several = true},
    Option{.name = "tolerations", .check = kubernetes::check_toleration, .takes_several = true},
    Option{.name = "pull_secrets", .check = kubernetes::check_name, .takes_several = true},
    Option{.name = "base_image", .check = kubernetes::check_image},
    Option{.name = "registry", .check = kubernetes::check_repository},
    Option{.name = "registry_auth_file", .check = kubernetes::check_path},
    Option{"unenforced_policy", kubernetes::policy_choices},
    Option{.name = "cpu_request_percent", .check = kubernetes::check_percent},
    Option{.name = "memory_request_percent", .check = kubernetes::check_percent},
    Option{.name = "request_timeout", .check = check_period},
    Option{.name = "schedule_timeout", .check = check_period},
    Option{.name = "start_timeout", .check = check_period},
};

std::unique_ptr<Provider> make_kubernetes(const Context& context);

inline constexpr Kind kubernetes_kind{.name = "kubernetes",
                                      .options = kubernetes_options,
                                      .make = make_kubernetes,
                                      .builds_on = "native"};

}  // namespace berth::provider
