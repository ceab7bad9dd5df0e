// PyTorch's rules for registering and calling.
#include "tests/core/registry/fixture.hpp"
#include "tests/core/registry/recorded_rules.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum LibraryKind;

using Rules = RecordedRules<DispatchTest>;

TEST(DispatchRules, AllHaveATest) {
  expect_tests_for(
      {"call.", "def.", "fallback.", "fallthrough.", "impl.", "library.", "order.", "override."});
}

TEST_F(Rules, call_bad_arguments) {
  define("(Tensor x, *, int n=1) -> Tensor");
  add_kernel("CPU");
  const Tensor x = cpu();
  const auto call_with = [&](const std::vector<oy_value>& values,
                             const std::vector<const char*>& names) {
    return [=, this] {
      oy_value result{};
      check(runtime.host()->call_named(runtime.op("demo::f").get(), values.data(), names.data(),
                                       values.size(), &result, 1));
      runtime.host()->value_release(&result);
    };
  };
  const oy_value tensor = oy_value_tensor(x.get());
  const oy_value two = oy_value_int(2);
  expect_refused(call_with({two}, {"n"}), OY_TYPE_MISMATCH, "argument \"x\" is missing");
  expect_refused(call_with({tensor, two}, {nullptr, nullptr}), OY_TYPE_MISMATCH,
                 "argument \"n\" can only be given by name");
  expect_refused(call_with({tensor, oy_value_string("2", 1)}, {nullptr, "n"}), OY_TYPE_MISMATCH,
                 "argument \"n\" must be of type int, but it is a str");
  expect_refused(call_with({tensor, two}, {nullptr, "nn"}), OY_TYPE_MISMATCH,
                 "no argument \"nn\". Did you mean \"n\"?", "demo::f(Tensor x, *, int n=1)");
  expect_refused(call_with({tensor, tensor}, {nullptr, "x"}), OY_TYPE_MISMATCH, "given twice");
  EXPECT_THAT(ran, IsEmpty());
  call_with({two, tensor}, {"n", "x"})();
  EXPECT_THAT(ran, ElementsAre("CPU"));
}

TEST_F(Rules, call_empty_list) {
  define("(Tensor[] xs) -> Tensor");
  add_kernel("CPU");
  expect_refused([&] { run(std::vector<Tensor>()); }, OY_NOT_IMPLEMENTED, "Undefined");
}

TEST_F(Rules, call_missing_kernel) {
  define();
  add_kernel("CUDA");
  expect_refused([&] { run(cpu()); }, OY_NOT_IMPLEMENTED, "demo::f has no kernel for CPU",
                 "It has kernels for CUDA");
  expect_refused([&] { run(meta()); }, OY_NOT_IMPLEMENTED, "no kernel for Meta");
}

TEST_F(Rules, call_mixed_devices) {
  define("(Tensor x, Tensor y) -> Tensor");
  add_kernel("CPU");
  add_kernel("Meta");
  EXPECT_THAT(run(cpu(), meta()), ElementsAre("Meta"));
  EXPECT_THAT(run(meta(), cpu()), ElementsAre("Meta"));
}

TEST_F(Rules, call_nested_tensors) {
  define("(Tensor[] xs, *, Tensor? y) -> Tensor");
  add_kernel("CPU");
  add_kernel("Meta");
  EXPECT_THAT(run(std::vector{cpu()}, std::nullopt), ElementsAre("CPU"));
  EXPECT_THAT(run(std::vector{cpu(), meta()}, std::nullopt), ElementsAre("Meta"));
  EXPECT_THAT(run(std::vector{cpu()}, meta()), ElementsAre("Meta"));
  EXPECT_THAT(run(std::vector<Tensor>(), cpu()), ElementsAre("CPU"));
}

TEST_F(Rules, call_no_tensors) {
  define("(Device d) -> Tensor");
  add_kernel("CPU");
  expect_refused([&] { run(Device::cpu()); }, OY_NOT_IMPLEMENTED, "needs a BackendSelect");
}

TEST_F(Rules, call_no_tensors_backend_select) {
  define("(Device d) -> Tensor");
  for (const char* name : {key::CPU, key::CompositeExplicitAutograd, key::BackendSelect}) {
    add_kernel(name);
  }
  EXPECT_THAT(run(Device::cpu()), ElementsAre("BackendSelect"));
}

TEST_F(Rules, call_no_tensors_composite) {
  define("(Device d) -> Tensor");
  add_kernel("CPU");
  add_kernel("CompositeExplicitAutograd");
  EXPECT_THAT(run(Device::cpu()), ElementsAre("CompositeExplicitAutograd"));
}

