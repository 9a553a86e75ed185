#include <set>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/up/booting.hpp"
#include "cli/up/forwards.hpp"
#include "cli/up/opencode.hpp"
#include "cli/up/ssh.hpp"
#include "profile/spec.hpp"

namespace berth::cli {
namespace {

constexpr int reserved_mib = 128;
constexpr int burst_mib = 16'384;
constexpr int most_gigabytes = 4096;
constexpr int mib_per_gigabyte = 1024;

// "https://user@host:8443/team/app.git" is "host:8443".
std::string host_of(std::string_view url) {
  url.remove_prefix(url.contains("://") ? url.find("://") + 3 : 0);
  url = url.substr(0, url.find('/'));
  return std::string(url.substr(url.rfind('@') + 1));
}

// Both kinds of machine take this one path. They differ only in `describe_machine`.
class Up final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_), Count::at_most_one);
    syntax.flag("--vm", is_vm_, "A VM, with root, Docker and swap");
    syntax.option("--memory", "N", std::bind_front(&Up::take_memory, this),
                  "With --vm: N GB of RAM and 2N of swap (default 1)");
    syntax.option("--repo", "URL", into_field(repository_, "url"), "Clone this as /workspace");
    syntax.option("--ref", "REF", into_field(repository_, "ref"), "Its branch, tag or commit");
    syntax.option("--repo-secret", "NAME", into_field(repository_, "credential"),
                  "The secret that is its password");
    syntax.option("--repo-user", "NAME", into_field(repository_, "username"),
                  "Who signs in with that (default x-access-token)");
    syntax.option("--folder", "DIR", into(folder_), "Or copy this local folder as /workspace");
    syntax.option("-p,--port", "[LOCAL:]PORT", std::bind_front(&Up::take_port, this),
                  "Forward it until the machine stops. May repeat");
    syntax.flag("--opencode", wants_opencode_, "Start an OpenCode server, and forward its port");
    add_machine_options(syntax, request_);
    syntax.details = R"(
The name is `dev` unless you give one. Without --vm it is a standard sandbox, whose
memory bursts from 128 MiB to 16 GiB. Either kind stays up until you stop it, and keeps
its files; the same command brings it back.

