// Each of the interpreter's checks fires, and lets the mended code pass.
#include "tests/plugins/cuda/interpreter/fixture.hpp"

namespace opyard::test {
namespace {

using enum ptx::FaultKind;
using testing::ElementsAre;

const std::string kWriteOwn = "st.shared.u32 [own_tile], %r0;";
const std::string kRewriteOwn = "st.shared.u32 [own_tile], 99;";
const std::string kBarrier = "bar.sync 0;";

// Reads the word in the tile of the thread whose number differs in these bits.
std::string read_other(int bits) {
  return fmt::format(
      "xor.b32 %r1, %r0, {}; mad.lo.u32 %r1, %r1, 4, tile; ld.shared.u32 %r2, [%r1];", bits);
}

TEST_F(Ptx, AFaultNamesTheThreadTheBlockAndTheLine) {
  const std::string body =
      "mov.u32 %r1, %ctaid.x; mad.wide.u32 %rd1, %r1, 8, own;\nld.global.u32 %r2, [%rd1];";
  EXPECT_THAT(fault_of(IllegalAddress, body, 64, 2),
              HasAll("4 bytes at offset 256 are outside an allocation of 256 bytes",
                     "thread (62, 0, 0) of block (1, 0, 0)",
                     "line 10 of the PTX: ld.global.u32 %r2, [%rd1]"));
}

TEST_F(Ptx, GlobalMemoryMustBeLiveAndOfThisGpu) {
  const std::string load = "ld.global.u32 %r1, [data];";
  EXPECT_THAT(fault_of(IllegalAddress, "st.u8 [data+-1], 0;"), HasAll("in no allocation"));
  launch.device = 1;
  EXPECT_THAT(fault_of(IllegalAddress, load), HasAll("another GPU"));
  launch.device = 0;
  memory.free(address);
  memory.allocate(256, 0);
  EXPECT_THAT(fault_of(IllegalAddress, load), HasAll("freed"));
  address = reinterpret_cast<uintptr_t>(&counts);
  EXPECT_THAT(fault_of(IllegalAddress, load), HasAll("the host's"));
}

TEST_F(Ptx, NoAccessMayLeaveItsVariable) {
  const std::string others = ".shared .b32 next; .local .b32 stack[2]; .local .b32 after;";
  run(others + "st.shared.u32 [tile+252], 1; st.local.u32 [stack+4], 1;");
  EXPECT_THAT(fault_of(IllegalAddress, others + "st.shared.u32 [tile+256], 1;"), HasAll("shared"));
  EXPECT_THAT(fault_of(IllegalAddress, others + "st.local.u32 [stack+8], 1;"), HasAll("local"));
  EXPECT_THAT(fault_of(IllegalAddress, "ld.param.u32 %r1, [argument+8];"), HasAll("parameter"));
  EXPECT_THAT(fault_of(IllegalAddress, "cvta.shared.u64 %rd1, tile; ld.u32 %r1, [%rd1+-4];"),
              HasAll("shared"));
  EXPECT_THAT(fault_of(IllegalAddress, "cvta.param.u64 %rd1, argument; st.u32 [%rd1], 1;"),
              HasAll("read-only"));
}

TEST_F(Ptx, DynamicSharedMemoryHasTheSizeOfTheLaunch) {
  preamble = ".extern .shared .align 16 .b8 extra[];";
  const std::string body = "st.shared.u32 [extra+64], 1;";
  launch.dynamic_shared_bytes = 68;
  run(body);
  launch.dynamic_shared_bytes = 64;
  EXPECT_THAT(fault_of(IllegalAddress, body), HasAll("shared"));
}

TEST_F(Ptx, AnAccessMustBeAlignedToItsWholeSize) {
  EXPECT_THAT(fault_of(Misaligned, "ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [data+8];"),
              HasAll("not aligned to 16 bytes"));
  EXPECT_THAT(fault_of(Misaligned, ".shared .align 4 .b8 loose[8]; st.shared.u64 [loose], 0;"),
              HasAll("not aligned to 8 bytes"));
}

TEST_F(Ptx, FreshMemoryIsPoisonInEachBlock) {
  run(R"(.local .b32 stack;
         ld.shared.u32 %r1, [tile]; ld.local.u32 %r2, [stack];
         st.shared.u32 [tile], 0; st.local.u32 [stack], 0;
         mov.u32 %r3, %ctaid.x; mad.wide.u32 %rd1, %r3, 8, data;
         st.global.v2.u32 [%rd1], {%r1, %r2};)",
      1, 2);
  EXPECT_EQ(words(5), Words(5, ~0U));
}

TEST_F(Ptx, AMissingBarrierIsARace) {
  run(kWriteOwn + kBarrier + read_other(32) + kBarrier + kRewriteOwn, 64);
  EXPECT_THAT(fault_of(Race, kWriteOwn + read_other(32), 64),
              HasAll("overwrites what thread 0 read", "no barrier", "thread (32, 0, 0)"));
  EXPECT_THAT(fault_of(Race, kWriteOwn + kBarrier + read_other(32) + kRewriteOwn, 64),
              HasAll("reads what thread 0 wrote", "no barrier"));
}

TEST_F(Ptx, TheLanesOfAWarpRaceUnlessTheySynchronise) {
  const std::string in_halves =
      "and.b32 %r5, %r0, 16; shl.b32 %r5, 0xFFFF, %r5; bar.warp.sync %r5;";
  const std::string whole = "bar.warp.sync -1;";
  run(kWriteOwn + whole + read_other(16) + whole + kRewriteOwn, 64);
  run(kWriteOwn + in_halves + read_other(8) + in_halves + kRewriteOwn, 64);
  EXPECT_THAT(fault_of(Race, kWriteOwn + read_other(1), 32), HasAll("thread 1 wrote"));
  EXPECT_THAT(fault_of(Race, kWriteOwn + in_halves + read_other(16), 32),
              HasAll("thread 16 wrote"));
  EXPECT_THAT(fault_of(Race, kWriteOwn + whole + read_other(32), 64), HasAll("no barrier"));
}

TEST_F(Ptx, TheLastReaderMayNotOverwriteWhatOthersReadToo) {
  const std::string read = "ld.shared.u32 %r1, [tile]; setp.eq.u32 %p1, %r0, 63;";
  const std::string write = "@%p1 st.shared.u32 [tile], 1;";
  run(read + kBarrier + write, 64);
  EXPECT_THAT(fault_of(Race, read + "bar.warp.sync -1;" + write, 64),
              HasAll("another thread read"));
}

TEST_F(Ptx, RacesAreFoundByTheByte) {
  const std::string own_byte = "cvt.u64.u32 %rd1, %r0; add.u64 %rd1, %rd1, data;";
  run("ld.global.u32 %r1, [data+64];" + own_byte + "st.global.u8 [%rd1], %r0;", 64);
  EXPECT_THAT(fault_of(Race, "st.global.u32 [own], 7;" + own_byte + "ld.global.u8 %r1, [%rd1];", 2),
              HasAll("reads what thread 0 wrote"));
}

TEST_F(Ptx, BlocksRaceUnlessTheyAgreeOrUseAtomics) {
  run("st.global.u32 [data], 5;", 64, 3);
  run("red.global.add.u32 [data], 1;", 64, 3);
  EXPECT_THAT(words(1), ElementsAre(5 + 64 * 3));
  EXPECT_THAT(fault_of(Race, "mov.u32 %r1, %ctaid.x; bar.sync 0; st.global.u32 [data], %r1;", 1, 2),
              HasAll("overwrites what thread 0 of another block wrote"));
  EXPECT_THAT(fault_of(Race, "red.global.add.u32 [data], 1; ld.global.u32 %r1, [data];", 1, 2),
              HasAll("another block"));
}

TEST_F(Ptx, TheLastBlockMayReadWhatTheOthersWroteBeforeAFence) {
  const auto body = [](const std::string& fence) {
    return "mov.u32 %r1, %ctaid.x; mad.wide.u32 %rd1, %r1, 4, data; st.global.u32 [%rd1+4], 7;" +
           fence + R"(atom.global.inc.u32 %r2, [data], 1; setp.eq.u32 %p1, %r2, 1;
                      @%p1 ld.global.u32 %r3, [data+4];)";
  };
  set({0, 0, 0});
  run(body("membar.gl;"), 1, 2);
  EXPECT_THAT(fault_of(Race, body("membar.cta;"), 1, 2), HasAll("another block wrote"));
}

