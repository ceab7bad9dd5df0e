// All the memory that a block can reach. Each access is checked for bounds, alignment and races.
#pragma once

#include "tests/plugins/cuda/stand_in/ptx/launch.hpp"

namespace opyard::ptx {

struct Access {
  Space space = Space::Generic;
  size_t bytes = 0;
  bool is_atomic = false;  // or volatile
  bool is_cached = false;  // ld.global.nc
};

class Spaces {
 public:
  Spaces(const Program& program, const Launch& launch, GlobalMemory& memory);

  // Poisons the shared and local memory.
  void start_block();

  const std::byte* read(const Access& access, uint64_t address, int thread);
  void write(const Access& access, uint64_t address, int thread, const void* data);

  // A cp.async owns its bytes of shared memory from its start to its finish.
  void start_copy(size_t bytes, uint64_t address, int thread);
  void finish_copy(size_t bytes, uint64_t address, int thread, const void* data);

  Timeline& timeline() { return memory_.timeline(); }

 private:
  struct Place {
    std::byte* data;
    Space space;
    size_t offset;
    Shadow* shadow;  // null where no two threads can race
  };

  Place locate(const Access& access, uint64_t address, int thread);
  Place locate_global(const Access& access, uint64_t address, int thread);
  Touch touch(const Place& place, const Access& access, int thread);

  const Program& program_;
  GlobalMemory& memory_;
  int device_;
  Layout shared_layout_;
  std::vector<std::byte> shared_, local_, parameters_, tables_;
  Shadow shared_shadow_;
};

}  // namespace opyard::ptx
