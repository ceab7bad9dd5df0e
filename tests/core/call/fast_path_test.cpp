// The fast path relies on what earlier calls have found out. So each test first brings calls onto
// it, and then changes something that it must notice.
#include <array>
#include <functional>
#include <optional>
#include <thread>
#include <tuple>
#include <vector>

#include "core/call/frame.hpp"
#include "core/device/capture.hpp"
#include "core/registry/library.hpp"
#include "core/registry/look_up.hpp"
#include "tests/core/call/chip_fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;

const core::Lease& lease_of(const Tensor& tensor) {
  return *core::TensorObject::from(tensor.get()).shared_storage().lease;
}

void on_another_thread(const std::function<void()>& work) { std::thread(work).join(); }

class FastPath : public ChipTest {
 protected:
  explicit FastPath(core::Barrier barrier = core::Barrier::BestAvailable) : ChipTest(barrier) {}

  // It notes how it was called, runs `inside`, and gives 0 for each result.
  oy_registration add_probe(const std::string& key, const KernelOptions& options = {}) {
    const auto probe = [this, key](const Call& call, oy_value* results) -> oy_error* {
      ran.push_back(key);
      stream = call.stream();
      was_specialised = core::Frame::from(call.get()).quick_arguments == call.arguments().data();
      if (inside) std::exchange(inside, nullptr)();
      for (size_t i = 0; i < call.get()->result_count; ++i) results[i] = oy_value_int(0);
      return nullptr;
    };
    return library.impl("demo::f", key, probe, options);
  }

  template <class... Args>
  Names call(const Args&... args) {
    ran.clear();
    runtime.op("demo::f").call<void>(args...);
    return ran;
  }

  template <class... Args>
  void warm_up(const Args&... args) {
    call(args...);
    call(args...);
    EXPECT_TRUE(was_specialised);
  }

  void* stream = nullptr;
  bool was_specialised = false;
  std::function<void()> inside;
};

TEST_F(FastPath, TakesTheCommonFormsOnCpuAndOnEachDevice) {
  add_probe("CPU");
  add_probe("chip");
  for (const Tensor& x : {cpu(), on_chip(), on_chip(DType::Float32, 1)}) {
    const auto expect_fast = [&](const char* signature, const auto&... args) {
      SCOPED_TRACE(signature);
      const oy_registration definition = define(signature);
      warm_up(args...);
      EXPECT_EQ(stream, x.device() == Device::cpu() ? nullptr : &streams.at(x.get()->device.index));
      library.release(definition);
    };
    expect_fast("(Tensor a, Tensor b) -> ()", x, x);
    expect_fast("(Tensor a, int[] b, Tensor? c, Tensor? d=None) -> ()", x, Sizes{1, 2}, x);
    expect_fast("(Tensor(a!) a, Tensor b) -> ()", x, x);
    expect_fast("(Tensor a, int b, *, Tensor(a!) out) -> ()", x, 1, x);
    expect_fast("(Tensor[] a, int b) -> ()", std::vector{x, x}, 1);
  }
}

TEST_F(FastPath, ChecksEachItemOfAList) {
  add_probe("CPU");
  add_probe("Meta");
  const Tensor x = cpu();
  for (const char* signature : {"(Tensor[] xs) -> ()", "(Tensor?[] xs) -> ()"}) {
    const oy_registration definition = define(signature);
    for (const size_t odd : {0, 1, 2}) {
      const auto call_with = [&](oy_value value) {
        std::vector items(3, oy_value_tensor(x.get()));
        items[odd] = value;
        return call(oy_value_list(items.data(), 3));
      };
      EXPECT_THAT(call_with(oy_value_tensor(x.get())), ElementsAre("CPU"));
      EXPECT_THAT(call_with(oy_value_tensor(meta().get())), ElementsAre("Meta"));
      EXPECT_THAT([&] { call_with(oy_value_int(1)); }, Fails(OY_TYPE_MISMATCH, "xs"));
      EXPECT_THAT([&] { call_with(oy_value_tensor(nullptr)); }, Fails(OY_TYPE_MISMATCH, "xs"));
    }
    EXPECT_THAT([&] { call(oy_value_list(nullptr, 1)); }, Fails(OY_TYPE_MISMATCH, "xs"));
    EXPECT_THAT([&] { call(oy_value_list(nullptr, 0)); }, Fails(OY_NOT_IMPLEMENTED));
    library.release(definition);
  }
}

