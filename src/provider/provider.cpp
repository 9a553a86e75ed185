#include "provider/provider.hpp"

namespace berth::provider {

Result<> Description::available() const {
  for (const Finding& finding : findings) {
    if (finding.verdict == Finding::Verdict::failed) {
      return fail(Errc::unavailable, "{}", finding.sentence());
    }
  }
  return {};
}

std::vector<std::string> Description::warnings() const {
  std::vector<std::string> sentences;
  for (const Finding& finding : findings) {
    if (finding.verdict == Finding::Verdict::warning) sentences.push_back(finding.sentence());
  }
  return sentences;
}

std::map<std::string, bool> folders_of(const MachineSpec& machine) {
  std::map<std::string, bool> folders{{"workspace", false}, {"work", false}};
  for (const auto& [name, is_read_only] : machine.supplied) folders[name] = is_read_only;
  return folders;
}

Async<Result<>> Provider::set_up() {
  co_return Result<>{};
}

Async<Result<>> Provider::pause(const std::string& /*id*/) {
  co_return fail(Errc::unsupported, "this provider cannot pause a machine");
}

Async<Result<>> Provider::unpause(const std::string& /*id*/) {
  co_return Result<>{};
}

Async<Result<>> Provider::take_snapshot(const MachineSpec& /*machine*/,
                                        const std::string& /*snapshot*/) {
  co_return fail(Errc::unsupported, "this provider takes no snapshots");
}

Async<Result<>> Provider::remove_snapshot(const std::string& /*snapshot*/) {
  co_return Result<>{};
}

Async<Result<>> Provider::check_walls(const MachineSpec& /*machine*/) {
  co_return Result<>{};
}

Async<Result<>> Provider::turn_into_snapshot(const MachineSpec& /*machine*/) {
  co_return fail(Errc::unsupported, "this provider cannot turn a machine into a snapshot");
}

Async<Result<>> Provider::set_open(const std::string& /*id*/, bool /*is_open*/) {
  co_return Result<>{};
}

Async<Result<FoundImage>> Provider::adopt_image(const std::string& /*id*/,
                                                const std::string& /*name*/) {
  co_return fail(Errc::image_not_found, "this provider has only the images that were imported");
}

Async<Result<>> Provider::import_image(const std::string& /*id*/,
                                       std::span<const std::string> /*layers*/) {
  co_return fail(Errc::unsupported, "this provider runs no images");
}

Async<Result<FoundImage>> Provider::build_image(const ImageBuild& /*build*/,
                                                Workshop& /*workshop*/) {
  co_return fail(Errc::unsupported, "this provider builds no images");
}

Async<Result<>> Provider::lend_image(const std::string& /*id*/) {
  co_return Result<>{};
}

Async<Result<>> Provider::remove_image(const std::string& /*id*/) {
  co_return Result<>{};
}

Async<Result<std::vector<std::string>>> Provider::list_images() {
  co_return std::vector<std::string>{};
}

}  // namespace berth::provider
