#include "launcher/cgroups.hpp"

#include <gtest/gtest.h>

namespace berth::launcher {
namespace {

constexpr std::string_view hybrid_mounts =
    "30 25 0:26 / /sys/fs/cgroup/cpuset rw shared:9 - cgroup cgroup rw,cpuset\n"
    "31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:10 master:2 - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 /box/7 /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
    "33 25 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";

std::string find(std::string_view controller, std::string_view cgroups) {
  return find_own_cgroup(controller, cgroups, hybrid_mounts).value_or(OwnCgroup{}).path;
}

TEST(OwnCgroup, IsFoundAmongControllersThatShareAMount) {
  EXPECT_EQ(find("cpu", "3:cpuset:/x\n2:cpu,cpuacct:/a:b\n0::/u\n"),
            "/sys/fs/cgroup/cpu,cpuacct/a:b");
  EXPECT_EQ(find("", "2:cpu,cpuacct:/a\n0::/\n"), "/sys/fs/cgroup/unified");
  EXPECT_EQ(find("pids", "2:cpu,cpuacct:/a\n0::/\n"), "");
}

TEST(OwnCgroup, IsRelativeToWhatAContainerHasMounted) {
  EXPECT_EQ(find("memory", "4:memory:/box/7/inner\n"), "/sys/fs/cgroup/memory/inner");
  EXPECT_EQ(find("memory", "4:memory:/box/77\n"), "");
}

}  // namespace
}  // namespace berth::launcher
