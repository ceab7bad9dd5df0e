#include "loader/system/linking/residents.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace opyard::test {
namespace {

using loader::Residents;

// While files are forbidden there is no stub, as when descriptors have run out.
[[noreturn]] void use_with_and_without_the_linkers_lock() {
  alarm(30);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &none);
  int turns = 0;
  std::thread other;
  Residents::use([&](Residents&) {
    setrlimit(RLIMIT_FSIZE, &usual);
    other = std::thread([&] { Residents::use([&](Residents&) { turns = (10 * turns) + 2; }); });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (dlopen("libm.so.6", RTLD_NOW) != nullptr) turns = (10 * turns) + 1;
  });
  other.join();
  _exit(turns);
}

TEST(Residents, AThreadThatCannotLockTheLinkerTakesTurnsWithOneThatCan) {
  EXPECT_EXIT(use_with_and_without_the_linkers_lock(), testing::ExitedWithCode(12), "");
}

}  // namespace
}  // namespace opyard::test