// A listed difference: PyTorch visits Autograd even when no gradient is needed.
TEST_F(Rules, call_redispatch_chain) {
  define();
  add_redispatching("Autograd");
  add_redispatching("BackendSelect");
  add_kernel("CPU");
  EXPECT_THAT(run(cpu()), ElementsAre("BackendSelect", "CPU"));
  const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
  EXPECT_THAT(run(cpu()), ElementsAre("Autograd", "BackendSelect", "CPU"));
  const KeyGuard inference = runtime.exclude(runtime.key("Autograd"));
  EXPECT_THAT(run(cpu()), ElementsAre("BackendSelect", "CPU"));
}

TEST_F(Rules, call_zero_dim) {
  define("(Tensor x, Tensor y) -> Tensor");
  add_kernel("CPU");
  add_kernel("Meta");
  EXPECT_THAT(run(runtime.empty({}, DType::Float32), meta()), ElementsAre("Meta"));
  EXPECT_THAT(run(runtime.empty({}, DType::Float32, Device::meta()), cpu()), ElementsAre("Meta"));
}

TEST_F(Rules, def_in_impl_library) {
  expect_refused([&] { library.open(Impl, "demo").def("f(Tensor x) -> Tensor"); },
                 OY_INVALID_ARGUMENT, "rules_test.cpp:", "an IMPL library cannot define demo::f");
}

TEST_F(Rules, def_overload) {
  define();
  define(".other(Tensor x, int n) -> Tensor");
  EXPECT_EQ(runtime.op("demo::f.other").schema().argument_count, 2U);
  EXPECT_EQ(runtime.op("demo::f.default").get(), runtime.op("demo::f").get());
}

TEST_F(Rules, def_removed_impl_remains) {
  Library definitions = library.open(Def, "demo");
  definitions.def("f(Tensor x) -> Tensor");
  add_kernel("CPU");
  definitions.close();
  EXPECT_TRUE(has_dangling_impl());
  define();
  EXPECT_FALSE(has_dangling_impl());
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
}

TEST_F(Rules, def_twice) {
  library.def("demo::f(Tensor x) -> Tensor", Source("first.cpp", 1));
  expect_refused([&] { library.def("demo::f(Tensor x) -> Tensor", Source("second.cpp", 2)); },
                 OY_CONFLICT, "first.cpp:1", "second.cpp:2");
}

TEST_F(Rules, def_unknown_type) {
  expect_refused([&] { library.def("demo::g(tensor x) -> Tensor"); }, OY_INVALID_ARGUMENT,
                 "column 9", "\"Tensor\"");
}

TEST_F(Rules, def_wrong_namespace) {
  expect_refused([&] { library.open(Def, "demo").def("other::g(Tensor x) -> Tensor"); },
                 OY_INVALID_ARGUMENT, "other::g", "\"demo\"");
}

TEST_F(Rules, fallback_in_namespace) {
  expect_refused([&] { library.open(Impl, "demo").fallthrough_all("CPU"); }, OY_INVALID_ARGUMENT,
                 "library that has no namespace");
}

TEST_F(Rules, fallback_over_builtin) {
  library.add_device_type("PrivateUse1");
  add_fallback("Meta", "as the meta plugin registers it");
  for (const char* name : {"Meta", "AutogradCPU", "BackendSelect"}) {
    expect_refused([&] { add_fallback(name); }, OY_CONFLICT, name, "already has one");
  }
  add_fallback("AutogradPrivateUse1", "the vendor's");
  define();
  const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
  EXPECT_THAT(run(on("privateuse1")), ElementsAre("the vendor's"));
}

TEST_F(Rules, fallback_released) {
  define();
  library.release(add_fallback("CPU", "first"));
  add_fallback("CPU", "second");
  EXPECT_THAT(run(cpu()), ElementsAre("second"));
}

TEST_F(Rules, fallback_serves_and_yields) {
  add_fallback("CPU");
  define();
  EXPECT_THAT(run(cpu()), ElementsAre("fallback"));
  add_kernel("CompositeExplicitAutograd");
  EXPECT_THAT(run(cpu()), ElementsAre("CompositeExplicitAutograd"));
}

TEST_F(Rules, fallback_twice) {
  add_fallback("CPU");
  expect_refused([&] { add_fallback("cpu"); }, OY_CONFLICT, "a fallback for CPU");
}

TEST_F(Rules, fallthrough_autograd) {
  define();
  add_kernel("CPU");
  library.fallthrough("demo::f", "Autograd");
  const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
}

TEST_F(Rules, fallthrough_backend) {
  define();
  library.fallthrough("demo::f", "CPU");
  expect_refused([&] { run(cpu()); }, OY_NOT_IMPLEMENTED, "fell through", "CPU (a fallthrough)");
}

TEST_F(Rules, fallthrough_backend_to_composite) {
  define();
  add_kernel("CompositeExplicitAutograd");
  library.fallthrough("demo::f", "CPU");
  EXPECT_THAT(run(cpu()), ElementsAre("CompositeExplicitAutograd"));
}

TEST_F(Rules, impl_before_def) {
  add_kernel("CPU");
  EXPECT_TRUE(has_dangling_impl());
  define();
  EXPECT_FALSE(has_dangling_impl());
  EXPECT_THAT(run(cpu()), ElementsAre("CPU"));
}

