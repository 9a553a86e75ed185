#include "broker/builds/workshop.hpp"

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/files.hpp"

namespace berth::broker {
namespace {

Async<> discard(Sandboxes& sandboxes, Sandboxes::Handle sandbox) {
  ignore(co_await sandboxes.remove(sandbox, Removal::forced));
}

Async<> discard_folder(std::string path) {
  ignore(
      co_await async::offload(async::Lane::blocking, [&] { return remove_tree(AT_FDCWD, path); }));
}

}  // namespace

Async<Result<>> Workshop::use(Sandboxes& sandboxes, Build& build, const Sandboxes::Plan& plan,
                              std::optional<std::vector<std::string>> bases, const Work& work) {
  const auto sandbox = CO_TRY(co_await sandboxes.create_for_build(
      build.record.owner, plan, {"the build " + build.record.id, std::move(bases)}));
  const auto watch = build.on_abort([&] { async::spawn(discard(sandboxes, sandbox)); });
  auto access = co_await sandbox->open();
  Result<> done = access ? Result<>{} : Failure(access.error());
  if (access) {
    Workshop workshop(build, *sandbox, std::move(*access));
    done = co_await work(workshop);
  }
  co_await discard(sandboxes, sandbox);
  co_return done;
}

Async<Result<>> Workshop::execute(std::string_view what, const CommandRequest& command,
                                  const Sink& output) {
  const auto task = begin_awaited(sandbox_, access_, command);
  const auto outcome = CO_TRY(
      co_await follow(*task, [&](wire::Stream stream, std::string_view bytes) -> Async<Result<>> {
        if (output && stream == wire::Stream::out) co_return co_await output(bytes);
        co_await build_.log(bytes);
        co_return Result<>{};
      }));
  const std::string failure = describe_failure(outcome, sandbox_, task->made_ms());
  if (failure.empty()) co_return Result<>{};
  co_return fail(Errc::build_failed, "{} {}", what, failure);
}

Async<Result<>> Workshop::unpack(const std::string& tar_path, const std::string& folder) {
  co_return co_await unpack_tar(access_.guest, "root", tar_path, folder);
}

Async<Result<>> Workshop::run(std::vector<std::string> argv, std::string input, Sink output) {
  const CommandRequest command{
      .argv = std::move(argv), .cwd = "/", .user = "root", .input = std::move(input)};
  co_return co_await execute("the builder", command, output);
}

Async<Result<>> Workshop::take(const image::Recipe::Step& step) {
  // As a login, so that HOME is that user's own, as it is under a builder.
  const CommandRequest command{
      .argv = step.argv, .env = step.env, .cwd = step.cwd, .user = step.user, .is_login = true};
  co_return co_await execute(format("the step {}", quote(step.text)), command);
}

Result<std::shared_ptr<const std::string>> make_scratch(const Context& context) {
  auto path =
      std::make_unique<const std::string>(format("{}/{}", context.scratch(), random_hex(8)));
  TRY(make_directory(AT_FDCWD, *path, 0700));
  return std::shared_ptr<const std::string>(path.release(), [](const std::string* folder) {
    async::spawn(discard_folder(*std::unique_ptr<const std::string>(folder)));
  });
}

}  // namespace berth::broker
