// The CPU fallback: the device must end up with what a direct CPU run gives.
#include <fmt/core.h>

#include <map>

#include "tests/core/device/fixture.hpp"

namespace opyard::test {
namespace {

using std::nullopt;
using testing::ElementsAre;
using testing::IsEmpty;
using Counts = std::map<std::string, std::vector<uint64_t>>;

class Fallback : public DeviceTest {
 protected:
  template <class Kernel>
  Operator on_cpu_only(const std::string& name, const std::string& signature, Kernel kernel) const {
    library.def("test::" + name + signature);
    library.impl("test::" + name, key::CPU, kernel);
    return runtime.op("test::" + name);
  }

  Operator iota_out() const {
    return on_cpu_only("iota.out", "(int n, *, Tensor(a!) out) -> Tensor(a!)",
                       [](int64_t n, const Tensor& out) {
                         out.resize({n});
                         for (int64_t i = 0; i < n; ++i) {
                           out.mutable_values<float>()[i] = static_cast<float>(i);
                         }
                         return out;
                       });
  }

  // Calls, declines, bytes to the host and bytes to the device.
  Counts counts() const {
    Counts all;
    const auto note = [](void* context, const oy_fallback_stats* stats) {
      (*static_cast<Counts*>(context))[std::string(stats->device_type) + ' ' + stats->op] = {
          stats->calls, stats->declines, stats->bytes_to_host, stats->bytes_to_device};
    };
    check(runtime.host()->devices->fallback_stats(runtime.get(), note, &all));
    return all;
  }
};

TEST_F(Fallback, WarnsOncePerOperatorAndCountsEverything) {
  const Tensor x = make(lazy, {3}, {0, -1, 0});
  aten("exp", x);
  aten("exp", x);
  EXPECT_EQ(read(aten("relu", x)), (Floats{0, 0, 0}));
  EXPECT_THAT(warnings, ElementsAre(HasAll("lazy has no kernel for aten::exp", "cpu_fallback"),
                                    HasAll("aten::relu that takes this call")));
  EXPECT_EQ(counts(),
            (Counts{{"lazy aten::exp", {2, 0, 24, 24}}, {"lazy aten::relu", {1, 1, 12, 12}}}));
}

TEST_F(Fallback, CountsWhatAFrameworkRunsOnItsOwnCpu) {
  const auto count = [&](Device where, uint64_t calls, uint64_t bytes) {
    const oy_fallback_stats more{sizeof more, "theirs::op", nullptr, calls, 0, bytes, 2 * bytes};
    check(runtime.host()->devices->count_fallback(runtime.get(), to_c(where), &more));
  };
  count(lazy, 1, 0);
  count(lazy, 0, 8);
  count(lazy, 1, 1);
  EXPECT_THAT(warnings, ElementsAre(HasAll("lazy has no kernel", "theirs::op")));
  EXPECT_EQ(counts(), (Counts{{"lazy theirs::op", {2, 0, 9, 18}}}));
  EXPECT_THAT([&] { count(Device::cpu(), 1, 0); }, Fails(OY_INVALID_ARGUMENT, "cpu is not"));
}

TEST_F(Fallback, IsNotAKernelOfTheDevicesOwnAndNeitherIsAComposite) {
  const auto has_own = [&](const char* op) {
    int answer = -1;
    check(runtime.host()->devices->has_own_kernel(runtime.op(op).get(), to_c(lazy), &answer));
    return answer;
  };
  EXPECT_EQ(has_own("aten::relu"), 1);
  EXPECT_EQ(has_own("aten::exp"), 0);
  EXPECT_EQ(has_own("aten::linear"), 0);
}

TEST_F(Fallback, CopiesOnlyWhatASliceSpans) {
  const Tensor big = aten("ones", Sizes{1000}, nullopt, nullopt, lazy);
  EXPECT_EQ(read(aten("sum", aten("slice.Tensor", big, 0, 160, 164))), Floats{4});
  EXPECT_THAT(counts().at("lazy aten::sum.dim_IntList"), ElementsAre(1, 0, 16, 4));
}

TEST_F(Fallback, WritesBackListsAndOptionalsAndKeepsTheGaps) {
  const Operator bump =
      on_cpu_only("bump_", "(Tensor(a!)[] xs, Tensor(b!)? y, Tensor by) -> ()",
                  [this](std::vector<Tensor> xs, const std::optional<Tensor>& y, const Tensor& by) {
                    if (y) xs.push_back(*y);
                    for (const Tensor& x : xs) aten("copy_", x, aten("add.Tensor", x, by));
                  });
  const Tensor a = make(lazy, {2, 2}, {1, 2, 3, 4});
  const Tensor b = make(lazy, {1}, {5});
  const Tensor c = make(lazy, {1}, {6});
  const uint64_t before = a.version();
  bump.call<void>(std::vector{aten("select.int", a, 1, 1), b}, c, make(cpu, {}, {10}));
  bump.call<void>(std::vector{b}, nullopt, c);
  EXPECT_EQ(read(a), (Floats{1, 12, 3, 14}));
  EXPECT_EQ(read(b), Floats{31});
  EXPECT_EQ(read(c), Floats{16});
  EXPECT_EQ(a.version(), before + 1);
}

TEST_F(Fallback, ArgumentsThatAliasDoSoOnTheCpu) {
  const Operator accumulate =
      on_cpu_only("accumulate_", "(Tensor(a!) to, Tensor from) -> Tensor(a!)",
                  [](const Tensor& to, const Tensor& from) {
                    for (int64_t i = 0; i < to.numel(); ++i)
                      to.mutable_values<float>()[i] += from.values<float>()[i];
                    return to;
                  });
  for (const Device where : {cpu, lazy}) {
    const Tensor x = aten("ones", Sizes{40}, nullopt, nullopt, where);
    const Tensor to = x.as_strided({3}, {}, 33);
    EXPECT_EQ(accumulate(to, x.as_strided({3}, {}, 32)).get(), to.get());
    EXPECT_EQ(read(x.as_strided({5}, {}, 32)), (Floats{1, 2, 3, 4, 1}));
  }
}

TEST_F(Fallback, AnOutputThatIsResizedInsideACompositeGrows) {
  library.def("test::iota(Tensor like, int n) -> Tensor");
  library.impl("test::iota", "", [iota = iota_out()](const Tensor& like, int64_t n) {
    Tensor out = like.new_empty({0}, DType::Float32);
    iota(n, out);
    return out;
  });
  const Tensor result = runtime.op("test::iota")(make(lazy, {}, {0}), 3);
  EXPECT_EQ(result.device(), lazy);
  EXPECT_EQ(read(result), (Floats{0, 1, 2}));
}

TEST_F(Fallback, AnOutputThatIsResizedStaysInItsStorageIfItFits) {
  const Operator iota = iota_out();
  for (const Device where : {cpu, lazy}) {
    Tensor base = aten("full", Sizes{40}, 9.0, nullopt, nullopt, where);
    const Tensor out = base.as_strided({1}, {}, 35);
    iota(3, out);
    EXPECT_TRUE(out.shares_storage(base));
    EXPECT_EQ(read(base.as_strided({5}, {}, 34)), (Floats{9, 0, 1, 2, 9}));
    iota(1, out);
    EXPECT_EQ(read(out), Floats{0});
    EXPECT_THAT([&] { iota(6, out); }, Fails(OY_INVALID_ARGUMENT, "cannot grow", "views"));
    base = {};
    iota(6, out);
    EXPECT_EQ(read(out), (Floats{0, 1, 2, 3, 4, 5}));
  }
}

TEST_F(Fallback, AKernelRunsOnceAndSeesTheRealOffsetsOfWhatItWrites) {
  float runs = 0;
  const Operator rewind = on_cpu_only("rewind_", "(Tensor(a!) x) -> ()", [&](const Tensor& x) {
    const oy_tensor_spec from_the_start = Tensor::describe({}, DType::Float32);
    check(x.host()->tensor_resize(x.get(), &from_the_start));
    x.mutable_values<float>()[0] = ++runs;
  });
  const Tensor base = aten("zeros", Sizes{40}, nullopt, nullopt, lazy);
  rewind.call<void>(base.as_strided({0}, {}, 20));
  EXPECT_EQ(read(base.as_strided({2}, {16}, 0)), (Floats{1, 0}));
}

TEST_F(Fallback, AnOutputThatOutgrowsItsMemoryGivesItBack) {
  const Tensor out = runtime.empty({128}, DType::Float32, lazy);
  iota_out()(256, out);
  EXPECT_EQ(device.memory_stats().used_bytes, 1024U);
}

TEST_F(Fallback, AViewIsARealView) {
  const Operator next = on_cpu_only("next", "(Tensor(a) x) -> Tensor(a)", [](const Tensor& x) {
    return x.as_strided({1}, {}, x.storage_offset() + 1);
  });
  const Tensor base = aten("zeros", Sizes{40}, nullopt, nullopt, lazy);
  aten("fill_.Scalar", next(base.as_strided({1}, {}, 37)), 5);
  EXPECT_EQ(read(base.as_strided({3}, {}, 37)), (Floats{0, 5, 0}));
}

TEST_F(Fallback, ResultsThatShareAStorageStillDo) {
  const Operator halves = on_cpu_only("halves", "(Tensor x) -> Tensor[]", [this](const Tensor& x) {
    const Tensor twice = aten("mul.Scalar", x, 2);
    return std::vector{twice.as_strided({1}, {}, 0), twice.as_strided({1}, {}, 1)};
  });
  const auto results = halves.call<std::vector<Tensor>>(make(lazy, {2}, {1, 2}));
  EXPECT_TRUE(results.at(0).shares_storage(results.at(1)));
  EXPECT_EQ(results[1].device(), lazy);
  EXPECT_EQ(read(results[1]), Floats{4});
}

TEST_F(Fallback, ARandomFactoryDrawsOnceAndLandsOnItsDevice) {
  float draws = 0;
  const Operator draw = on_cpu_only("draw", "(Device device) -> Tensor",
                                    [&](Device where) { return make(where, {}, {++draws}); });
  library.impl("test::draw", key::BackendSelect, [](const Call& call, oy_value* results) {
    const oy_value* arguments = call.arguments().data();
    return call.host()->redispatch_to(call.get(), arguments[0].as_device, arguments, results);
  });
  const Tensor drawn = draw(runtime.device("lazy:1"));
  EXPECT_EQ(drawn.device(), runtime.device("lazy:1"));
  EXPECT_EQ(read(drawn), Floats{1});
}

TEST_F(Fallback, WhatItCannotDoRightIsRefusedByName) {
  const Tensor x = make(lazy, {1}, {1});
  const Operator where = on_cpu_only("where", "(Tensor x) -> Device",
                                     [](const Tensor& tensor) { return tensor.device(); });
  EXPECT_THAT([&] { where.call<Device>(x); },
              Fails(OY_NOT_IMPLEMENTED, "test::where", "returns a device"));
  library.def("test::nowhere(Tensor x) -> Tensor");
  EXPECT_THAT(
      [&] { runtime.op("test::nowhere")(x); },
      Fails(OY_NOT_IMPLEMENTED, "test::nowhere has no kernel for CPU", "the LAZY fallback"));
}

TEST_F(Fallback, AFailedCallLeavesTheDeviceAsItWas) {
  const Operator spoil = on_cpu_only("spoil_", "(Tensor(a!) x) -> ()", [](const Tensor& x) {
    x.mutable_values<float>()[0] = 0;
    throw Error(OY_KERNEL_FAILED, "halfway");
  });
  const Tensor x = make(lazy, {1}, {1});
  EXPECT_THAT([&] { spoil.call<void>(x); }, Fails(OY_KERNEL_FAILED, "halfway"));
  EXPECT_EQ(read(x), Floats{1});
}

// On a real plugin that has only allocate, release and copy, and an aten::exp that is wrong.
class Policy : public DeviceTest {
 protected:
  float exp_of_zero(const std::string& settings) {
    const Runtime deployed = load(
        fmt::format("{}[plugins.plain]\npath = '''{}'''\n{}", kBundled, PLAIN_PLUGIN, settings));
    const Tensor zero = deployed.op("aten::_to_copy")(deployed.op("aten::zeros")(Sizes{1}), nullopt,
                                                      nullopt, deployed.device("plain"));
    return deployed.op("aten::item").call<Scalar>(deployed.op("aten::exp")(zero)).to<float>();
  }
};

TEST_F(Policy, OneLineSendsARegressedKernelToTheCpu) {
  EXPECT_EQ(exp_of_zero(""), -1);
  EXPECT_EQ(exp_of_zero("exclude = ['aten::exp']"), 1);
  EXPECT_THAT(warnings,
              ElementsAre(HasAll(":6 excludes the plain kernel of aten::exp", "plugin \"plain\"")));
}

TEST_F(Policy, AllowIsSilentAndDenyRefusesOnlyWhatWouldFallBack) {
  EXPECT_EQ(exp_of_zero("exclude = ['aten::exp']\ncpu_fallback = 'allow'"), 1);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(exp_of_zero("cpu_fallback = 'deny'"), -1);
  EXPECT_THAT([&] { exp_of_zero("exclude = ['aten::exp']\ncpu_fallback = 'deny'"); },
              Fails(OY_NOT_IMPLEMENTED, "aten::exp", "cpu_fallback = \"deny\""));
  EXPECT_THAT([&] { exp_of_zero("cpu_fallback = 'never'"); }, Fails(OY_BAD_MANIFEST, "\"deny\""));
}

}  // namespace
}  // namespace opyard::test