TEST_F(Rules, impl_dangling_lookup) {
  add_kernel("CPU");
  expect_refused([&] { runtime.op("demo::f"); }, OY_NOT_FOUND, "demo::f is not defined",
                 "a kernel needs a definition");
}

TEST_F(Rules, impl_key_conflict) {
  expect_refused([&] { library.open(Impl, "demo", "CPU").fallthrough("f", "Meta"); },
                 OY_INVALID_ARGUMENT, "a Meta kernel", "opened for CPU");
}

TEST_F(Rules, impl_no_key) {
  add_kernel("", "composite");
  EXPECT_EQ(findings().at(0).key, "CompositeImplicitAutograd");
}

TEST_F(Rules, impl_signature_mismatch) {
  define("(Tensor x, Tensor y) -> Tensor");
  expect_refused([&] { library.impl("demo::f", "CPU", [](const Tensor& x) { return x; }); },
                 OY_TYPE_MISMATCH, "(Tensor) -> (Tensor)", "demo::f(Tensor x, Tensor y) -> Tensor");
}

TEST_F(Rules, impl_wrong_namespace) {
  expect_refused([&] { library.open(Impl, "other").fallthrough("demo::f", "CPU"); },
                 OY_INVALID_ARGUMENT, "demo::f", "\"other\"");
}

TEST_F(Rules, library_def_after_release) {
  library.open(Def, "demo").close();
  EXPECT_NO_THROW(library.open(Def, "demo"));
}

TEST_F(Rules, library_def_twice) {
  library.open(Def, "demo", "", Source("first.cpp", 1));
  expect_refused([&] { library.open(Def, "demo"); }, OY_CONFLICT, "first.cpp:1", "FRAGMENT");
}

TEST_F(Rules, library_fragments) {
  library.open(Fragment, "demo").def("a() -> ()");
  library.open(Def, "demo").def("b() -> ()");
  library.open(Fragment, "demo").def("c() -> ()");
  for (const char* name : {"demo::a", "demo::b", "demo::c"})
    EXPECT_EQ(runtime.op(name).name(), name);
}

// A listed difference: PyTorch's table is stale here, and enters the kernel at CPU.
TEST_F(Rules, order_explicit_released) {
  define();
  const oy_registration id = add_kernel("CompositeExplicitAutograd");
  oy_key_set entered_with = 0;
  library.impl("demo::f", "", [&](const Call& call, const Tensor& x) {
    entered_with = call.get()->keys;
    return x;
  });
  library.release(id);
  const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
  run(cpu());
  EXPECT_EQ(entered_with, runtime.key("Autograd") | runtime.key("CPU"));
}

TEST_F(Rules, order_explicit_then_implicit) {
  define();
  add_kernel("CompositeExplicitAutograd");
  add_kernel("CompositeImplicitAutograd");
  EXPECT_THAT(run(cpu()), ElementsAre("CompositeExplicitAutograd"));
}

// A listed difference: PyTorch's table is stale here, and runs the implicit kernel.
TEST_F(Rules, order_implicit_then_explicit) {
  define();
  add_kernel("CompositeImplicitAutograd");
  add_kernel("CompositeExplicitAutograd");
  const KeyGuard gradients = runtime.include(runtime.key("Autograd"));
  EXPECT_THAT(run(cpu()), ElementsAre("CompositeExplicitAutograd"));
}

TEST_F(Rules, override_forbidden) {
  define();
  add_kernel("CPU", "A", {.flags = OY_KERNEL_NO_OVERRIDE});
  expect_refused([&] { add_kernel("CPU", "B", {.flags = OY_KERNEL_NO_OVERRIDE}); }, OY_CONFLICT,
                 "must be the only CPU kernel of demo::f");
  EXPECT_THAT(run(cpu()), ElementsAre("A"));
}

TEST_F(Rules, override_release_buried) {
  define();
  add_kernel("CPU", "A");
  const oy_registration b = add_kernel("CPU", "B");
  const oy_registration c = add_kernel("CPU", "C");
  library.release(b);
  EXPECT_THAT(run(cpu()), ElementsAre("C"));
  library.release(c);
  EXPECT_THAT(run(cpu()), ElementsAre("A"));
}

TEST_F(Rules, override_stack) {
  define();
  add_kernel("CPU", "A");
  EXPECT_THAT(warnings, IsEmpty());
  const oy_registration b = add_kernel("CPU", "B");
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("overrides the CPU kernel of demo::f")));
  const oy_registration c = add_kernel("CPU", "C");
  EXPECT_EQ(warnings.size(), 1U);
  EXPECT_THAT(run(cpu()), ElementsAre("C"));
  library.release(c);
  EXPECT_THAT(run(cpu()), ElementsAre("B"));
  library.release(b);
  EXPECT_THAT(run(cpu()), ElementsAre("A"));
}

}  // namespace
}  // namespace opyard::test