TEST_F(FastPath, CountsEachWriteOnceAndRefusesWhatMayNotBeWritten) {
  define("(Tensor x, Tensor(a!) out) -> ()");
  add_probe("CompositeExplicitAutograd");
  add_probe("chip");
  for (const Tensor& out : {cpu(), on_chip()}) {
    oy_tensor_spec spec = Tensor::describe({}, DType::Float32);
    spec.flags = OY_TENSOR_READ_ONLY;
    oy_tensor* view = nullptr;
    check(runtime.host()->tensor_view(out.get(), &spec, &view));
    const Tensor read_only = Tensor::adopt(view);
    warm_up(read_only, out);
    EXPECT_EQ(out.version(), 2U);
    EXPECT_THAT([&] { call(out, read_only); }, Fails(OY_INVALID_ARGUMENT, "\"out\"", "read-only"));

    const Tensor hiding = out.as_strided({1}, {1}, 0);
    static_cast<core::TensorObject*>(hiding.get())->hides_history = true;
    EXPECT_THAT([&] { call(out, hiding); }, Fails(OY_GRADIENT_FAILED));
    EXPECT_EQ(out.version(), 2U);
    const KeyGuard no_grad = runtime.exclude(runtime.key("Autograd"));
    call(out, hiding);
    EXPECT_EQ(out.version(), 3U);
  }
}

TEST_F(FastPath, CountsAWriteOnceThoughTheCallIsDeclinedOrPassedOn) {
  define("(Tensor(a!) x) -> ()");
  add_probe("CPU");
  add_probe("chip");
  for (const char* key : {"CPU", "chip"}) add_declining(key, "declining");
  const std::array tensors = {cpu(), on_chip()};
  for (const bool has_layer : {false, true}) {
    if (has_layer) add_redispatching("BackendSelect");
    for (const Tensor& x : tensors) {
      const uint64_t before = x.version();
      for (int i = 0; i < 3; ++i) EXPECT_EQ(call(x).size(), has_layer ? 3U : 2U);
      EXPECT_EQ(x.version(), before + 3);
    }
  }
}

TEST_F(FastPath, LosesNoWriteOfThreadsThatShareAStorage) {
  constexpr uint64_t kWrites = 50'000;
  define("(Tensor(a!) x) -> ()");
  library.impl("demo::f", "CPU", [](const Call&, oy_value*) -> oy_error* { return nullptr; });
  const Tensor whole = cpu();
  const auto write = [&](int64_t offset) {
    const Tensor half = whole.as_strided({1}, {1}, offset);
    const Operator f = runtime.op("demo::f");
    for (uint64_t i = 0; i < kWrites; ++i) f.call<void>(half);
  };
  std::thread other(write, 1);
  write(0);
  other.join();
  EXPECT_EQ(whole.version(), 2 * kWrites);
}

TEST_F(FastPath, RefusesMixedDevicesWhereverTheOddTensorIs) {
  add_probe("chip");
  const Tensor x = on_chip();
  for (const Tensor& odd : {cpu(), on_chip(DType::Float32, 1)}) {
    const auto refused = Fails(OY_INVALID_ARGUMENT, "Move them to one device");
    oy_registration definition = define("(Tensor a, Tensor b, int n, Tensor? c) -> ()");
    if (odd.device() != Device::cpu()) warm_up(odd, odd, 1, odd);
    warm_up(x, x, 1, x);
    EXPECT_THAT([&] { call(odd, x, 1, x); }, refused);
    EXPECT_THAT([&] { call(x, odd, 1, x); }, refused);
    EXPECT_THAT([&] { call(x, x, 1, odd); }, refused);
    library.release(definition);

    definition = define("(Tensor[] xs) -> ()");
    warm_up(std::vector{x, x});
    EXPECT_THAT([&] { call(std::vector{x, odd}); }, refused);
    library.release(definition);
  }
}

