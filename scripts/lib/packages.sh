# shellcheck shell=bash disable=SC2034
# Every Debian package that the scripts install, by what needs it.

# Debian 12's default Boost is too old; later releases have only their default.
boost=libboost-dev
if grep -qs '^12\.' /etc/debian_version; then boost=libboost1.81-dev; fi
# Debian's npm conflicts with the builds of Node that include their own.
npm=(npm)
if [[ -x /usr/bin/npm || -x /usr/local/bin/npm ]]; then npm=(); fi

build_packages=(
  clang-19 cmake ninja-build ccache mold "$boost" libssl-dev libsqlite3-dev libarchive-dev
  libseccomp-dev libyaml-cpp-dev libcli11-dev libfmt-dev libzstd-dev libpcre2-dev zlib1g-dev
  libcurl4-openssl-dev libprotobuf-dev protobuf-compiler libpugixml-dev
)
run_packages=(buildah e2fsprogs skopeo uidmap)
unit_test_packages=(libclang-rt-19-dev libgtest-dev libgmock-dev librapidcheck-dev python3 git)
thread_test_packages=(libclang-rt-19-dev llvm-19)  # The second puts names in its reports.
system_test_packages=(
  python3-pytest python3-yaml python3-jsonschema python3-websocket
  busybox-static git gcc libc6-dev cmake curl procps e2fsprogs mount
  iproute2 openssl python3-pip "${npm[@]}"
)
image_packages=(mmdebstrap debian-archive-keyring uidmap)
docker_packages=(docker.io iproute2)
kubernetes_packages=(
  containerd runc containernetworking-plugins nftables iproute2 busybox-static openssl curl procps
  python3-yaml runsc skopeo
)
# These are conda-forge's.
kubernetes_conda_packages=(
  kubernetes-server=1.34.3 kubernetes-node=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
  kubernetes-helm=4.2.0
)
profile_test_packages=(apache2-utils)
interpreter_packages=(
  sudo python3-ipykernel python3-jupyter-client python3-matplotlib python3-pandas
)
stand_in_packages=(runc runsc python3-aiohttp python3-grpcio python3-protobuf protobuf-compiler)
s3_conda_packages=(minio-server=2025.01.20.14.49.07)  # From conda-forge.
browser_packages=(chromium)
shell_packages=(fish man-db zsh)
vm_packages=(qemu-system-x86 e2fsprogs kmod)
vm_test_packages=("${vm_packages[@]}" systemd)
lint_packages=(clang-format-19 clang-tidy-22 shellcheck python3-flake8 python3-mypy git)
deb_packages=(dpkg-dev file)
bench_packages=(
  python3 bubblewrap runc git restic zstd busybox-static curl "${npm[@]}" "${docker_packages[@]}"
  "${vm_packages[@]}" "${browser_packages[@]}"
)
