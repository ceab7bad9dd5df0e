// How decompositions are chosen for a vendor's device, and how the choice is shown.
#include <cmath>
#include <map>

#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kBundled = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n";
const std::string kChipPath = (build_dir() / "tests/chip/libchip.so").string();

std::string chip_entry(const std::string& settings) {
  return "[plugins.chip]\npath = '" + kChipPath + "'\n" + settings + "\n";
}

std::string denying(const std::string& options = "") {
  return "cpu_fallback = 'deny'\noptions = {" + options + "}";
}

class Chip {
 public:
  explicit Chip(const std::string& settings = denying())
      : runtime(Runtime::from_text(kBundled + chip_entry(settings))) {}

  template <class R = Tensor, class... Args>
  R aten(const std::string& name, const Args&... args) const {
    return runtime.op("aten::" + name).call<R>(args...);
  }

  Tensor up(const Tensor& x) const {
    return aten("_to_copy", x, None, None, runtime.device("chip"));
  }
  template <class T>
  static T up(T other) {
    return other;
  }
  Tensor down(const Tensor& x) const { return aten("_to_copy", x, None, None, Device::cpu()); }

  int64_t copies() const {
    const auto [up, down] = runtime.op("chip::copies").call<std::tuple<int64_t, int64_t>>();
    return up + down;
  }

  std::vector<std::string> fallbacks() const {
    std::vector<std::string> names;
    const auto add = [](void* all, const oy_fallback_stats* stats) {
      static_cast<std::vector<std::string>*>(all)->emplace_back(stats->op);
    };
    check(runtime.host()->devices->fallback_stats(runtime.get(), add, &names));
    return names;
  }

  // It gives what cpu gives, and the driver copies nothing meanwhile.
  template <class... Args>
  void expect_served(const std::string& name, const Args&... args) const {
    const auto run = [&](const auto&... on_chip) {
      const int64_t before = copies();
      Tensor result = aten(name, on_chip...);
      EXPECT_TRUE(simulates || copies() == before) << name << " has had the driver copy";
      return result;
    };
    const Tensor expected = aten(name, args...);
    const double error = 16 * epsilon(expected.dtype());
    EXPECT_TRUE(holds(down(run(up(args)...)), values_of(expected), error, error)) << name;
  }

  // A kernel that counts its calls, and declines them all.
  void add_declining(const Library& library, const std::string& name) {
    library.impl("aten::" + name, "chip", [this, name](const Call& call, oy_value*) {
      ++declined[name];
      return call.host()->declined;
    });
  }

  // A kernel that has cpu do its work. It copies, and is listed among the fallbacks.
  void add_simulated(const Library& library, const std::string& name) {
    simulates = true;
    library.impl(name, "chip", [](const Call& call, oy_value* results) {
      return call.host()->devices->cpu_fallback(call.get(), call.arguments().data(), results);
    });
  }

  Runtime runtime;
  bool simulates = false;
  std::map<std::string, int> declined;
};

// The layers that need neither indices nor masks.
void expect_layers_served(const Chip& chip, DType dtype) {
  const Tensor x = chip.aten("sub.Scalar", sample({2, 3, 4, 4}, dtype), 4);
  const Tensor row = sample({4}, dtype, 2);
  for (const char* name :
       {"relu", "silu", "gelu", "tanh", "neg", "sigmoid", "square", "tril", "leaky_relu", "elu"}) {
    chip.expect_served(name, x);
  }
  chip.expect_served("linear", x, sample({4, 4}, dtype, 3), row);
  chip.expect_served("layer_norm", x, Ints{4}, row, row);
  chip.expect_served("rms_norm", x, Ints{4}, row);
  chip.expect_served("softmax.int", x, 1);
  chip.expect_served("scaled_dot_product_attention", x, x, x, None, 0.0, true);
  chip.expect_served("conv2d", x, sample({4, 3, 3, 3}, dtype), row, Ints{1, 1}, Ints{1, 1});
  chip.expect_served("conv_transpose2d.input", x, sample({3, 2, 3, 3}, dtype), None, Ints{2, 2});
  chip.expect_served("max_pool2d", x, Ints{3, 3}, Ints{2, 2}, Ints{1, 1});
  chip.expect_served("adaptive_avg_pool2d", x, Ints{1, 1});
}