TEST_F(Ptx, TheReadOnlyCacheMayNotServeWhatTheLaunchWrote) {
  run("ld.global.nc.u32 %r1, [data]; st.global.u32 [data], 1;");
  EXPECT_THAT(fault_of(Race, "st.global.u32 [data], 2; ld.global.nc.u32 %r1, [data];"),
              HasAll("read-only cache"));
}

TEST_F(Ptx, AnAsynchronousCopyLandsOnlyWhenItsGroupIsWaitedFor) {
  set({1, 2, 3, 4});
  const std::string copies = R"(
      cp.async.cg.shared.global [tile], [data], 16, 12; cp.async.commit_group;
      cp.async.ca.shared.global [tile+16], [data+4096], 4, 0; cp.async.commit_group;
      cp.async.wait_group 1;)";
  EXPECT_THAT(fault_of(Race, copies + "ld.shared.u32 %r1, [tile+16];"),
              HasAll("cp.async of thread 0 has not been waited for"));
  run(copies + R"(ld.shared.v2.u32 {%r1, %r2}, [tile+8]; cp.async.wait_all;
                  ld.shared.u32 %r3, [tile+16]; st.global.v4.u32 [data], {%r1, %r2, %r3, 9};)");
  EXPECT_THAT(words(4), ElementsAre(3, 0, 0, 9));
}

