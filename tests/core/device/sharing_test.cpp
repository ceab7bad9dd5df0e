// One storage on a device, used by several threads or streams at once.
#include <thread>

#include "tests/core/device/fixture.hpp"

namespace opyard::test {
namespace {

class SharingThreads : public DeviceTest {
 protected:
  Tensor column(const Tensor& matrix, int64_t index) const {
    return aten("select.int", matrix, 1, index);
  }

  // Leaves a write to each element of a column enqueued on the stream that is selected.
  Operator enqueued_sevens() {
    library.def("test::sevens_(Tensor(a!) x) -> ()");
    library.impl("test::sevens_", "lazy", [this](const Call& call, const Tensor& x) {
      sloth.enqueue(call.stream(), [out = sloth.locate(x), size = x.size(0), step = x.stride(0)] {
        for (int64_t i = 0; i < size; ++i) out()[i * step] = 7;
      });
    });
    return runtime.op("test::sevens_");
  }
};

TEST_F(SharingThreads, AFallbackKeepsWhatAnotherThreadWroteInItsGaps) {
  const Tensor matrix = make(lazy, {3, 2}, {1, 2, 3, 4, 5, 6});
  library.def("test::double_(Tensor(a!) x) -> ()");
  library.impl("test::double_", key::CPU, [&](const Tensor& x) {
    std::thread([&] { aten("fill_.Scalar", column(matrix, 1), 9); }).join();
    aten("mul_.Scalar", x, 2);
  });
  runtime.op("test::double_").call<void>(column(matrix, 0));
  EXPECT_EQ(read(matrix), (Floats{2, 9, 6, 9, 10, 9}));
}

TEST_F(SharingThreads, AFallbackKeepsWhatAnotherStreamWroteInItsGaps) {
  const Tensor matrix = make(lazy, {3, 2}, {1, 2, 3, 4, 5, 6});
  const Stream side = device.new_stream();
  {
    const StreamGuard on_side(device, side);
    enqueued_sevens().call<void>(column(matrix, 1));
  }
  library.def("test::double_(Tensor(a!) x) -> ()");
  library.impl("test::double_", key::CPU, [&](const Tensor& x) {
    device.synchronize();
    aten("mul_.Scalar", x, 2);
  });
  runtime.op("test::double_").call<void>(column(matrix, 0));
  EXPECT_EQ(read(matrix), (Floats{2, 7, 6, 7, 10, 7}));
}

TEST_F(SharingThreads, EachFillsAColumnOfItsOwn) {
  const Tensor cube = aten("zeros", Sizes{2, 3, 2}, std::nullopt, std::nullopt, lazy);
  {
    std::vector<std::jthread> threads;
    for (const int64_t index : {0, 1, 2}) {
      threads.emplace_back([&, index] {
        for (int round = 0; round < 200; ++round) aten("add_.Scalar", column(cube, index), index);
      });
    }
  }
  EXPECT_EQ(read(cube), (Floats{0, 0, 200, 200, 400, 400, 0, 0, 200, 200, 400, 400}));
}

TEST_F(SharingThreads, AKernelKeepsItsTilesWhileAnotherThreadTakesAView) {
  const Tensor tiled = aten("relu", make(lazy, {2, 3}, {1, 2, 3, 4, 5, 6}));
  Tensor view;
  library.def("test::again(Tensor x) -> Tensor");
  library.impl("test::again", "lazy",
               [&](const Tensor& x) {
                 const void* block = x.get()->storage->base;
                 std::thread([&] { view = aten("t", tiled); }).join();
                 EXPECT_NE(x.get()->layout, nullptr);
                 EXPECT_EQ(x.get()->storage->base, block);
                 const Tensor overwriter = make(lazy, {8}, Floats(8, 9));
                 return aten("relu", x);
               },
               {.flags = OY_KERNEL_OWN_LAYOUTS});
  EXPECT_EQ(read(runtime.op("test::again")(tiled)), (Floats{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(read(view), (Floats{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(tiled.get()->layout, nullptr);
}

}  // namespace
}  // namespace opyard::test
