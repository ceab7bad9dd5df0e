// What the dispatcher does to arguments and results, and with kernels that decline or misbehave.
#include <array>

#include "tests/core/registry/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Calls : public DispatchTest {
 protected:
  Tensor read_only() const {
    oy_tensor_spec spec = Tensor::describe({}, DType::Float32);
    spec.flags = OY_TENSOR_READ_ONLY;
    return Tensor::create(runtime.host(), spec);
  }

  // A tensor whose freeing can be seen.
  Tensor watched() {
    const oy_tensor_spec spec = Tensor::describe({}, DType::Int32);
    const oy_memory memory{sizeof memory, &freed, sizeof freed,
                           [](void* count) { ++*static_cast<int*>(count); }, &freed};
    oy_tensor* tensor = nullptr;
    check(runtime.host()->tensor_wrap(&spec, &memory, &tensor));
    return Tensor::adopt(tensor);
  }

  int freed = 0;
};

TEST_F(Calls, DefaultsOfEveryTypeAreFilledIn) {
  define(
      "(Tensor x, int n=-3, float? p=1, bool b=True, Scalar s=0.5, str m=\"a b\", int[2] k=7, "
      "float[] w=[1, 2.5], ScalarType? t=4, MemoryFormat f=0, Device d=\"meta\", Tensor? y=None) "
      "-> Tensor");
  library.impl(
      "demo::f", "CPU",
      [](const Tensor& x, int64_t n, std::optional<double> p, bool b, const Scalar& s,
         std::string_view m, IntList k, const std::vector<double>& w, std::optional<DType> t,
         MemoryFormat f, Device d, const std::optional<Tensor>& y) {
        EXPECT_EQ(std::tuple(n, p, b, s.to<double>(), m), std::tuple(-3, 1.0, true, 0.5, "a b"));
        EXPECT_EQ(to_string(k), "[7, 7]");
        EXPECT_THAT(w, ElementsAre(1.0, 2.5));
        EXPECT_EQ(std::tuple(t, f, d, y.has_value()),
                  std::tuple(DType::Int64, MemoryFormat::Contiguous, Device::meta(), false));
        return x;
      });
  const Tensor x = cpu();
  EXPECT_EQ(runtime.op("demo::f")(x).get(), x.get());
}

TEST_F(Calls, IntsServeForFloatsAndForFixedLists) {
  define("(Tensor x, float a, float[] b, int[3] c, int[] d) -> str");
  library.impl("demo::f", "CPU",
               [](const Tensor&, double a, const std::vector<double>& b, IntList c, IntList d) {
                 return std::to_string(a + b.at(1)) + to_string(c) + to_string(d);
               });
  const std::array boxed = {oy_value_int(8), oy_value_int(9)};
  EXPECT_EQ(runtime.op("demo::f").call<std::string>(cpu(), 1, std::vector<int64_t>{2, 3}, 4,
                                                    oy_value_list(boxed.data(), 2)),
            "4.000000[4, 4, 4][8, 9]");
}

// Each number of leading tensors has a check of its own on the fast path.
TEST_F(Calls, EveryArgumentIsCheckedAndGivesItsKey) {
  add_kernel("CPU");
  add_kernel("Meta");
  const Tensor on_cpu = cpu();
  const Tensor on_meta = meta();
  std::string parameters = "Tensor x0";
  for (size_t count = 1; count <= 6; parameters += ", Tensor x" + std::to_string(count++)) {
    const oy_registration definition = define("(" + parameters + ") -> Tensor");
    for (size_t odd = 0; odd < count; ++odd) {
      const auto call_with = [&](oy_value value) {
        std::vector<oy_value> values(count, oy_value_tensor(on_cpu.get()));
        values[odd] = value;
        check(runtime.host()->call(runtime.op("demo::f").get(), values.data(), count, &value, 1));
        runtime.host()->value_release(&value);
        return ran.back();
      };
      const std::string name = "\"x" + std::to_string(odd) + '"';
      EXPECT_EQ(call_with(oy_value_tensor(on_cpu.get())), "CPU");
      EXPECT_EQ(call_with(oy_value_tensor(on_meta.get())), "Meta");
      EXPECT_THAT([&] { call_with(oy_value_int(1)); }, Fails(OY_TYPE_MISMATCH, name, "an int"));
      EXPECT_THAT([&] { call_with(oy_value_tensor(nullptr)); },
                  Fails(OY_TYPE_MISMATCH, name, "a NULL tensor"));
      EXPECT_THAT([&] { call_with(oy_value_tagged(OY_TAG_TENSOR + 32, 1)); },
                  Fails(OY_TYPE_MISMATCH, name, "unknown tag 41"));
    }
    library.release(definition);
  }
}