TEST_F(FastPath, ADeviceArgumentInFrontChoosesTheDevice) {
  define("(Device where, Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  for (int i = 0; i < 2; ++i) call(runtime.device("chip:0"), x);
  EXPECT_THAT([&] { call(runtime.device("chip:1"), x); }, Fails(OY_INVALID_ARGUMENT, "chip:1"));
}

TEST_F(FastPath, RefusesTensorsOfAReleasedDeviceOrOfAnotherRuntime) {
  define("(Tensor a, Tensor b) -> ()");
  const core::Runtime::Handle second = core::Runtime::create({});
  add_chip(Library(&second->program_library()));
  const Tensor foreign =
      RuntimeRef(runtime.host(), second.get()).empty({2}, DType::Float32, runtime.device("chip"));
  const Tensor x = on_chip();
  // The chip's kernel comes first, since a composite opens no lane.
  for (const char* key : {"chip", "CompositeExplicitAutograd"}) {
    const oy_registration kernel = add_probe(key);
    warm_up(x, x);
    EXPECT_THAT([&] { call(x, foreign); }, Fails(OY_INVALID_ARGUMENT, "\"b\""));
    library.release(kernel);
  }
  add_probe("chip");
  add_probe("CompositeExplicitAutograd");
  library.release(chip);
  EXPECT_THAT([&] { call(x, x); }, Fails(OY_INVALID_ARGUMENT, "\"a\""));
  add_chip(library);
  const Tensor fresh = on_chip();
  warm_up(fresh, fresh);
  EXPECT_THAT([&] { call(fresh, x); }, Fails(OY_INVALID_ARGUMENT, "\"b\""));
}

TEST_F(FastPath, FollowsTheSelectedStreamAndRecordsItInEachLease) {
  define("(Tensor a, Tensor? b) -> ()");
  add_probe("chip");
  const Tensor a = on_chip();
  const Tensor b = on_chip();
  warm_up(a, b);
  const Stream side = device.new_stream();
  {
    const StreamGuard on_side(device, side);
    call(a, std::nullopt);
    EXPECT_EQ(stream, &streams.at(1));
    EXPECT_EQ(lease_of(b).streams, 0b01U);
    warm_up(a, b);
    EXPECT_EQ(lease_of(a).streams & lease_of(b).streams, 0b11U);
  }
  call(a, b);
  EXPECT_EQ(stream, &streams.at(0));
}

TEST_F(FastPath, LeavesAStreamThatIsFreedWhileItIsSelected) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  const oy_device_api& api = *runtime.host()->devices;
  oy_stream* side = nullptr;
  check(api.stream_new(runtime.get(), x.get()->device, &side));
  check(api.stream_select(runtime.get(), x.get()->device, side, nullptr));
  warm_up(x);
  api.stream_free(side);
  call(x);
  EXPECT_EQ(stream, &streams.at(0));
}

TEST_F(FastPath, NotesThatAnotherThreadSharesAStorage) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor weight = on_chip();
  warm_up(weight);
  EXPECT_FALSE(lease_of(weight).is_shared);
  on_another_thread([&] {
    const Tensor own = on_chip();
    for (const Tensor& x : {own, own, weight}) call(x);
  });
  EXPECT_TRUE(lease_of(weight).is_shared);
  call(weight);
  EXPECT_TRUE(was_specialised) << "the other thread must not take its ticket";
}

