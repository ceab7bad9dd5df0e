#include "cpu/cpu_quota.hpp"

#include <gtest/gtest.h>

#include "tests/support/files.hpp"

namespace opyard::test {
namespace {

class CpuQuota : public testing::Test {
 protected:
  void mount(const std::string& groups, const std::string& mounts) const {
    root.write("proc/self/cgroup", groups);
    root.write("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }
  std::optional<int> quota() const { return cpu::cpu_quota(root.path()); }

  TempDir root;
};

TEST_F(CpuQuota, IsAbsentWithoutControlGroups) { EXPECT_EQ(quota(), std::nullopt); }

TEST_F(CpuQuota, IsTheLowestOnTheWayUpInV2) {
  mount("0::/pod/app\n", "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(quota(), std::nullopt);
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota(), 8);
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(quota(), 3);
  root.write("sys/fs/cgroup/pod/app/cpu.max", "5000 100000\n");
  EXPECT_EQ(quota(), 1);
}

TEST_F(CpuQuota, IsReadFromAContainersPartOfV1) {
  mount("5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/\n",
        "31 22 0:27 /other /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /docker/abc /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("cg/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  root.write("cg/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(), std::nullopt);
  root.write("cg/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(quota(), 4);
}

}  // namespace
}  // namespace opyard::test