TEST_F(Calls, WrongCountsAndListItemsAreNamed) {
  define("(Tensor[] xs, int n) -> Tensor");
  add_kernel("CPU");
  const Operator f = runtime.op("demo::f");
  const std::vector xs = {cpu()};
  EXPECT_THAT([&] { f(xs, 1, 2); }, Fails(OY_TYPE_MISMATCH, "takes 2 arguments, but was given 3"));
  EXPECT_THAT([&] { f(xs, 1.5); }, Fails(OY_TYPE_MISMATCH, "type int, but it is a float"));
  EXPECT_THAT([&] { f.call<void>(xs, 1); }, Fails(OY_TYPE_MISMATCH, "returns 1 result"));
  EXPECT_THAT([&] { f(std::vector<std::optional<Tensor>>{cpu(), std::nullopt}, 1); },
              Fails(OY_TYPE_MISMATCH, "Tensor[], but it is a list that holds a Tensor and None"));
  EXPECT_THAT(ran, IsEmpty());
}

TEST_F(Calls, WritesBumpTheVersionOnceAndNeedWritableStorage) {
  define("(Tensor(a!)[] outs, Tensor(b!)? maybe, Tensor x) -> Tensor");
  add_redispatching("BackendSelect");
  add_kernel("CPU");
  const Tensor out = cpu();
  const Tensor view = out.as_strided({1}, {1}, 1);
  const Tensor x = read_only();
  run(std::vector{view}, std::nullopt, x);
  EXPECT_EQ(out.version(), 1U);
  EXPECT_EQ(x.version(), 0U);
  EXPECT_THAT([&] { run(std::vector{out}, x.as_strided({}, {}, 0), x); },
              Fails(OY_INVALID_ARGUMENT, "writes to argument \"maybe\", which is read-only"));
  EXPECT_EQ(out.version(), 1U);
}

TEST_F(Calls, DecliningGoesToTheShadowedKernelThenTheCompositeThenTheFallback) {
  define();
  add_fallback("CPU");
  add_declining("CompositeImplicitAutograd", "implicit");
  add_declining("CompositeExplicitAutograd", "explicit");
  add_declining("CPU", "old");
  add_declining("CPU", "new");
  EXPECT_THAT(run(cpu()), ElementsAre("new", "old", "explicit", "implicit", "fallback"));
}

TEST_F(Calls, UndeclaredDTypesAreDeclinedWithoutRunningTheKernel) {
  define("(Tensor x, Tensor? y=None) -> Tensor");
  const DType fp8 = from_c(oy_dtype{10, 8, 1});
  const DType complex = from_c(oy_dtype{OY_DTYPE_COMPLEX, 64, 1});
  add_kernel("CPU", "all");
  add_kernel("CPU", "some", {.dtypes = {DType::Float32, fp8}});
  EXPECT_THAT(run(cpu()), ElementsAre("some"));
  EXPECT_THAT(run(cpu(fp8), cpu()), ElementsAre("some"));
  EXPECT_THAT(run(cpu(), cpu(DType::Int64)), ElementsAre("all"));
  EXPECT_THAT(run(cpu(complex)), ElementsAre("all"));
}

TEST_F(Calls, WhenAllDeclineTheErrorNamesThem) {
  define();
  const auto picky = [](const Tensor&) -> OrDecline<Tensor> { return decline; };
  library.impl("demo::f", "CPU", picky, {}, Source("picky.cpp", 7));
  add_kernel("CPU", "floats", {.dtypes = {DType::Float32, DType::Float64}});
  EXPECT_THAT([&] { run(cpu(DType::Int8)); },
              Fails(OY_NOT_IMPLEMENTED, "no kernel for CPU that takes this call", "picky.cpp:7",
                    "takes float32 and float64 but not int8"));
}

TEST_F(Calls, ADeclineAboveTheBackendsFallsThrough) {
  define();
  add_declining("BackendSelect", "select");
  add_kernel("CPU");
  EXPECT_THAT(run(cpu()), ElementsAre("select", "CPU"));
}