void expect_indices_and_masks_served(const Chip& chip) {
  const Tensor x = sample({4, 3});
  const Tensor index = tensor_of({2, 2}, {3, 0, 1, 1}, DType::Int64);
  const Tensor mask = sample({4, 3}, DType::Bool);
  chip.expect_served("embedding", x, index);
  chip.expect_served("gather", x, 0, index);
  chip.expect_served("argmax", x, 1);
  chip.expect_served("cumsum", index, 1);
  chip.expect_served("ge.Scalar", index, 1);
  chip.expect_served("__and__.Tensor", mask, sample({3}, DType::Bool, 2));
  chip.expect_served("any.dim", mask, 1);
  chip.expect_served("masked_fill.Scalar", x, mask, -kInf);
  chip.expect_served("scaled_dot_product_attention", x, x, x, sample({4, 4}, DType::Bool));
}

Outcome opyard(const std::string& words, const std::string& manifest) {
  const TempDir folder;
  folder.write("chip.toml", manifest);
  const std::string program = shell_word(build_dir() / "bin/opyard");
  return run_shell("export OPYARD_MANIFEST=chip.toml; " + program + ' ' + words, folder.path());
}

TEST(Chip, ServesTheLayersOfModelsWithoutTheHost) {
  for (const char* options : {"", "int64 = false", "host_scalars = false"}) {
    SCOPED_TRACE(options);
    const Chip chip(denying(options));
    expect_layers_served(chip, DType::Float32);
    expect_layers_served(chip, DType::Float16);
  }
}

TEST(Chip, ServesThoseLayersWithoutComparisons) {
  const Chip chip(denying(
      "int64 = false, without = ['aten::eq.Tensor', 'aten::lt.Tensor', 'aten::where.self']"));
  expect_layers_served(chip, DType::Float32);
  // Its kernel for `where` is of no use without bool.
  expect_layers_served(Chip(denying("only_floats = true")), DType::Float32);
}

TEST(Chip, ServesIndicesAndMasksWithoutTheHost) {
  const Chip chip;
  expect_indices_and_masks_served(chip);
  EXPECT_THAT([&] { chip.aten("embedding", chip.up(sample({4, 3})), chip.up(int64s_of({4}))); },
              Fails(OY_OUT_OF_RANGE, "index 4"));
}

TEST(Chip, ServesTheSameWithOtherPrimitives) {
  Chip chip(
      "cpu_fallback = 'allow'\noptions = {without = ['aten::add.Tensor', 'aten::div.Tensor', "
      "'aten::erf', 'aten::sqrt', 'aten::bmm', 'aten::amax', 'aten::eq.Tensor', "
      "'aten::lt.Tensor', 'aten::where.self', 'aten::index_select']}");
  const ScopedLibrary library = chip.runtime.library();
  const std::vector<std::string> others = {
      "aten::sub.Tensor", "aten::reciprocal", "aten::gelu",
      "aten::rsqrt",      "aten::mm",         "aten::max.dim",
      "aten::ne.Tensor",  "aten::gt.Tensor",  "aten::masked_fill.Scalar",
      "aten::embedding"};
  for (const std::string& name : others) chip.add_simulated(library, name);
  expect_layers_served(chip, DType::Float32);
  expect_indices_and_masks_served(chip);
  EXPECT_THAT(chip.fallbacks(), testing::IsSubsetOf(others));
}

TEST(Chip, NormalisesEqualElementsToZero) {
  const Chip chip;
  // Their sum is rounded, so their mean is not quite any of them.
  for (const double value : {0.1, 0.7, 12345.678, 1e7 + 3}) {
    for (const int64_t count : {3, 7, 11}) {
      const Tensor x = chip.up(chip.aten("full", Ints{count}, value));
      const Tensor result = chip.aten("layer_norm", x, Ints{count}, None, None, 1e-12);
      EXPECT_TRUE(holds(chip.down(result), Values(count, 0))) << count << " of " << value;
    }
  }
}