TEST_F(FastPath, AThreadHearsOfAFailureInWorkThatFollowsAWait) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x);
  device.synchronize();
  call(x);
  fails_next_wait = true;
  const auto wait = [&] { device.synchronize(); };
  on_another_thread([&] { EXPECT_THAT(wait, Fails(OY_KERNEL_FAILED, "overheated")); });
  EXPECT_THAT(wait, Fails(OY_KERNEL_FAILED, "overheated", "Another thread"));
}

TEST_F(FastPath, AKernelKeepsItsDeviceTypeAcrossAReload) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x);
  const auto find = [&] { return core::find_device(runtime.get(), x.get()->device); };
  const auto old = find();
  Tensor fresh;
  inside = [&] {
    call(x);
    library.release(chip);
    add_chip(library);
    EXPECT_EQ(find(), old);
    on_another_thread([&] { fresh = on_chip(); });
    EXPECT_THAT([&] { call(fresh); }, Fails(OY_CONFLICT, "opened anew"));
  };
  EXPECT_EQ(call(x).size(), 0U) << "the last call inside has reached no kernel";
  EXPECT_NE(find(), old);
  warm_up(fresh);
}

TEST_F(FastPath, GivesWayToTheCaptureOfAGraph) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x);
  const auto slot = core::find_device(runtime.get(), x.get()->device);
  core::DeviceGraph(slot, 0).capture([&] {
    for (int i = 0; i < 3; ++i) {
      call(x);
      EXPECT_EQ(stream, &capturing_stream);
    }
  });
  warm_up(x);
  EXPECT_EQ(stream, &streams.at(0));
}

TEST_F(FastPath, ACaptureRefusesTheKernelsOfAnotherRuntime) {
  const core::Runtime::Handle second = core::Runtime::create({});
  add_chip(Library(&second->program_library()));
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  library.def("demo::composite(Tensor x) -> ()");
  library.impl("demo::composite", "", [](const Tensor&) {});
  for (const char* name : {"demo::f", "demo::composite"}) {
    warm_up(x);
    core::DeviceGraph graph(core::find_device(second.get(), x.get()->device), 0);
    EXPECT_THAT([&] { graph.capture([&] { runtime.op(name).call<void>(x); }); },
                Fails(OY_CONFLICT, "served by the program"));
  }
}

TEST_F(FastPath, ACompositeGetsNoStream) {
  library.def("demo::g(Tensor x) -> ()");
  library.impl("demo::g", "chip", [](const Tensor&) {});
  define("(Tensor x) -> ()");
  add_probe("CompositeExplicitAutograd");
  const Tensor x = on_chip();
  call(x);
  EXPECT_EQ(stream, nullptr);
  runtime.op("demo::g").call<void>(x);
  warm_up(x);
  EXPECT_EQ(stream, nullptr);
}

TEST_F(FastPath, AKernelOnTheHostIsCountedInEachCall) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x);
  add_probe("chip", {.flags = OY_KERNEL_ON_HOST});
  for (int i = 0; i < 3; ++i) call(x);
  const auto slot = core::find_device(runtime.get(), x.get()->device);
  EXPECT_EQ(slot->backend->fallback_counts().at("demo::f").calls, 3U);
}

TEST_F(FastPath, KeepsToTheDTypesOfTheDeviceAndOfEachArgument) {
  define("(Tensor table, Tensor indices) -> ()");
  add_probe("CompositeExplicitAutograd");
  const Names composite = {"CompositeExplicitAutograd"};
  const Tensor floats = on_chip();
  const Tensor indices = on_chip(DType::Int64);
  const oy_registration any = add_probe("chip");
  warm_up(floats, indices);
  const std::array<int64_t, 1> sizes = {1};
  const oy_tensor_spec spec = Tensor::describe(sizes, DType::Float64);
  oy_tensor* doubles = nullptr;  // its storage has a ticket
  check(runtime.host()->tensor_view(indices.get(), &spec, &doubles));
  EXPECT_EQ(call(floats, Tensor::adopt(doubles)), composite);
  library.release(any);

  add_probe("chip", {.dtypes = {DType::Float32}, .argument_dtypes = {{1, {DType::Int64}}}});
  for (int i = 0; i < 2; ++i) EXPECT_THAT(call(floats, indices), ElementsAre("chip"));
  EXPECT_EQ(call(indices, floats), composite);
  EXPECT_EQ(call(floats, floats), composite);
  EXPECT_EQ(call(indices, indices), composite);
}

