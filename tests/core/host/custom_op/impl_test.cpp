// Impls for devices, factories and abstract impls.
#include "tests/core/autograd/fixture.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Impl : public AutogradTest {
 protected:
  Impl() { library.add_device_type("npu"); }

  Tensor on_npu() {
    oy_tensor_spec spec = Tensor::describe({}, DType::Float64);
    spec.device = to_c(runtime.device("npu"));
    spec.runtime = runtime.get();
    const oy_memory memory{sizeof memory, &element_, sizeof element_};
    oy_tensor* tensor = nullptr;
    check(runtime.host()->tensor_wrap(&spec, &memory, &tensor));
    return Tensor::adopt(tensor);
  }

 private:
  double element_ = 0;
};

Tensor same(const Tensor& x) { return x; }

TEST_F(Impl, ServesSeveralDeviceTypes) {
  const CustomOp f = custom_f();
  EXPECT_EQ(f.impl({"cpu", "npu"}, same).size(), 2);
  EXPECT_EQ(f(on_npu()).device(), runtime.device("npu"));
  EXPECT_EQ(f(vector({1})).device(), Device::cpu());
}

TEST_F(Impl, ServesNoneOfThemIfOneIsRefused) {
  const CustomOp f = custom_f();
  f.impl("npu", same);
  EXPECT_THAT([&] { f.impl({"cpu", "npu"}, same); }, Fails(OY_CONFLICT, "an impl for npu"));
  EXPECT_THAT([&] { f(vector({1})); }, Fails(OY_NOT_IMPLEMENTED, "impl(\"cpu\")"));
}

TEST_F(Impl, NeedsADeviceType) {
  const CustomOp f = custom_f();
  library.add_layer("Trace");
  EXPECT_THAT([&] { f.impl("meta", same); }, Fails(OY_INVALID_ARGUMENT, "impl_abstract"));
  EXPECT_THAT([&] { f.impl("", same); }, Fails(OY_INVALID_ARGUMENT, "needs a device type"));
  EXPECT_THAT([&] { f.impl("cuda:0", same); }, Fails(OY_INVALID_ARGUMENT, "cuda:0"));
  for (const std::string key :
       {"Trace", "Autograd", "AutogradCUDA", key::CompositeExplicitAutograd}) {
    EXPECT_THAT([&] { f.impl(key, same); }, Fails(OY_INVALID_ARGUMENT, "not a device type")) << key;
  }
  f.impl("npo", same);
  EXPECT_THAT(findings(), testing::Contains("dangling-impl demo::f"));
}

TEST_F(Impl, MustFitTheSchema) {
  EXPECT_THAT([&] { custom_f().impl("cpu", [](const Tensor& x, double) { return x; }); },
              Fails(OY_TYPE_MISMATCH, "(Tensor, float)"));
}

TEST_F(Impl, NamesTheRawKernelThatAlreadyServesIt) {
  const CustomOp f = raw_f();
  for (const std::string key :
       {key::CPU, key::CompositeExplicitAutograd, key::CompositeImplicitAutograd}) {
    const ScopedLibrary raw = runtime.library();
    const std::string first = (raw.impl<same>("demo::f", key), place());
    EXPECT_THAT([&] { f.impl("cpu", same); }, Fails(OY_CONFLICT, "a raw " + key, first));
  }
  for (const std::string key : {key::BackendSelect, key::CompositeExplicitAutograd}) {
    const ScopedLibrary raw = runtime.library();
    const std::string first = (raw.impl<same>("demo::f", key), place());
    EXPECT_THAT([&] { f.impl_factory(same); }, Fails(OY_CONFLICT, "a raw " + key, first));
  }
  const std::string first = (f.impl_factory(same), place());
  EXPECT_THAT([&] { f.impl_factory(same); }, Fails(OY_CONFLICT, "a factory impl", first));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Impl, ACallSaysWhichRegistrationIsMissing) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor? x) -> Tensor");
  EXPECT_THAT([&] { f(None); }, Fails(OY_NOT_IMPLEMENTED, "demo::f", "impl_factory"));
  EXPECT_THAT([&] { f(on_npu()); }, Fails(OY_NOT_IMPLEMENTED, "demo::f", "impl(\"npu\")"));
  EXPECT_THAT([&] { f(runtime.empty({}, DType::Bool, Device::meta())); },
              Fails(OY_NOT_IMPLEMENTED, "demo::f", "impl_abstract"));

  const Runtime bare = Runtime::from_text("");
  const ScopedLibrary own = bare.library();
  EXPECT_THAT(
      [&] { custom_op<same>(own, "demo::f", {"x"})(bare.empty({}, DType::Bool, Device::meta())); },
      Fails(OY_NOT_IMPLEMENTED, "impl_abstract"));
}

TEST_F(Impl, AFactoryGetsOnlyTheCallsWithoutADevice) {
  const CustomOp f = custom_op(library, "demo::f", "(Tensor[] xs) -> Tensor");
  const auto noting = [&](const std::string& name) {
    return [=, this](const std::vector<Tensor>&) {
      ran.push_back(name);
      return runtime.empty({3}, DType::Float32);
    };
  };
  f.impl_factory(noting("factory"));
  f.impl("cpu", noting("cpu"));
  f.impl_abstract(noting("abstract"));
  f(std::vector<Tensor>());
  f(std::vector{vector({1})});
  const FakeMode::Scope faking = FakeMode(runtime).enter();
  EXPECT_TRUE(f(std::vector<Tensor>()).is_fake());
  EXPECT_THAT(ran, ElementsAre("factory", "cpu", "abstract"));
}

TEST_F(Impl, ATypedAbstractImplCannotMistakeASymbolForANumber) {
  const FakeMode mode(runtime);
  const SymInt n = mode.symbol("n");
  const Tensor x = mode.empty({n}, DType::Float32);
  const CustomOp f = custom_op(library, "demo::f", "(Tensor x, SymInt more) -> Tensor");
  const oy_registration plain = f.impl_abstract(
      [](const Tensor& in, int64_t more) { return in.new_empty({in.size(0) + more}, in.dtype()); });
  EXPECT_THAT([&] { f(x, 1); }, Fails(OY_DATA_DEPENDENT, "[n]", "sym_sizes()", "abstract impl"));
  EXPECT_THAT([&] { f(mode.from(vector({1})), n); }, Fails(OY_DATA_DEPENDENT, "Take a SymInt"));

  library.release(plain);
  f.impl_abstract([](const Tensor& in, SymInt more) {
    return in.new_empty({in.sym_size(0) + more}, in.dtype());
  });
  EXPECT_EQ(to_string(f(x, n).sym_sizes()), "[2*n]");
}

TEST_F(Impl, ACompositeThatTakesNoSymbolsIsNamedAsTheCause) {
  const CustomOp f = raw_f();
  library.impl<same>("demo::f");
  const FakeMode mode(runtime);
  EXPECT_THAT([&] { f(mode.empty({mode.symbol("n")}, DType::Float32)); },
              Fails(OY_NOT_IMPLEMENTED, "Passed over", "OY_KERNEL_SYMBOLIC"));
}

}  // namespace
}  // namespace opyard::test
