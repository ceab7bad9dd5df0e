// Runs a few lines of PTX on the interpreter.
#pragma once

#include <gmock/gmock.h>

#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/launch.hpp"
#include "tests/plugins/cuda/stand_in/ptx/module.hpp"
#include "tests/support/errors.hpp"

namespace opyard::test {

class Ptx : public testing::Test {
 protected:
  using Words = std::vector<uint32_t>;

  // The body finds its thread's number in %r0. `data` and `tile` hold a word for each of 64
  // threads, in global and shared memory, and `own` and `own_tile` point to this thread's.
  void run(const std::string& body, uint32_t threads = 1, uint32_t blocks = 1) {
    launch.block = {threads, 1, 1};
    launch.grid = {blocks, 1, 1};
    run_as_launched(body);
  }

  void run_as_launched(const std::string& body) {
    const ptx::Module module(preamble + R"(
      .entry test(.param .u64 .ptr .align 1 argument) {
        .reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<20>, own_tile; .reg .b64 %rd<9>, data, own;
        .shared .align 16 .b8 tile[256];
        ld.param.u64 data, [argument];
        mov.u32 %r0, %tid.x;
        mad.wide.u32 own, %r0, 4, data;
        mad.lo.u32 own_tile, %r0, 4, tile;
    )" + body + "\n}");
    const ptx::Program program = assemble(module, "test");
    const void* argument = &address;
    launch.parameters = pack_parameters(program, &argument);
    counts = ptx::run(program, launch, memory);
  }

  void set(const Words& words) {
    address = memory.allocate(4 * words.size(), 0);
    std::memcpy(storage(words.size()), words.data(), 4 * words.size());
  }

  Words words(size_t count) {
    Words result(count);
    std::memcpy(result.data(), storage(count), 4 * count);
    return result;
  }

  // The message of the fault, which must be of that kind.
  std::string fault_of(ptx::FaultKind kind, const std::string& body, uint32_t threads = 1,
                       uint32_t blocks = 1) {
    try {
      run(body, threads, blocks);
    } catch (const ptx::Fault& fault) {
      EXPECT_EQ(fault.kind, kind) << fault.what();
      return fault.what();
    }
    return "no fault";
  }

  std::string preamble;  // what the module has before the kernel
  ptx::GlobalMemory memory;
  uint64_t address = memory.allocate(256, 0);
  ptx::Launch launch;
  ptx::Counts counts;

 private:
  std::byte* storage(size_t count) { return memory.find(address, 4 * count)->data(0, 4 * count); }
};

}  // namespace opyard::test