Examples:
  berth up --folder . --port 3000
  berth up big --vm --memory 4 --repo https://example.com/team/app.git --opencode
)";
  }

  Result<> take_memory(const std::string& word) {
    gigabytes_ = parse_number<int>(word);
    if (gigabytes_ >= 1 && gigabytes_ <= most_gigabytes) return {};
    return fail(Errc::invalid_request, "write a whole number of GB, from 1 to {}", most_gigabytes);
  }

  Result<> take_port(const std::string& word) {
    PortPair pair = TRY(PortPair::parse(word));
    if (!pair.local) pair.local = pair.inside;
    ports_.push_back(pair);
    return {};
  }

  [[nodiscard]] Result<> validate() const override {
    TRY(validate_plain_name("a machine's name", name_));
    if (gigabytes_ && !is_vm_) {
      return fail(Errc::invalid_request,
                  "--memory needs --vm: a standard sandbox's memory bursts as it is needed");
    }
    if (!repository_.empty() && !repository_.contains("url")) {
      return fail(Errc::invalid_request, "--ref, --repo-secret and --repo-user need --repo");
    }
    if (!repository_.empty() && !folder_.empty())
      return fail(Errc::invalid_request, "give --repo or --folder, not both");
    for (std::set<std::uint16_t> taken; const auto& [local, inside] : ports_) {
      if (wants_opencode_ && (local == up::opencode_port || inside == up::opencode_port)) {
        return fail(Errc::invalid_request,
                    "the port {} clashes with OpenCode's, which --opencode forwards",
                    up::opencode_port);
      }
      if (local != 0 && !taken.insert(*local).second) {
        return fail(Errc::invalid_request,
                    "the local port {} clashes with itself: it is given twice", *local);
      }
    }
    return {};
  }

  void describe_machine() {
    request_["isolation"] = is_vm_ ? "vm" : "container";
    json::Object settings = object_at(request_, "settings");
    if (is_vm_) {
      settings["memoryMib"] = gigabytes_.value_or(1) * mib_per_gigabyte;
      settings["swapMib"] = 2 * gigabytes_.value_or(1) * mib_per_gigabyte;
      request_["rootfs"] = "writable";
      request_["user"] = "root";
      json::Object variables = object_at(request_, "env");
      variables.emplace("ENABLE_DOCKER", "1");
      request_["env"] = std::move(variables);
    } else {
      settings["memoryMib"] = burst_mib;
      settings["memoryReservedMib"] = reserved_mib;
    }
    request_["settings"] = std::move(settings);
  }

  void describe_contents() {
    request_["name"] = name_;
    request_.emplace("image", dev_image);
    request_["idleTimeoutMs"] = 0;
    if (repository_.empty()) return;
    repository_["path"] = ".";
    request_["repositories"].emplace_array().emplace_back(repository_);
    if (repository_.contains("credential"))
      request_["forwardEnv"].emplace_array().emplace_back(repository_["credential"]);
  }

  // To name a repository is to ask for its host, unless the user has said what the grant is.
  Async<Result<>> allow_repository(Broker& broker, const json::Object& sandbox) const {
    if (repository_.empty() || request_.contains("egress") ||
        text_at(sandbox, "state") != "created" ||
        text_at(object_at(sandbox, "egress"), "mode") != "off") {
      co_return Result<>{};
    }
    const std::string host = host_of(text_at(repository_, "url"));
    json::Object grant{{"mode", "allow"}};
    add_hosts(grant, host);
    CO_TRY(co_await broker.call("PUT", sandbox_route(name_) + "/egress", grant));
    warn(format("it may connect to {}, for its repository; `berth egress {}` changes that", host,
                name_));
    co_return Result<>{};
  }

  Async<Result<json::Object>> launch(Broker& broker, UniqueFd folder) const {
    json::Object sandbox = CO_TRY(co_await broker.call("POST", "/v1/sandboxes", request_));
    print_notes(sandbox);
    CO_TRY(co_await allow_repository(broker, sandbox));
    print_to_stderr("==> starting the machine\n");
    if (text_at(sandbox, "state") != "running") CO_TRY(co_await up::boot(broker, name_));
    if (folder) CO_TRY(co_await up::copy_folder(broker, name_, std::move(folder)));

    json::Object variables{{"OPENCODE_PORT", std::to_string(up::opencode_port)}};
    if (wants_opencode_) variables["OPENCODE_SERVER_PASSWORD"] = password_;
    if (CO_TRY(co_await up::start_up(broker, name_, std::move(variables))) == 0) co_return sandbox;
    co_return fail(Errc::unavailable,
                   "the start-up failed. The machine is left running: look with `berth shell {0}`, "
                   "or `berth rm {0}`",
                   name_);
  }

  Async<std::string> summary(Broker& broker, const json::Object& sandbox,
                             const std::string& ssh_config, const up::Forwards& forwards) const {
    const json::Object& settings = object_at(sandbox, "settings");
    const auto size = [&](std::string_view key) {
      return settings.contains(key) ? human_size(number_at(settings, key) * mib) : "no";
    };
    const std::string memory = settings.contains("memoryMib")
                                   ? format("up to {} of memory", size("memoryMib"))
                                   : "no limit on memory";
    std::vector<Row> rows{
        {"machine",
         format("{}, on the {} provider, with {} and {} swap", name_, text_at(sandbox, "provider"),
                memory, settings.contains("swapMib") ? size("swapMib") + " of" : "no")},
        {"shell", "berth shell " + name_},
        {"ssh", format("ssh -F {} berth-{}", shell_word(ssh_config), name_)},
        {"editors", format("put `Include \"{}\"` first in ~/.ssh/config; its ProxyCommand is berth",
                           ssh_config)}};
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      const std::string& address = forwards.address(index);
      if (wants_opencode_ && index + 1 == ports_.size()) {
        const std::string command =
            co_await up::opencode_command(broker, name_, "http://" + address);
        rows.push_back({"opencode", format("OPENCODE_SERVER_PASSWORD={} {}", password_, command)});
      } else {
        rows.push_back({"port", format("{} leads to {}", address, ports_[index].inside)});
      }
    }
    rows.push_back({"stop", "berth stop " + name_});
    co_return table(std::move(rows));
  }

  Async<Result<Exit>> run() override {
    UniqueFd folder = folder_.empty() ? UniqueFd() : CO_TRY(open_directory(AT_FDCWD, folder_));
    const std::string own_folder = format("{}/up/{}", CO_TRY(berth_home()), name_);
    if (wants_opencode_) ports_.push_back({.inside = up::opencode_port});
    describe_machine();
    describe_contents();
    auto broker = CO_TRY(Broker::find());
    up::Forwards forwards(own_folder);
    // A request that will be refused must not cost a running machine its ports.
    if (forwards.are_running()) CO_TRY(co_await broker.call("POST", "/v1/sandboxes", request_));
    if (const Result<> claimed = forwards.claim(ports_); !claimed) {
      warn(
          format("{}; choose another local port, with --port LOCAL:PORT", claimed.error().message));
      co_return usage_error;
    }
    const json::Object sandbox = CO_TRY(co_await launch(broker, std::move(folder)));
    const std::string ssh_config = CO_TRY(co_await up::configure_ssh(broker, name_, own_folder));
    CO_TRY(forwards.start(name_));
    CO_TRY(print(co_await summary(broker, sandbox, ssh_config, forwards)));
    co_return success;
  }

  std::string name_ = "dev";
  bool is_vm_ = false;
  bool wants_opencode_ = false;
  std::optional<int> gigabytes_;
  std::string folder_;
  std::vector<PortPair> ports_;
  std::string password_ = random_hex(16);
  json::Object repository_;
  json::Object request_;
};

}  // namespace

std::unique_ptr<Command> make_up() {
  return std::make_unique<Up>();
}

}  // namespace berth::cli