TEST(Chip, LeavesTheIndexOfAnEmptyWindowToTheCpu) {
  const Chip chip("cpu_fallback = 'allow'");
  const auto indices = [&](const Tensor& x) {
    return std::get<1>(chip.aten<std::tuple<Tensor, Tensor>>(
        "max_pool2d_with_indices", x, Ints{3, 2}, Ints{3, 1}, Ints{1, 1}, Ints{3, 2}, true));
  };
  const Tensor x = sample({2, 4, 1});
  EXPECT_TRUE(holds(chip.down(indices(chip.up(x))), values_of(indices(x))));
}

TEST(Chip, RoundsASixteenBitSumOfProductsOnce) {
  const Chip chip;
  const auto half = [&](const Ints& sizes, const Values& values) {
    return chip.up(tensor_of(sizes, values, DType::Float16));
  };
  // The product is 2049, which float16 would round to 2048.
  const Tensor sum =
      chip.aten("addmm", half({1}, {-2048}), half({1, 2}, {2048, 1}), half({2, 1}, {1, 1}));
  EXPECT_TRUE(holds(chip.down(sum), {1}));
}

TEST(Chip, WidensForAKernelThatTakesOnlyFloat32) {
  const Chip chip;
  const ScopedLibrary library = chip.runtime.library();
  const auto halve = [&](const Tensor& x) { return chip.aten("mul.Scalar", x, 0.5); };
  library.impl("aten::asin", "chip", halve, {.dtypes = {DType::Float32}});
  const Tensor result = chip.down(chip.aten("asin", chip.up(vector_of({3}, DType::Float16))));
  EXPECT_EQ(result.dtype(), DType::Float16);
  EXPECT_TRUE(holds(result, {1.5}));
}

TEST(Chip, DecomposesACallThatItsKernelDeclines) {
  Chip chip;
  const ScopedLibrary library = chip.runtime.library();
  chip.add_declining(library, "silu");
  chip.expect_served("silu", sample({3}));
  EXPECT_EQ(chip.declined["silu"], 1);
}

TEST(Chip, DoesNotGoRoundInCirclesWhenKernelsDecline) {
  Chip chip("cpu_fallback = 'allow'\noptions = {without = ['aten::bmm', 'aten::sqrt']}");
  const ScopedLibrary library = chip.runtime.library();
  for (const char* name : {"mm", "bmm", "addmm", "baddbmm", "sqrt", "rsqrt"}) {
    chip.add_declining(library, name);
  }
  const Tensor x = chip.up(tensor_of({1, 1, 1}, {4}));
  const Tensor matrix = chip.aten("select.int", x, 0, 0);
  EXPECT_TRUE(holds(chip.down(chip.aten("bmm", x, x)), {16}));
  EXPECT_TRUE(holds(chip.down(chip.aten("mm", matrix, matrix)), {16}));
  EXPECT_TRUE(holds(chip.down(chip.aten("sqrt", x)), {2}));
  EXPECT_TRUE(holds(chip.down(chip.aten("rsqrt", x)), {0.5}));
  for (const auto& [name, count] : chip.declined) EXPECT_LE(count, 2) << name;
  EXPECT_THAT(chip.fallbacks(), Not(IsEmpty()));
}

TEST(Chip, FallsBackWhereItsOwnKernelLeadsBackToADecomposition) {
  Chip chip("cpu_fallback = 'allow'");
  const ScopedLibrary library = chip.runtime.library();
  chip.add_declining(library, "addmm");
  library.impl("aten::mm", "chip",
               [&](const Tensor& a, const Tensor& b) { return chip.aten("addmm", a, a, b, 0); });
  const Tensor x = chip.up(tensor_of({1, 1}, {4}));
  EXPECT_TRUE(holds(chip.down(chip.aten("mm", x, x)), {16}));
  EXPECT_THAT(chip.fallbacks(), ElementsAre("aten::addmm"));
}

