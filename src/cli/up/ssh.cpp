#include "cli/up/ssh.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"

namespace berth::cli::up {
namespace {

constexpr std::string_view key_type = "ssh-ed25519";
constexpr const char* serve_script = R"(exec "$HOME/.berth/up/sshd")";

// ssh expands % in most values.
std::string literal(std::string_view value) {
  std::string text;
  for (const char character : value) text += character == '%' ? "%%" : std::string(1, character);
  return text;
}

Result<std::string> proxy_command(const std::string& sandbox) {
  std::vector<std::string> words = TRY(Broker::own_command());
  words.insert(words.begin(), {"env", "BERTH_HOME=" + TRY(berth_home())});
  words.insert(words.end(), {"exec", sandbox, "-i", "--", "sh", "-c", serve_script});
  for (std::string& word : words) word = shell_word(word);
  return literal(join(words, " "));
}

bool is_user_name(std::string_view name) {
  const auto is_plain = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view("_.-").contains(static_cast<char>(character));
  };
  return !name.empty() && !name.starts_with('-') && std::ranges::all_of(name, is_plain);
}

}  // namespace

Async<Result<std::string>> configure_ssh(Broker& broker, const std::string& sandbox,
                                         const std::string& folder) {
  const json::Object request{
      {"command",
       R"(cd "$HOME/.berth/up" && id -un && cat host_key.pub client_key && rm client_key)"}};
  const auto reply =
      CO_TRY(co_await broker.call("POST", sandbox_route(sandbox) + "/exec", request));
  // All this is the sandbox's word, and goes into files that ssh obeys.
  const std::string said = text_at(reply, "stdout");
  const auto lines = split(said, '\n');
  const auto host_key = split(lines.size() > 2 ? lines[1] : "", ' ');
  if (host_key.size() < 2 || host_key[0] != key_type || !from_base64(host_key[1]) ||
      !is_user_name(lines[0])) {
    co_return fail(Errc::protocol_error, "the machine's SSH keys cannot be read: {}",
                   printable(trim(text_at(reply, "stderr"))));
  }
  const std::string host = "berth-" + sandbox;
  const std::string config =
      format(R"(Host {0}
  User {1}
  ProxyCommand {2}
  IdentityFile "{3}/key"
  IdentitiesOnly yes
  UserKnownHostsFile "{3}/known_hosts"
  HostKeyAlias {0}
  StrictHostKeyChecking yes
  UpdateHostKeys no
  ForwardAgent no
)",
             host, lines[0], CO_TRY(proxy_command(sandbox)), literal(folder));
  CO_TRY(make_directories(AT_FDCWD, folder, 0700));
  CO_TRY(write_file(AT_FDCWD, folder + "/key", said.substr(lines[0].size() + lines[1].size() + 2),
                    0600));
  CO_TRY(write_file(AT_FDCWD, folder + "/known_hosts",
                    format("{} {} {}\n", host, key_type, host_key[1]), 0600));
  CO_TRY(write_file(AT_FDCWD, folder + "/ssh_config", config, 0600));
  co_return folder + "/ssh_config";
}

}  // namespace berth::cli::up