TEST_F(Ptx, OtherThreadsSeeAnAsynchronousCopyAfterTheWaitAndThenABarrier) {
  const std::string copy = "cp.async.ca.shared.global [own_tile], [own], 4;";
  const std::string wait = "cp.async.wait_all;";
  run(copy + wait + kBarrier + read_other(1), 2);
  EXPECT_THAT(fault_of(Race, copy + kBarrier + wait + read_other(1), 2), HasAll("no barrier"));
}

TEST_F(Ptx, AllLiveThreadsMustReachTheSameBarrier) {
  for (const char* first_to_leave : {"8", "32"}) {
    const std::string split = fmt::format("setp.ge.u32 %p1, %r0, {};", first_to_leave);
    run(split + "@%p1 exit; bar.sync 0;", 64);
    EXPECT_THAT(fault_of(Divergence, split + "@%p1 bra OTHER; bar.sync 0; OTHER: bar.sync 0;", 64),
                HasAll("other threads at another"));
  }
}

TEST_F(Ptx, AllLanesOfAMaskMustReachItsInstruction) {
  const std::string split = "setp.ge.u32 %p1, %r0, 8;";
  EXPECT_THAT(
      fault_of(Divergence, split + "@%p1 shfl.sync.idx.b32 %r1, %r0, 0, 31, -1; bar.sync 0;", 32),
      HasAll("waits for the lanes 0x000000ff"));
  EXPECT_THAT(fault_of(Divergence, "vote.sync.any.pred %p1, 1, 1;", 2), HasAll("not in the mask"));
  EXPECT_THAT(fault_of(Divergence, "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [tile];", 16),
              HasAll("waits for the lanes 0xffff0000"));
}

TEST_F(Ptx, WhatItDoesNotKnowIsAnError) {
  EXPECT_THAT(fault_of(Unsupported, "\ndp4a.u32.u32 %r1, %r0, %r0, %r0;"),
              HasAll("does not know the instruction dp4a.u32.u32", "line 10 of the PTX"));
  EXPECT_THAT(fault_of(Unsupported, "add.sat.s32 %r1, %r0, %r0;"), HasAll("add.sat.s32"));
  EXPECT_THAT(fault_of(Unsupported, "cp.async.ca.shared.global [tile], [data], 4, %p1;"),
              HasAll("a predicate"));
  EXPECT_THAT(fault_of(Unsupported, "mov.u32 %r1, %clock;"), HasAll("%clock"));
  EXPECT_THAT(fault_of(Unsupported, "red.global.add.f32 [data], %r0;"), HasAll("would not repeat"));
}

TEST_F(Ptx, ATrapOrAFailedAssertionEndsTheLaunch) {
  EXPECT_THAT(fault_of(Trap, "setp.eq.u32 %p1, %r0, 3; @%p1 trap;", 8), HasAll("thread (3, 0, 0)"));
  EXPECT_THAT(fault_of(Trap, "call.uni __assertfail, ();"), HasAll("calls __assertfail"));
}

TEST_F(Ptx, CountsWhatEachThreadRuns) {
  run("", 40, 3);
  EXPECT_EQ(counts.instructions, 5 * 40 * 3);  // the fixture's four, and the exit
  run("LOOP: sub.s32 %r0, %r0, 1; setp.ge.s32 %p1, %r0, 0; @%p1 bra LOOP; bar.sync 0;", 4);
  EXPECT_EQ(counts.instructions, 6 * 4 + 3 * (1 + 2 + 3 + 4));
  EXPECT_EQ(counts.products, 0);
}

}  // namespace
}  // namespace opyard::test