TEST(Chip, SendsAnExcludedOperatorToTheCpu) {
  const Chip chip("cpu_fallback = 'allow'\nexclude = ['aten::silu']");
  EXPECT_TRUE(holds(chip.down(chip.aten("silu", chip.up(vector_of({1})))),
                    {1 / (1 + std::exp(-1.0))}, 1e-6));
  chip.expect_served("sigmoid", sample({3}));
  EXPECT_THAT(chip.fallbacks(), ElementsAre("aten::silu"));
}

TEST(Chip, FallsBackOnceWhereAPrimitiveIsMissing) {
  const Chip chip("cpu_fallback = 'allow'\noptions = {without = ['aten::exp']}");
  chip.aten("silu", chip.up(sample({3})));
  EXPECT_THAT(chip.fallbacks(), ElementsAre("aten::silu"));
}

// Either kernel could serve sqrt. The one that is asked shows the choice.
TEST(Chip, GetsTheSameChoiceInAnyOrderOfLoading) {
  const auto asked = [](const char* first, const char* second, const char* reloaded) {
    Chip chip("cpu_fallback = 'allow'\noptions = {without = ['aten::sqrt']}");
    const ScopedLibrary library = chip.runtime.library();
    chip.add_declining(library, first);
    chip.runtime.reload_plugin(reloaded);
    chip.add_declining(library, second);
    EXPECT_TRUE(holds(chip.down(chip.aten("sqrt", chip.up(vector_of({4})))), {2}));
    return chip.declined;
  };
  const auto one_way = asked("rsqrt", "pow.Tensor_Scalar", "aten");
  EXPECT_THAT(one_way, Not(IsEmpty()));
  EXPECT_EQ(one_way, asked("pow.Tensor_Scalar", "rsqrt", "chip"));
}

TEST(Chip, RunsTheDecompositionOfAnotherPluginsOperator) {
  const Chip chip;
  const ScopedLibrary library = chip.runtime.library();
  library.def("acme::swiglu(Tensor x, Tensor gate) -> Tensor");
  const Operator silu = library.runtime().handle("aten::silu");
  const Operator mul = library.runtime().handle("aten::mul.Tensor");
  library.impl("acme::swiglu", key::CompositeDecomposition,
               [=](const Tensor& x, const Tensor& gate) { return mul(x, silu(gate)); },
               {.needs = {{"aten::silu"}, {"aten::mul.Tensor"}}});
  const Operator swiglu = chip.runtime.op("acme::swiglu");
  const Tensor x = vector_of({30});
  EXPECT_TRUE(holds(chip.down(swiglu(chip.up(x), chip.up(x))), {900}));
  EXPECT_THAT([&] { swiglu(x, x); }, Fails(OY_NOT_IMPLEMENTED, "acme::swiglu"));
}

TEST(Chip, ShowsTheChoiceInItsTools) {
  const std::string manifest = kBundled + chip_entry("");
  EXPECT_THAT(opyard("explain aten::addmm", manifest).out,
              HasAll("decomposition of", "into: aten::add.Tensor, aten::copy_ and aten::mm"));
  EXPECT_THAT(opyard("ops aten::silu", manifest).out, HasSubstr("decomposed"));
  EXPECT_THAT(opyard("lock && cat *.lock", manifest).out, HasSubstr("into = [\"aten::bmm\"]"));
}

TEST(Chip, IsOfferedNoIndicesThatItCannotHold) {
  const auto explained = [](const char* options) {
    return opyard("explain aten::embedding", kBundled + chip_entry(denying(options))).out;
  };
  EXPECT_THAT(explained(""), HasSubstr("with indices in int64\n"));
  EXPECT_THAT(explained("int64 = false"),
              testing::AllOf(HasSubstr("CHIP"), Not(HasSubstr("into:"))));
}

}  // namespace
}  // namespace opyard::test
