// The corners of instructions, as the PTX manual defines them. The comparisons of the plugin with
// cpu cover their common uses.
#include <numeric>

#include "common/half.hpp"
#include "tests/plugins/cuda/interpreter/fixture.hpp"

namespace opyard::test {
namespace {

class PtxInstructions : public Ptx {
 protected:
  // Each body leaves its result in %r1.
  void expect(std::initializer_list<std::pair<std::string, uint32_t>> cases) {
    for (const auto& [body, expected] : cases) {
      run(body + "; st.global.u32 [data], %r1;");
      EXPECT_EQ(words(1)[0], expected) << body;
    }
  }

  void expect_of_each_thread(const std::string& body, uint32_t threads,
                             const std::function<uint32_t(uint32_t)>& expected) {
    run(body + "; st.global.u32 [own], %r1;", threads);
    Words wanted;
    for (uint32_t thread = 0; thread < threads; ++thread) wanted.push_back(expected(thread));
    EXPECT_EQ(words(threads), wanted) << body;
  }
};

TEST_F(PtxInstructions, Integers) {
  expect({{"mul.hi.s32 %r1, -2, 3", ~0U},
          {"mul.hi.u32 %r1, -2, 3", 2},
          {"mul.hi.s64 %rd1, -2, 3; cvt.u32.u64 %r1, %rd1", ~0U},
          {"mul.wide.s16 %r1, 0xFFFF, 2", -2U},
          {"div.s32 %r1, 0x80000000, -1", 0x8000'0000},
          {"rem.s32 %r1, -7, 2", -1U},
          {"min.u16 %h1, 0x10001, 2; cvt.u32.u16 %r1, %h1", 1},
          {"add.cc.u32 %r2, -1, 1; addc.u32 %r1, 5, 0", 6},
          {"sub.cc.u64 %rd1, 0, 1; subc.u32 %r1, 5, 0", 4},
          {"mad.lo.cc.u32 %r2, -1, -1, -1; madc.hi.u32 %r1, -1, -1, 0", ~0U}});
}

TEST_F(PtxInstructions, Bits) {
  expect({{"shl.b32 %r1, 1, 32", 0},
          {"shr.s32 %r1, -8, 40", ~0U},
          {"shf.l.wrap.b32 %r1, 0xAB000000, 0x12, 40", 0x12AB},
          {"shf.r.clamp.b32 %r1, 1, 2, 40", 2},
          {"bfe.s32 %r1, 0x0F80, 4, 8", -8U},
          {"bfe.u32 %r1, 0xF0000000, 28, 8", 0xF},
          {"bfi.b32 %r1, 0x1AB, 0x11111111, 8, 8", 0x1111'AB11},
          {"prmt.b32 %r1, 0x33221180, 0x77665544, 0x8741", 0xFF77'4411},
          {"lop3.b32 %r1, 0xF0, 0xCC, 0xAA, 0x1A", 0x1A},
          {"popc.b64 %r1, -1", 64},
          {"clz.b32 %r1, 0", 32},
          {"brev.b32 %r1, 6", 0x6000'0000},
          {"bfind.s32 %r1, -5", 2},
          {"bfind.shiftamt.u32 %r1, 1", 31},
          {"bmsk.clamp.b32 %r1, 4, 8", 0xFF0},
          {"mov.b32 {%h1, %h2}, 0x12345678; mov.b32 %r1, {%h2, %h1}", 0x5678'1234}});
}

TEST_F(PtxInstructions, FloatsRoundAndFlushAsTheyAreTold) {
  expect({{"add.rn.f32 %r1, 0f3F800000, 0f30000000", 0x3F80'0000},
          {"add.rp.f32 %r1, 0f3F800000, 0f30000000", 0x3F80'0001},
          {"fma.rm.f32 %r1, 0fB0000000, 0f3F800000, 0f3F800000", 0x3F7F'FFFF},
          {"mul.f32 %r1, 0f00000001, 0f4B000000", 0x0080'0000},
          {"mul.ftz.f32 %r1, 0f00000001, 0f4B000000", 0},
          {"add.sat.f32 %r1, 0f7FC00000, 0f3F800000", 0},
          {"max.f32 %r1, 0f7FC00000, 0f3F800000", 0x3F80'0000},
          {"max.NaN.f32 %r1, 0f3F800000, 0f7FFFFFFF", 0x7FFF'FFFF},
          {"min.f32 %r1, 0f00000000, 0f80000000", 0x8000'0000},
          {"div.approx.f32 %r1, 0f7F000000, 0f7F000000", 0},
          {"ex2.approx.ftz.f32 %r1, 0fC2FE0000", 0},
          {"lg2.approx.f32 %r1, 0f41000000", 0x4040'0000},
          {"rsqrt.approx.f32 %r1, 0f40800000", 0x3F00'0000},
          {"tanh.approx.f32 %r1, 0fFF800000", 0xBF80'0000},
          {"setp.neu.f32 %p1|%p2, 0f7FC00000, 0f7FC00000; selp.b32 %r1, 1, 2, %p2", 2},
          {"mov.pred %p2, -1; setp.lt.and.s32 %p1, 1, 2, !%p2; selp.b32 %r1, 1, 2, %p1", 2},
          {"testp.finite.f32 %p1, 0f7F800000; selp.b32 %r1, 1, 2, %p1", 2}});
}

TEST_F(PtxInstructions, ConversionsRoundOnceAndClamp) {
  const std::string low = "; cvt.u32.u16 %r1, %h1";
  expect({{"cvt.rzi.s32.f32 %r1, 0f4F800000", 0x7FFF'FFFF},
          {"cvt.rzi.u32.f32 %r1, 0fBF800000", 0},
          {"cvt.rzi.s32.f32 %r1, 0f7FC00000", 0},
          {"cvt.rni.s32.f32 %r1, 0f40200000", 2},
          {"cvt.rz.f32.u32 %r1, -1", 0x4F7F'FFFF},
          {"cvt.s32.s8 %r1, 0x180", -128U},
          {"cvt.rn.f16.f64 %h1, 0d3FF0020000000001" + low, 0x3C01},
          {"cvt.rz.f16.f32 %h1, 0f7F000000" + low, 0x7BFF},
          {"cvt.rn.bf16.f32 %h1, 0f3F818000" + low, 0x3F82},
          {"cvt.rn.bf16x2.f32 %r1, 0f3F800000, 0f40000000", 0x3F80'4000},
          {"cvt.rn.f16x2.f32 %r1, 0f3F800000, 0f40000000", 0x3C00'4000},
          {"cvt.f32.bf16 %r1, 0xC040", 0xC040'0000}});
}

TEST_F(PtxInstructions, PairsOf16BitNumbers) {
  expect({{"add.f16x2 %r1, 0x3C004000, 0x40004000", 0x4200'4400},
          {"fma.rn.bf16x2 %r1, 0x40003F80, 0x40404000, 0x3F803F80", 0x40E0'4040},
          {"fma.rn.relu.f16x2 %r1, 0x3C00BC00, 0x40004000, 0", 0x4000'0000},
          {"max.bf16x2 %r1, 0x7FFF3F80, 0x4000BF80", 0x4000'3F80},
          {"set.gt.u32.f16x2 %r1, 0x40003C00, 0x3C004000", 0xFFFF'0000},
          {"set.eq.bf16x2.bf16x2 %r1, 0x7FFF4000, 0x7FFF4000", 0x3F80}});
}

TEST_F(PtxInstructions, AtomicsReturnTheOldValue) {
  const auto twice = [](const std::string& operation) {
    return "st.shared.u32 [tile], 5; atom.shared." + operation + "; ld.shared.u32 %r1, [tile];" +
           "mad.lo.u32 %r1, %r2, 100, %r1";
  };
  expect({{twice("min.s32 %r2, [tile], -1"), 499},
          {twice("min.u32 %r2, [tile], -1"), 505},
          {twice("cas.b32 %r2, [tile], 5, 7"), 507},
          {twice("cas.b32 %r2, [tile], 4, 7"), 505},
          {twice("inc.u32 %r2, [tile], 5"), 500}});
}

TEST_F(PtxInstructions, CallsTablesAndBranchTables) {
  preamble = R"(
      .global .align 4 .u32 table[3] = {10, 20, 30};
      .func (.param .b32 result) look_up(.param .b32 index) {
        .reg .b32 %r<3>; .reg .b64 %rd<2>;
        ld.param.b32 %r1, [index]; mad.wide.u32 %rd1, %r1, 4, table;
        ld.global.nc.u32 %r2, [%rd1]; st.param.b32 [result], %r2; ret;
      })";
  expect_of_each_thread(R"(
      mov.u32 %r1, 1; and.b32 %r2, %r0, 1; WAYS: .branchtargets CALL, DONE; brx.idx %r2, WAYS;
      CALL: { .param .b32 given; .param .b32 got; st.param.b32 [given], %r0;
              call (got), look_up, (given); ld.param.b32 %r1, [got]; }
      DONE:)",
                        4, [](uint32_t thread) { return thread % 2 == 1 ? 1 : 10 + 10 * thread; });
}

TEST_F(PtxInstructions, GridsAndBlocksHaveThreeAxes) {
  launch.grid = {1, 2, 2};
  launch.block = {3, 2, 2};
  run_as_launched(R"(
      mov.u32 %r1, %ctaid.z; mad.lo.u32 %r1, %r1, %nctaid.y, %ctaid.y;
      mad.lo.u32 %r2, %r1, %ntid.z, %tid.z; mad.lo.u32 %r2, %r2, %ntid.y, %tid.y;
      mad.lo.u32 %r2, %r2, %ntid.x, %tid.x; mad.wide.u32 %rd1, %r2, 4, data;
      mad.lo.u32 %r3, %r1, 12, %laneid; st.global.u32 [%rd1], %r3;)");
  Words expected(48);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(words(48), expected);
}

TEST_F(PtxInstructions, ShufflesStayInTheirSegments) {
  expect_of_each_thread("shfl.sync.down.b32 %r1, %r0, 3, 0x181F, -1", 32,
                        [](uint32_t lane) { return lane % 8 < 5 ? lane + 3 : lane; });
  expect_of_each_thread("shfl.sync.up.b32 %r1|%p1, %r0, 2, 0x1000, -1; @!%p1 mov.u32 %r1, 99", 32,
                        [](uint32_t lane) { return lane % 16 < 2 ? 99 : lane - 2; });
  expect_of_each_thread("shfl.sync.idx.b32 %r1, %r0, 9, 0x181F, -1", 32,
                        [](uint32_t lane) { return lane / 8 * 8 + 1; });
  expect_of_each_thread("mov.u32 %r1, %r0; shfl.sync.bfly.b32 %r1, %r1, 4, 31, -1", 6,
                        [](uint32_t lane) { return (lane ^ 4U) < 6 ? lane ^ 4U : ~0U; });
}

TEST_F(PtxInstructions, VotesAndReductions) {
  const std::string odd = "and.b32 %r2, %r0, 1; setp.eq.u32 %p1, %r2, 1;";
  const auto expect_of_all = [&](const std::string& body, uint32_t threads, uint32_t value) {
    expect_of_each_thread(odd + body, threads, [=](uint32_t /*thread*/) { return value; });
  };
  expect_of_all("vote.sync.ballot.b32 %r1, !%p1, -1", 8, 0x55);
  expect_of_all("vote.sync.all.pred %p2, %p1, -1; selp.b32 %r1, 1, 2, %p2", 8, 2);
  expect_of_all("redux.sync.add.s32 %r1, %r0, -1", 32, 496);
  expect_of_all("sub.s32 %r3, %r0, 3; redux.sync.min.s32 %r1, %r3, -1", 32, -3U);
  expect_of_all("bar.red.popc.u32 %r1, 0, %p1", 63, 31);
  expect_of_all("bar.red.or.pred %p2, 0, %p1; selp.b32 %r1, 1, 2, %p2", 63, 1);
  expect_of_each_thread(odd + "match.any.sync.b32 %r1, %r2, -1", 8,
                        [](uint32_t lane) { return 0x55U << lane % 2; });
  expect_of_each_thread(odd + "mov.u32 %r1, 0; @%p1 activemask.b32 %r1", 8,
                        [](uint32_t lane) { return lane % 2 * 0xAA; });
}

TEST_F(PtxInstructions, LanesThatBranchOutOfLineAreWaitedFor) {
  expect_of_each_thread(R"(
      mov.u32 %r2, 1; setp.lt.u32 %p1, %r0, 5; @%p1 bra RARE;
      BACK: redux.sync.add.u32 %r1, %r2, -1; bra DONE;
      RARE: mov.u32 %r2, 100; bra BACK;
      DONE:)",
                        32, [](uint32_t /*lane*/) { return 527; });
}

// a is 16 by 16 and b is 16 by 8, both row by row. The sums go to the place of a.
TEST_F(PtxInstructions, TensorCoresMultiplyWhatLdmatrixLoads) {
  const auto a = [](int m, int k) { return static_cast<float>((m * 7 + k * 3) % 11 - 5); };
  const auto b = [](int k, int n) { return static_cast<float>((k * 5 + n * n) % 13 - 6); };
  for (const std::string type : {"f16", "bf16"}) {
    Words packed(192);
    for (int i = 0; i < 384; ++i) {
      const float value = i < 256 ? a(i / 16, i % 16) : b((i - 256) / 8, i % 8);
      const uint32_t bits = type == "f16" ? common::Half::from_float(value).bits
                                          : common::BFloat16::from_float(value).bits;
      packed[i / 2] |= bits << i % 2 * 16;
    }
    set(packed);
    run(R"(.shared .align 16 .b8 both[768];
           mad.wide.u32 %rd1, %r0, 16, data; mad.lo.u32 %r1, %r0, 16, both;
           cp.async.cg.shared.global [%r1], [%rd1], 16; setp.lt.u32 %p1, %r0, 16;
           @%p1 cp.async.cg.shared.global [%r1+512], [%rd1+512], 16; cp.async.wait_all; bar.sync 0;
           rem.u32 %r2, %r0, 16; div.u32 %r3, %r0, 16;
           mad.lo.u32 %r4, %r2, 32, both; mad.lo.u32 %r4, %r3, 16, %r4;
           ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r10, %r11, %r12, %r13}, [%r4];
           ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%r14, %r15}, [%r1+512];
           mov.b32 %r5, 0f3F000000; mma.sync.aligned.m16n8k16.row.col.f32.)" +
            fmt::format("{0}.{0}", type) + R"(.f32
           {%r5, %r6, %r7, %r8}, {%r10, %r11, %r12, %r13}, {%r14, %r15}, {%r5, %r5, %r5, %r5};
           mad.wide.u32 %rd2, %r0, 8, data;
           st.global.v2.f32 [%rd2], {%r5, %r6}; st.global.v2.f32 [%rd2+256], {%r7, %r8};)",
        32);
    Words expected;
    for (int i = 0; i < 128; ++i) {
      float sum = 0.5F;
      for (int k = 0; k < 16; ++k) sum += a(i / 8, k) * b(k, i % 8);
      expected.push_back(std::bit_cast<uint32_t>(sum));
    }
    EXPECT_EQ(words(128), expected) << type;
    EXPECT_EQ(counts.products, 32);
  }
}

}  // namespace
}  // namespace opyard::test