TEST_F(FastPath, TellsComplexFloat8AndUnsignedDTypesApart) {
  define("(Tensor x) -> ()");
  add_probe("CompositeExplicitAutograd");
  std::vector<DType> dtypes;
  for (const uint8_t bits : {32, 64, 128}) dtypes.push_back(from_c({OY_DTYPE_COMPLEX, bits, 1}));
  for (const uint8_t bits : {16, 32, 64}) dtypes.push_back(from_c({OY_DTYPE_UINT, bits, 1}));
  for (uint8_t code = 7; code <= 14; ++code) dtypes.push_back(from_c({code, 8, 1}));
  for (const DType stated : dtypes) {
    const oy_registration kernel = add_probe("CPU", {.dtypes = {stated}});
    warm_up(cpu(stated));
    for (const DType given : dtypes) EXPECT_EQ(call(cpu(given)).at(0) == "CPU", given == stated);
    library.release(kernel);
  }
  const DType pairs = from_c({OY_DTYPE_FLOAT, 32, 2});
  add_probe("CPU", {.dtypes = {pairs}});
  EXPECT_THAT(call(cpu(pairs)), ElementsAre("CPU"));
  EXPECT_NE(call(cpu(from_c({OY_DTYPE_FLOAT, 32, 4}))).at(0), "CPU");
}

