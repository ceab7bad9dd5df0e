#include "cpu/headroom.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <fstream>

namespace opyard::cpu {
namespace {

const bool kNeverOvercommits = std::ifstream("/proc/sys/vm/overcommit_memory").get() == '2';

bool has_limit(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

bool is_memory_limited() {
  return kNeverOvercommits || has_limit(RLIMIT_AS) || has_limit(RLIMIT_DATA);
}

bool has_room_for(size_t bytes) {
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return room != MAP_FAILED && munmap(room, bytes) == 0;
}

}  // namespace opyard::cpu
