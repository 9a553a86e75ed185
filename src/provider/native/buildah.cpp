#include "provider/native/buildah.hpp"

#include "base/files.hpp"
#include "json/parts.hpp"

namespace berth::provider {
namespace {

constexpr std::uint64_t max_image_bytes = 64 * gib;
constexpr std::size_t max_config_bytes = mib;

// Takes the Dockerfile as input, and the number of bases and buildah's options as arguments. Gives
// the image's files as a tar.
//
// It runs in a user namespace within the sandbox's, where the kernel locks every mount that the
// sandbox came with. Steps lose the capabilities to mount and to leave their root, and the filter
// keeps them from making a namespace in which to get them back.
//
// A base is never copied. Each becomes an image whose one layer has just a marker, and is then
// mounted over that layer's folder.
constexpr std::string_view build_script = R"sh(
set -eu
exec 3>&1 >&2
cat > Dockerfile
: > nothing
echo '{"default": [{"type": "insecureAcceptAnything"}]}' > policy.json
cat > seccomp.json <<END
{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [
  {"names": ["clone", "unshare"], "action": "SCMP_ACT_ERRNO", "errnoRet": 1,
   "args": [{"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 268435456, "valueTwo": 268435456}]}]}
END
policy='--signature-policy policy.json'

base=0
while [ $base -lt "$1" ]; do
  container=$(buildah from $policy scratch)
  buildah copy --quiet "$container" nothing /.berth-base-$base
  buildah commit $policy --quiet --rm "$container" localhost/base-$base > /dev/null
  mount --bind /files/$base "$(dirname storage/overlay/*/diff/.berth-base-$base)"
  base=$((base + 1))
done
shift

buildah build $policy --isolation chroot --network host --pull-never --format docker \
  --cap-drop SYS_CHROOT --security-opt "seccomp=$PWD/seccomp.json" --ignorefile nothing \
  --ulimit "nofile=$(ulimit -H -n):$(ulimit -H -n)" \
  --file "$PWD/Dockerfile" --tag localhost/built "$@" context
buildah inspect --type image localhost/built > config.json
tar --create --numeric-owner --directory \
  "$(buildah mount "$(buildah from $policy --pull-never localhost/built)")" . >&3
)sh";

// Only a process outside the new namespace can give it more than one id.
constexpr std::string_view enter_script = R"sh(
set -eu
umask 022
mkdir -p /work/build/tmp
cd /work/build
cat > storage.conf <<END
[storage]
driver = "overlay"
graphroot = "$PWD/storage"
runroot = "$PWD/run"
[storage.options.overlay]
skip_mount_home = "true"
END
export CONTAINERS_STORAGE_CONF="$PWD/storage.conf" TMPDIR="$PWD/tmp" XDG_RUNTIME_DIR="$PWD/tmp"
mkfifo entered mapped
{
  read -r _ < entered
  for map in uid_map gid_map; do echo 0 0 65536 > /proc/$$/$map || true; done
  echo > mapped
} &
exec unshare --user --mount sh -c 'echo > entered && read -r _ < mapped && exec sh -c "$@"' "$0" "$@"
)sh";

Async<Result<FoundImage>> read_config(Workshop& workshop) {
  std::string text;
  CO_TRY(co_await workshop.run(
      {"head", "-c", std::to_string(max_config_bytes), "/work/build/config.json"}, "",
      [&](std::string_view bytes) -> Async<Result<>> {
        text += bytes.substr(0, max_config_bytes - text.size());
        co_return Result<>{};
      }));
  const auto inspected = json::parse(text);
  if (!inspected) co_return fail(Errc::too_large, "the image's settings may be 1 MiB at most");
  const json::Value& config = json::at(*inspected, {"OCIv1", "config"});
  FoundImage image{.working_directory = json::text_at(config, {"WorkingDir"}),
                   .user = json::text_at(config, {"User"}),
                   .layers = 1};
  for (const json::Value& entry : json::list_at(config, {"Env"}))
    image.env.push_back(json::text_at(entry));
  co_return image;
}

}  // namespace

Result<> find_buildah() {
  if (exists(AT_FDCWD, "/usr/bin/buildah") || exists(AT_FDCWD, "/usr/local/bin/buildah")) return {};
  return fail(
      Errc::unsupported,
      "buildah is not installed on the broker's host; install it, as with `apt install buildah`");
}

Async<Result<FoundImage>> run_buildah(const ImageBuild& build, Workshop& workshop,
                                      const std::string& tar_path) {
  auto bases = build.bases;
  for (std::size_t index = 0; index < bases.size(); ++index) {
    bases[index].reference = format("localhost/base-{}", index);
  }
  std::vector<std::string> argv{"sh",
                                "-c",
                                std::string(enter_script),
                                "build",
                                std::string(build_script),
                                "build",
                                std::to_string(bases.size())};
  if (!build.target.empty()) argv.push_back("--target=" + build.target);
  for (const auto& [name, value] : build.dockerfile.build_args()) {
    argv.push_back(format("--build-arg={}={}", name, value));
  }
  CO_TRY(co_await workshop.unpack(build.context_tar, "/work/build/context"));

  const auto tar = CO_TRY(open_at(AT_FDCWD, tar_path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  std::uint64_t size = 0;
  const auto keep = [&](std::string_view bytes) -> Async<Result<>> {
    if (size == 0) co_await workshop.log("berth: storing the image\n");
    size += bytes.size();
    if (size > max_image_bytes) {
      co_return fail(Errc::too_large, "an image may be {} GiB at most", max_image_bytes / gib);
    }
    co_return co_await async::offload(async::Lane::blocking,
                                      [&] { return write_all(tar.get(), bytes); });
  };
  CO_TRY(co_await workshop.run(argv, CO_TRY(build.dockerfile.render(bases)), keep));
  FoundImage image = CO_TRY(co_await read_config(workshop));
  image.size_bytes = static_cast<std::int64_t>(size);
  co_return image;
}

}  // namespace berth::provider