TEST_F(FastPath, ANumberStaysOnTheHostOnlyIfItIsReadByAKernelThatAsks) {
  oy_registration definition = define("(Tensor a, Tensor b) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x, x);
  call(x, runtime.empty({}, DType::Float32));
  EXPECT_EQ(copies, 1);

  add_probe("chip", {.dtypes = {DType::Float32}, .flags = OY_KERNEL_HOST_SCALARS});
  EXPECT_THAT(call(number(), x), ElementsAre("chip"));
  EXPECT_EQ(std::pair(copies, stream), std::pair(1, static_cast<void*>(&streams.at(0))));
  library.release(definition);
  define("(Tensor a, Tensor(a!) b) -> ()");
  EXPECT_THAT([&] { call(x, number()); }, Fails(OY_INVALID_ARGUMENT, "\"b\" is on cpu"));
}

TEST_F(FastPath, ChecksEachOfSeveralResults) {
  using Results = std::tuple<int64_t, int64_t, int64_t>;
  define("(Tensor x) -> (int, int, int)");
  size_t count = 3;
  library.impl("demo::f", "chip", [&](const Call&, oy_value* results) -> oy_error* {
    for (size_t i = 0; i < count; ++i) results[i] = oy_value_int(static_cast<int64_t>(i));
    return nullptr;
  });
  const auto three = [&, x = on_chip()] { return runtime.op("demo::f").call<Results>(x); };
  EXPECT_EQ(three(), Results(0, 1, 2));
  count = 2;
  EXPECT_THAT(three, Fails(OY_PLUGIN_FAILED, "did not write result 2"));
  count = 4;
  EXPECT_THAT(three, Fails(OY_PLUGIN_FAILED, "wrote more than 3 results"));
}

TEST_F(FastPath, AKernelsResultIsOnItFromItsFirstUse) {
  library.def("demo::make(Tensor x, bool prepares) -> Tensor");
  const auto like = [](const Tensor& x, bool) { return x.new_empty({3}, x.dtype()); };
  library.impl("demo::make", "Meta", like);
  library.impl("demo::make", "chip", [&](const Call& call, const Tensor& x, bool prepares) {
    return prepares ? *call.prepare_results() : like(x, false);
  });
  define("(Tensor x) -> ()");
  add_probe("chip");
  for (const bool prepares : {true, false}) {
    const Tensor made = runtime.op("demo::make")(on_chip(DType::Int32, 1), prepares);
    EXPECT_EQ(made.device(), runtime.device("chip:1"));
    call(made);
    EXPECT_TRUE(was_specialised);
  }
}

TEST_F(FastPath, AWeightIsOnItForTheThreadThatUsesItFirst) {
  define("(Tensor x) -> ()");
  add_probe("chip");
  warm_up(on_chip());
  const Tensor weight = on_chip();
  on_another_thread([&] { warm_up(weight); });
}

// The tensor that the shape rule gives may become the result itself.
TEST_F(FastPath, APreparedResultIsNewWhateverTheShapeRuleGives) {
  define("(Tensor x) -> Tensor");
  std::function<Tensor(const Tensor&)> rule;
  library.impl("demo::f", "Meta", [&](const Tensor& x) { return rule(x); });
  library.impl("demo::f", "chip",
               [](const Call& call, const Tensor&) { return *call.prepare_results(); });
  const Tensor whole = runtime.empty({6}, DType::Float32, runtime.device("chip"));
  const auto expect_new = [&](const Tensor& x, size_t bytes) {
    const Tensor made = runtime.op("demo::f")(x);
    EXPECT_EQ(made.device(), x.device());
    EXPECT_EQ(made.get()->runtime, runtime.get());
    EXPECT_EQ(made.get()->storage->bytes, bytes);
    EXPECT_EQ(made.get()->storage_offset, 0);
    EXPECT_EQ(made.get()->data, made.get()->storage->base);
    EXPECT_EQ(made.get()->data != nullptr, bytes > 0);
    EXPECT_NE(made.get()->storage, x.get()->storage);
  };
  rule = [](const Tensor& x) { return x; };
  expect_new(whole, 24);
  expect_new(whole.as_strided({2}, {1}, 0), 8);
  expect_new(whole.as_strided({2}, {1}, 3), 8);
  expect_new(whole.as_strided({2}, {2}, 0), 12);
  expect_new(whole.as_strided({0}, {1}, 0), 0);
  rule = [](const Tensor& x) { return x.as_strided({1}, {1}, 0); };
  expect_new(whole, 4);

  const Tensor kept = meta();
  rule = [&](const Tensor&) { return Tensor(kept); };
  expect_new(whole, kept.get()->storage->bytes);
  EXPECT_EQ(kept.device(), Device::meta());
}

TEST_F(FastPath, AResultIsNotBlamedForAnEarlierFailure) {
  define("(Tensor x) -> Tensor");
  library.impl("demo::f", "chip", [](const Tensor& x) { return x.new_empty({2}, x.dtype()); });
  const auto fail_once = [&] {
    fails_next_wait = true;
    EXPECT_THAT([&] { device.synchronize(); }, Fails(OY_KERNEL_FAILED, "overheated"));
  };
  const Operator f = runtime.op("demo::f");
  const Tensor before = f(on_chip());
  fail_once();
  const Tensor after = f(before);
  EXPECT_EQ(lease_of(before).known_failures, 0U);
  EXPECT_EQ(lease_of(after).known_failures, 1U);
}

class FastPathAwayFromHome : public FastPath {
 protected:
  FastPathAwayFromHome() : FastPath(core::Barrier::FenceInEachCall) {}
};

TEST_F(FastPathAwayFromHome, HasALaneToo) {
  define("(Tensor(a!) x) -> ()");
  add_probe("chip");
  const Tensor x = on_chip();
  warm_up(x);
  EXPECT_EQ(stream, &streams.at(0));
  EXPECT_EQ(x.version(), 2U);
}

}  // namespace
}  // namespace opyard::test