TEST_F(Calls, ADeclineCanReachAFallthrough) {
  define();
  add_kernel("CompositeExplicitAutograd", "composite");
  add_kernel("CPU", "hidden by the fallthrough");
  library.fallthrough("demo::f", "CPU");
  add_declining("CPU", "top");
  EXPECT_THAT(run(cpu()), ElementsAre("top", "composite"));
}

TEST_F(Calls, WrongResultsAreErrorsAndAreFreed) {
  // The last schema has the flexible entrance.
  for (const char* signature :
       {"(Tensor x) -> Tensor", "(Tensor(a!) x) -> Tensor", "(Tensor(a!)? x) -> Tensor"}) {
    const oy_registration definition = define(signature);
    const auto expect_refused = [&](auto kernel, oy_code code, const char* message) {
      const oy_registration id = library.impl("demo::f", "CPU", kernel, {}, Source("bad.c", 3));
      EXPECT_THAT([&] { run(cpu()); },
                  Fails(code, message, "in demo::f, the CPU kernel of the program (bad.c:3)"));
      library.release(id);
    };
    expect_refused([](const Call&, oy_value*) -> oy_error* { return nullptr; }, OY_PLUGIN_FAILED,
                   "did not write result 0");
    expect_refused(
        [](const Call&, oy_value* results) -> oy_error* {
          results[0] = oy_value_tensor(nullptr);
          return nullptr;
        },
        OY_PLUGIN_FAILED, "a NULL tensor");
    expect_refused(
        [](const Call&, oy_value* results) -> oy_error* {
          results[0] = oy_value_int(1);
          return nullptr;
        },
        OY_PLUGIN_FAILED, "returned an int as result 0");
    expect_refused(
        [this](const Call&, oy_value* results) -> oy_error* {
          for (int i = 0; i < 2; ++i) results[i] = oy_value_tensor(watched().release());
          return nullptr;
        },
        OY_PLUGIN_FAILED, "wrote more than 1 result");
    expect_refused(
        [this](const Call&, oy_value* results) -> oy_error* {
          results[0] = oy_value_tensor(watched().release());
          throw std::runtime_error("halfway");
        },
        OY_KERNEL_FAILED, "halfway");
    EXPECT_EQ(std::exchange(freed, 0), 3);
    library.release(definition);
  }
}

TEST_F(Calls, ErrorsGainALineForEachKernelOnTheWayUp) {
  library.def("demo::inner(Tensor x) -> Tensor");
  define();
  library.impl(
      "demo::inner", "CPU", [](const Tensor& x) { return x.as_strided({x.size(4)}, {}, 0); }, {},
      Source("inner.cpp", 1));
  library.impl(
      "demo::f", "", [inner = runtime.op("demo::inner")](const Tensor& x) { return inner(x); }, {},
      Source("outer.cpp", 2));
  EXPECT_THAT([&] { run(cpu()); },
              Fails(OY_OUT_OF_RANGE,
                    "a tensor of shape [2] has no dimension 4\n"
                    "  in demo::inner, the CPU kernel of the program (inner.cpp:1)\n"
                    "  in demo::f, the CompositeImplicitAutograd kernel of the program "
                    "(outer.cpp:2)"));
}

TEST_F(Calls, AKernelForAnotherSchemaIsNeverCalled) {
  add_kernel("CPU", "old", {.schema = "demo::f(Tensor x) -> Tensor"});
  const oy_registration newer = define("(Tensor x, int n=1) -> Tensor");
  EXPECT_THAT([&] { run(cpu()); }, Fails(OY_NOT_IMPLEMENTED, "Not used", "was written for"));
  library.release(newer);
  define();
  EXPECT_THAT(run(cpu()), ElementsAre("old"));
}

TEST_F(Calls, AKernelThatWritesOrHasUnknownFlagsIsRefused) {
  define();
  EXPECT_THAT([&] { library.impl("demo::f", "CPU", [](Tensor& x) { return x; }); },
              Fails(OY_TYPE_MISMATCH, "(Tensor!) -> (Tensor)"));
  EXPECT_THAT([&] { add_kernel("CPU", "", {.flags = 1024}); }, Fails(OY_INVALID_ARGUMENT, "0x400"));
}

