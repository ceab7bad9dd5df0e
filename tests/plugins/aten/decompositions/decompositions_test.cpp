// Every one of aten's decompositions, chosen or not, against cpu and against its own needs.
#include <algorithm>
#include <cmath>

#include "core/call/single_kernel.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/runtime.hpp"
#include "tests/plugins/aten/decompositions/cases.hpp"

namespace opyard::test {
namespace {

using Names = std::set<std::string_view>;

const Names kMayDecline = {"pow.Tensor_Scalar"};
// PyTorch's own kernels disagree on which zero is the larger.
const Names kIgnoreSignOfZero = {"maximum",   "minimum",   "relu",     "clamp",
                                 "clamp_min", "clamp_max", "hardtanh", "clamp.Tensor"};
// Their terms cancel, so their error goes with the size of those and not of the result.
const Names kCancel = {"gelu",    "gelu_backward", "lerp.Scalar", "lerp.Tensor",
                       "addcmul", "addcdiv",       "add.Tensor",  "sub.Tensor"};
// On a device without float32.
const Names kMayRoundAgain = {"addmm", "baddbmm", "convolution"};

bool is_pointwise(const core::Kernel& kernel) {
  const std::string source = kernel.origin.describe();
  return std::ranges::any_of(std::array{"/activations.", "/arithmetic.", "/logic.", "/pointwise."},
                             [&](const char* file) { return source.find(file) != source.npos; });
}

bool is_narrow(DType dtype) { return dtype != DType::Float32 && dtype != DType::Float64; }

bool covers(const core::Need& need, DType call, DType used) {
  if (need.dtype) return used == *need.dtype;
  if (need.flags == OY_NEED_WIDENED) return used == (is_narrow(call) ? DType::Float32 : call);
  if (need.flags == 0) return used == call;
  return is_narrow(call) && (used == call || used == DType::Float32);
}

std::string describe(const Arguments& arguments) {
  std::string text;
  for (const core::Value& argument : arguments) {
    const oy_value& value = argument.get();
    text += value.tag == OY_TAG_TENSOR     ? layout_of(Tensor::share(value.as_tensor))
            : value.tag == OY_TAG_FLOAT    ? std::to_string(value.as_float)
            : value.tag == OY_TAG_INT_LIST ? to_string(value_as<IntList>(value))
            : value.tag <= OY_TAG_INT      ? std::to_string(value.as_int)
                                           : "...";
    text += "; ";
  }
  return text;
}

// One decomposition, through all of its cases.
class Trial {
 public:
  Trial(const Runtime& runtime, Probe& probe, const core::Kernel& kernel)
      : runtime_(runtime), probe_(probe), kernel_(kernel), name_(kernel.op->full_name.substr(6)) {}

  void run() {
    SCOPED_TRACE(name_ + " of " + kernel_.origin.describe());
    for (const DType dtype : kernel_.dtypes) {
      if (dtype == DType::Int16 || dtype == DType::Int32) continue;
      size_t served = 0;
      const auto cases_of = is_pointwise(kernel_) ? pointwise_cases : other_cases;
      for (const Arguments& arguments : cases_of(runtime_, name_, dtype)) {
        SCOPED_TRACE(describe(arguments));
        served += serves(arguments, dtype) ? 1 : 0;
      }
      EXPECT_GT(served, 0) << "no case in " << to_string(dtype);
    }
    for (const core::Need& need : kernel_.needs) {
      EXPECT_TRUE(used_.contains(need.name)) << need.name << " is a need, but is never called";
    }
  }

 private:
  bool serves(const Arguments& on_cpu, DType dtype) {
    const Arguments arguments = probe_.upload(on_cpu);
    std::vector<Tensor> expected;
    oy_code expected_error = 0;
    try {
      expected = call_with(Operator(kernel_.op), on_cpu);
    } catch (const Error& error) {
      expected_error = error.code();
    }
    std::vector<oy_value> given;
    for (const core::Value& argument : arguments) given.push_back(argument.get());
    std::array<oy_value, 3> results{};
    probe_.calls.clear();
    oy_error* outcome = core::call_only(*kernel_.op, kernel_, given, results.data());
    if (outcome == runtime_.host()->declined) {
      const bool is_promoted = !expected.empty() && expected[0].dtype() != dtype;
      EXPECT_TRUE(is_promoted || expected_error != 0 || kMayDecline.contains(name_)) << "declined";
      return false;
    }
    EXPECT_EQ(outcome != nullptr ? outcome->code : 0, expected_error)
        << (outcome != nullptr ? outcome->message : "");
    if (outcome != nullptr) {
      runtime_.host()->error_free(outcome);
      return false;
    }
    for (size_t i = 0; i < Operator(kernel_.op).schema().result_count; ++i) {
      const Tensor result = Tensor::adopt(results.at(i).as_tensor);
      if (i < expected.size()) check_result(result, expected[i], arguments);
    }
    check_arguments(arguments, on_cpu);
    if (!expected.empty()) check_needs(dtype, expected[0].dtype());
    return true;
  }

