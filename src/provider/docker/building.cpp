#include "provider/docker/building.hpp"

#include <cmath>

#include "archive/reader.hpp"
#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "image/context.hpp"
#include "provider/docker/container.hpp"
#include "provider/docker/loading.hpp"

namespace berth::provider::docker {
namespace {

constexpr std::string_view build_label = "berth.build";
constexpr const char* dockerfile_name = ".berth-Dockerfile";
constexpr std::string_view step_announcement = " ---> Running in ";
constexpr std::size_t short_id_size = 12;
constexpr std::size_t longest_report = 4 * mib;
constexpr int cpu_period = 100'000;
constexpr Seconds build_patience{longest_period_ms / 1000};  // The broker keeps the time.

std::string query_for(const Facts& facts, const ImageBuild& build, const std::string& tag,
                      const std::string& network, const Workshop& workshop) {
  json::Object arguments;
  for (const auto& [name, value] : workshop.variables()) {
    // The engine keeps these few out of the image.
    if (name.ends_with("_proxy") || name == "HTTP_PROXY" || name == "HTTPS_PROXY" ||
        name == "NO_PROXY") {
      arguments[name] = value;
    }
  }
  for (const auto& [name, value] : build.dockerfile.build_args()) arguments[name] = value;
  std::string query = format(
      "version=1&forcerm=1&nocache=1&dockerfile={}&t={}&target={}&networkmode={}&buildargs={}&"
      "ulimits={}",
      dockerfile_name, tag, percent_encode(build.target), network,
      percent_encode(json::serialize(arguments)),
      percent_encode(R"([{"Name":"core","Soft":0,"Hard":0}])"));
  const Settings& settings = workshop.settings();
  if (settings.memory_mib) query += format("&memory={0}&memswap={0}", *settings.memory_mib * mib);
  if (settings.cpu_cores) {
    const double cores = std::min(*settings.cpu_cores, static_cast<double>(facts.cpus));
    query += format("&cpuperiod={}&cpuquota={}", cpu_period, std::llround(cores * cpu_period));
  }
  return query;
}

// The engine leaves out of COPY the two files that .dockerignore names.
Result<> write_context(archive::Writer& tar, const std::string& path,
                       const std::string& dockerfile) {
  const auto file = TRY(open_at(AT_FDCWD, path, O_RDONLY));
  archive::Reader reader(file.get(), archive::EndMarker::required);
  while (const auto entry = TRY(reader.next_entry())) {
    TRY(tar.add_entry(*entry));
    while (const auto piece = TRY(reader.next_piece())) TRY(tar.add_content(piece->bytes));
  }
  const std::string ignore_file(image::dockerignore_name);
  TRY(add_file(tar, ignore_file, format("{}\n{}\n", ignore_file, dockerfile_name)));
  return add_file(tar, dockerfile_name, dockerfile);
}

// The builder takes no limit on processes, so each step gets its own as soon as it is announced. A
// step can print such a line too, but only this build's containers are on its network.
Async<> limit_processes(Engine& engine, std::string_view text, const std::string& network,
                        const Workshop& workshop) {
  const auto limit = workshop.settings().max_processes;
  const auto start = text.rfind(step_announcement);
  if (!limit || start == std::string_view::npos) co_return;
  const std::string id(text.substr(start + step_announcement.size(), short_id_size));
  if (!parse_number<std::uint64_t>(id, 16)) co_return;
  const auto step = co_await engine.get(format("/containers/{}/json", id));
  if (!step || text_at(*step, {"HostConfig", "NetworkMode"}) != network) co_return;
  ignore(co_await engine.call("POST", format("/containers/{}/update", id),
                              json::Object{{"PidsLimit", *limit}}));
}

// A step's error output comes in red.
std::string without_colour(std::string text) {
  constexpr std::string_view red = "\x1B[91m";
  constexpr std::string_view plain = "\x1B[0m";
  if (!text.starts_with(red) || !text.ends_with(plain)) return text;
  return text.substr(red.size(), text.size() - red.size() - plain.size());
}

Async<Result<>> follow(Engine& engine, Exchange& exchange, const std::string& network,
                       Workshop& workshop) {
  for (std::string unread; unread.size() <= longest_report;) {
    const std::string piece = CO_TRY(co_await exchange.read_some());
    if (piece.empty()) co_return Result<>{};
    unread += piece;
    const std::size_t whole = unread.rfind('\n') + 1;
    std::string text;
    std::string failure;
    for (const std::string_view line : split({unread.data(), whole}, '\n')) {
      const json::Value report = json::parse(line).value_or(nullptr);
      text += without_colour(text_at(report, {"stream"}));
      co_await limit_processes(engine, text_at(report, {"stream"}), network, workshop);
      failure += text_at(report, {"errorDetail", "message"});
    }
    unread.erase(0, whole);
    co_await workshop.log(text);
    if (!failure.empty())
      co_return fail(Errc::build_failed, "{}", printable(failure.substr(0, 2 * kib)));
  }
  co_return fail(Errc::protocol_error, "Docker sent an endless report");
}

}  // namespace

Async<Result<>> run_builder(Engine& engine, const Facts& facts, const ImageBuild& build,
                            const std::string& tag, Workshop& workshop) {
  const std::string dockerfile = CO_TRY(
      build.dockerfile.render(build.bases, format("LABEL {}={}", build_label, build.image_id)));
  const auto sandbox = CO_TRY(
      co_await engine.get(format("/containers/{}/json", container_name(workshop.machine_id()))));
  const std::string network = "container:" + text_at(sandbox, {"Id"});
  const auto exchange = CO_TRY(co_await engine.open(build_patience));
  const auto watch = workshop.on_abort([&] { exchange->abort(); });
  CO_TRY(co_await exchange->begin("POST",
                                  "/build?" + query_for(facts, build, tag, network, workshop)));
  const auto written = co_await write_tar(*exchange, [&](archive::Writer& tar) {
    return write_context(tar, build.context_tar, dockerfile);
  });
  if (!written) co_return co_await exchange->conclude(written);
  CO_TRY(co_await exchange->finish());
  CO_TRY(co_await exchange->receive());
  co_return co_await follow(engine, *exchange, network, workshop);
}

Async<Result<>> clear_after_build(Engine& engine, const std::string& image_id) {
  const std::string ours = filter("label", format("{}={}", build_label, image_id));
  const auto containers = CO_TRY(co_await engine.get("/containers/json?all=1&" + ours));
  for (const json::Value& container : list_at(containers)) {
    // Sandboxes of the image have its labels too.
    if (!text_at(container, {"HostConfig", "NetworkMode"}).starts_with("container:")) continue;
    CO_TRY(co_await remove_container(engine, text_at(container, {"Id"})));
  }
  const auto turn = co_await engine.pruning.lock();
  CO_TRY(co_await engine.call("POST", "/images/prune?" + ours));
  co_return Result<>{};
}

}  // namespace berth::provider::docker
