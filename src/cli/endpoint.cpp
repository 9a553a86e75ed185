#include "cli/endpoint.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "http/tcp.hpp"

namespace berth::cli {
namespace {

constexpr const char* url_variable = "SANDBOX_BROKER_URL";
constexpr const char* token_variable = "SANDBOX_BROKER_TOKEN";
constexpr Seconds connect_patience{10};

bool remove_scheme(std::string_view& url, std::string_view scheme) {
  if (!equal_ignoring_case(url.substr(0, scheme.size()), scheme)) return false;
  url.remove_prefix(scheme.size());
  return true;
}

bool fits_in_a_header(std::string_view text) {
  return std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; });
}

// HOST[:PORT][/PREFIX], where an IPv6 host is in brackets.
bool parse_tcp(std::string_view rest, Endpoint& endpoint) {
  if (rest.find_first_of(" ?#@") != std::string_view::npos || !fits_in_a_header(rest)) return false;
  while (rest.ends_with('/')) rest.remove_suffix(1);
  std::string_view host = rest.substr(0, rest.find('/'));
  endpoint.prefix = rest.substr(host.size());
  if (const auto colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    endpoint.port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  endpoint.host = host;
  return !host.empty() && parse_number<std::uint16_t>(endpoint.port) > 0;
}

// Returns a socket to a berth-tls, which ends when that is closed.
Result<UniqueFd> secure(const UniqueFd& socket, std::string host) {
  std::array<int, 2> ends{};
  TRY(check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "make a socket pair"));
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  Pipe complaints = TRY(make_pipe());
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  std::signal(SIGCHLD, SIG_IGN);  // `berth port` starts one for each connection.
  TRY(spawn(std::array{TRY(installed_program("libexec/berth/berth-tls")), host},
            passed_on({"SSL_CERT_FILE", "SSL_CERT_DIR"}),
            std::array{socket.get(), theirs.get(), complaints.write.get()}));
  complaints.write.reset();
  const std::string complaint = TRY(read_all(complaints.read.get(), 64 * kib));
  if (complaint.empty()) return ours;
  return fail(Errc::unavailable,
              "cannot reach the broker over TLS: {}; check {}, and name a private authority's "
              "certificate in SSL_CERT_FILE",
              complaint, url_variable);
}

}  // namespace

std::vector<std::string> passed_on(std::initializer_list<const char*> names) {
  std::vector<std::string> entries;
  for (const char* name : names) {
    if (const auto value = environment_variable(name))
      entries.push_back(format("{}={}", name, *value));
  }
  return entries;
}

Result<UniqueFd> Endpoint::connect() const {
  auto socket = socket_path.empty() ? http::connect_tcp(host, port, connect_patience)
                                    : connect_unix(socket_path);
  if (socket) return is_secure ? secure(*socket, host) : std::move(socket);
  return fail(Errc::unavailable, "the broker is not answering: {}", socket.error().message);
}

Result<Endpoint> parse_endpoint(std::string_view url) {
  Endpoint endpoint{.url = std::string(url)};
  if (remove_scheme(url, "unix://")) {
    endpoint.socket_path = url;
    if (url.starts_with('/')) return endpoint;
  } else if (remove_scheme(url, "http://")) {
    if (parse_tcp(url, endpoint)) return endpoint;
  } else if (remove_scheme(url, "https://")) {
    endpoint.is_secure = true;
    endpoint.port = "443";
    if (parse_tcp(url, endpoint)) return endpoint;
  }
  // The value is left out, as it may hold a password.
  return fail(Errc::invalid_request, "{} must be http[s]://HOST[:PORT][/PREFIX] or unix:///PATH",
              url_variable);
}

std::vector<std::string> own_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  return variables;
}

Result<std::optional<Endpoint>> configured_endpoint() {
  const auto url = environment_variable(url_variable);
  const auto token = environment_variable(token_variable);
  if (!url && !token) return std::nullopt;
  if (!url || !token) {
    return fail(Errc::unavailable,
                "sandboxes are not enabled: {} is not set; set it, or unset {} to use a private "
                "broker",
                url ? token_variable : url_variable, url ? url_variable : token_variable);
  }
  Endpoint endpoint = TRY(parse_endpoint(*url));
  endpoint.token = trim(*token);
  if (!fits_in_a_header(endpoint.token)) {
    return fail(Errc::invalid_request, "{} holds a control character", token_variable);
  }
  return endpoint;
}

}  // namespace berth::cli