  void check_result(const Tensor& result, const Tensor& expected,
                    const Arguments& arguments) const {
    ASSERT_NE(result.device(), Device::cpu());
    ASSERT_EQ(layout_of(result), layout_of(expected));
    for (const core::Value& argument : arguments) {
      core::for_each_tensor(argument.get(), [&](const oy_tensor* tensor) {
        EXPECT_NE(tensor->storage, result.get()->storage) << "the result is an alias";
      });
    }
    check_values(Probe::seen_on_cpu(result), expected);
  }

  // Only running statistics may have changed, and those as on cpu.
  void check_arguments(const Arguments& arguments, const Arguments& on_cpu) const {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].get().tag != OY_TAG_TENSOR) continue;
      check_values(Probe::seen_on_cpu(value_as<Tensor>(arguments[i].get())),
                   value_as<Tensor>(on_cpu[i].get()));
    }
  }

  void check_values(const Tensor& result, const Tensor& expected) const {
    const DType dtype = expected.dtype();
    const bool is_short = element_size(dtype) == 2;
    // A 16-bit result is rounded once, and so is at most the neighbour of cpu's.
    double relative = (is_short ? 1 : 10) * epsilon(dtype);
    double absolute = dtype == DType::Float16   ? 0x1p-24
                      : dtype == DType::Float64 ? 1e-300
                                                : 0x1p-125;
    if (!is_pointwise(kernel_) || kCancel.contains(name_)) {
      absolute = 200 * epsilon(is_short ? DType::Float32 : dtype);
    }
    const bool widens = std::ranges::count(kernel_.needs, OY_NEED_WIDENED, &core::Need::flags) > 0;
    if (is_short && !widens && kMayRoundAgain.contains(name_)) absolute = 64 * relative;
    if (name_ == "pow.Tensor_Scalar") relative *= is_short ? 2 : 6;
    const Values right = values_of(expected);
    ASSERT_TRUE(holds(result, right, relative, is_floating(dtype) ? absolute : 0));
    if (!is_pointwise(kernel_) || kIgnoreSignOfZero.contains(name_)) return;
    const Values ours = values_of(result);
    for (size_t i = 0; i < ours.size(); ++i) {
      if (ours[i] != 0 || right[i] != 0) continue;
      ASSERT_EQ(std::signbit(ours[i]), std::signbit(right[i])) << "the sign of zero " << i;
    }
  }

  // A number or a `dtype` argument can make it a call in the dtype of its result too.
  void check_needs(DType dtype, DType of_result) {
    for (const auto& call : probe_.calls) {
      const bool is_listed = std::ranges::any_of(kernel_.needs, [&](const core::Need& need) {
        return need.name == call.first &&
               (covers(need, dtype, call.second) ||
                (of_result != DType::Bool && covers(need, of_result, call.second)));
      });
      EXPECT_TRUE(is_listed) << call.first << " in " << to_string(call.second) << " is no need";
      used_.insert(call.first);
    }
  }

  const Runtime& runtime_;
  Probe& probe_;
  const core::Kernel& kernel_;
  std::string name_;
  std::set<std::string> used_;
};

void try_all(bool pointwise) {
  const Runtime runtime = bundled_runtime("threads = 1");
  std::vector<const core::Kernel*> decompositions;
  std::set<std::string> operators;
  core::Runtime::from(runtime.get()).read([&](const core::Registry& registry) {
    for (const core::OperatorEntry* op : registry.operators()) {
      for (const core::Kernel* kernel : op->kernels) {
        if (!kernel->is_decomposition) continue;
        EXPECT_TRUE(op->definition != nullptr && kernel->is_callable()) << op->full_name;
        operators.insert(op->full_name);
        for (const core::Need& need : kernel->needs) operators.insert(need.name);
        if (kernel->falls_back() || is_pointwise(*kernel) != pointwise) continue;
        decompositions.push_back(kernel);
      }
    }
  });
  ASSERT_GT(decompositions.size(), 50);
  Probe probe(runtime, operators);
  for (const core::Kernel* kernel : decompositions) Trial(runtime, probe, *kernel).run();
}

TEST(Decompositions, OfPointwiseOperatorsAgreeWithCpuAndCallOnlyTheirNeeds) { try_all(true); }
TEST(Decompositions, OfOtherOperatorsAgreeWithCpuAndCallOnlyTheirNeeds) { try_all(false); }

}  // namespace
}  // namespace opyard::test