TEST_F(Calls, UndefinedOperatorsComeWithTheNearestName) {
  for (const char* name : {"relu", "add.Tensor", "add.Scalar", "sum.dim"}) {
    library.def("demo::" + std::string(name) + "() -> ()");
  }
  const auto expect_advice = [&](const char* name, const char* advice) {
    EXPECT_THAT([&] { runtime.op(name); }, Fails(OY_NOT_FOUND, advice));
  };
  expect_advice("demo::rleu", "Did you mean \"demo::relu\"?");
  expect_advice("relu", "Did you mean \"demo::relu\"?");
  expect_advice("elsewhere::relu", "Did you mean \"demo::relu\"?");
  expect_advice("demo::ad", "Did you mean \"demo::add.Tensor\"?");
  expect_advice("demo::sum", "Did you mean \"demo::sum.dim\"?");
  expect_advice("demo::add", "Did you mean demo::add.Scalar or demo::add.Tensor?");
  expect_advice("aten::mm", "does not list [plugins.aten]");
}

TEST_F(Calls, PreparedResultsFollowTheMetaKernel) {
  define("(Tensor[] xs, Tensor(a!) out) -> (Tensor, Tensor(a!), int)");
  using Results = std::tuple<Tensor, Tensor, int64_t>;
  library.impl(
      "demo::f", "CPU",
      [](const Call& call, const std::vector<Tensor>&, const Tensor&) -> OrDecline<Results> {
        if (auto results = call.prepare_results<Results>()) return *results;
        return decline;
      });
  const Operator f = runtime.op("demo::f");
  const Tensor out = cpu();
  EXPECT_THAT([&] { f.call<Results>(std::vector{cpu()}, out); },
              Fails(OY_NOT_IMPLEMENTED, "Declined"));
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr("[plugins.meta]")));

  library.impl("demo::f", "Meta", [](const std::vector<Tensor>& xs, const Tensor& twin) {
    if (xs.empty()) throw Error(OY_INVALID_ARGUMENT, "the rule's own check");
    EXPECT_EQ(xs[0].device(), Device::meta());
    return Results(xs[0].new_empty({3, xs[0].size(0)}, DType::Int16, {1, 3}), twin, 5);
  });
  const auto [made, same, number] = f.call<Results>(std::vector{cpu()}, out);
  EXPECT_EQ(made.device(), Device::cpu());
  EXPECT_EQ(to_string(made.dtype()) + to_string(made.sizes()) + to_string(made.strides()),
            "int16[3, 2][1, 3]");
  EXPECT_EQ(same.get(), out.get());
  EXPECT_EQ(number, 5);
  EXPECT_THAT([&] { f.call<Results>(std::vector<Tensor>(), out); },
              Fails(OY_INVALID_ARGUMENT, "the rule's own check"));
}

TEST_F(Calls, ACompositeCannotPrepareResultsFromItself) {
  define();
  library.impl("demo::f", "",
               [](const Call& call, const Tensor&) { return *call.prepare_results(); });
  EXPECT_THAT([&] { run(cpu()); }, Fails(OY_INVALID_ARGUMENT, "that kernel cannot use it"));
}

TEST_F(Calls, SchemasCanBeTakenApart) {
  const oy_registration id = define("(Tensor(a!) x, *, SymInt[2] k=[1,2]) -> Tensor(a!) y");
  const oy_schema& schema = runtime.op("demo::f").schema();
  library.release(id);
  define();
  EXPECT_STREQ(schema.text, "demo::f(Tensor(a!) x, *, SymInt[2] k=[1, 2]) -> Tensor(a!) y");
  const oy_parameter& k = *schema.arguments[1];
  EXPECT_STREQ(k.type, "SymInt[2]");
  EXPECT_EQ(k.flags, OY_PARAMETER_KEYWORD_ONLY);
  EXPECT_EQ(to_string(value_as<IntList>(*k.default_value)), "[1, 2]");
  EXPECT_EQ(schema.arguments[0]->default_value, nullptr);
  EXPECT_STREQ(schema.results[0]->alias, "a!");
  EXPECT_EQ(schema.results[0]->flags, OY_PARAMETER_WRITTEN);
  EXPECT_EQ(runtime.op("demo::f").schema().argument_count, 1U);
}

}  // namespace
}  // namespace opyard::test
