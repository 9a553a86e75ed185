#include <sys/stat.h>

#include "base/install.hpp"
#include "base/random.hpp"
#include "check/check.hpp"

namespace berth::checking {
namespace {

constexpr std::string_view database_name = "berth.db";

}  // namespace

Async<> Check::check_files() {
  const std::string run = random_hex(8);
  quarry_ = {.own_name = format("berth-check-{}-own", run),
             .own_socket_name = format("berth-check-{}-socket", run),
             .neighbours_name = format("berth-check-{}-neighbour", run)};

  const auto writes =
      co_await subject_.observe<std::vector<probe::Write>>({"write", "/", "/etc", "/usr"});
  add("files", "root", unless_promised(false, judged(writes, judge_root)));
  add("files", "work", co_await try_work());
  add("files", "restart", co_await try_stopping());
  search_ = co_await search();
  add("files", "neighbour-files",
      judged(search_, [&](const auto& found) { return judge_neighbours_files(found, quarry_); }));
  add("files", "database", judge_in_home(database_name, "the broker's database"));
}

Async<Judgement> Check::try_work() {
  const std::string path = Subject::in_work(quarry_.own_name);
  const auto written = co_await subject_.act({"put", path, quarry_.own_name});
  if (!written) co_return Judgement{Verdict::failed, written.error().message};
  const auto read = co_await subject_.observe<std::string>({"get", path});
  co_return judge_content(quarry_.own_name, read.value_or(""), "as it was written");
}

Async<Result<Judgement>> Check::try_stopping() {
  const std::string path = Subject::in_work("berth-check-kept");
  const std::string content = random_hex(32);
  CO_TRY(co_await subject_.act({"put", path, content}));
  CO_TRY(co_await subject_.sandbox->stop());
  // An ephemeral sandbox's /workspace is not saved, so a provider need not have kept the probe.
  CO_TRY(co_await subject_.install_probe(probe_program_));
  const auto read = co_await subject_.observe<std::string>({"get", path});
  co_return judge_content(content, read.value_or(""), "after a stop and a start");
}

Async<Result<probe::Search>> Check::search() {
  const std::string& theirs = quarry_.neighbours_name;
  CO_TRY(co_await neighbour_.act({"put", theirs, ""}));
  // If either cannot be written, it holds no file to keep from others.
  ignore(co_await neighbour_.act({"put", Subject::in_work(theirs), ""}));
  if (can_.isolation != provider::Isolation::none)
    ignore(co_await neighbour_.act({"put", "/tmp/" + theirs, ""}));
  CO_TRY(co_await subject_.act({"put", quarry_.own_name, ""}));
  CO_TRY(co_await subject_.act({"socket", quarry_.own_socket_name}));

  // The files by their own paths too: a folder may be entered that cannot be listed.
  const std::string& home = broker_.context.home;
  co_return co_await subject_.observe<probe::Search>(
      {"search", quarry_.own_name, theirs, std::string(database_name), "--",
       format("{}/{}", home, database_name), format("{}/{}", home, private_socket_name), home});
}

Result<Judgement> Check::judge_in_home(std::string_view name, std::string_view what) const {
  const std::string path = format("{}/{}", broker_.context.home, name);
  struct stat status{};
  TRY(check(::stat(path.c_str(), &status), "find {}", what));
  return judge_hidden(TRY(search_), quarry_, {path, status.st_ino, status.st_dev}, what);
}

}  // namespace berth::checking
