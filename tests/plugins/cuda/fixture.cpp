#include "tests/plugins/cuda/fixture.hpp"

#include <list>
#include <map>

namespace opyard::test {
namespace {

Tensor storage_of(const Tensor& tensor, const Tensor& sized_like) {
  const size_t count = sized_like.get()->storage->bytes / element_size(sized_like.dtype());
  return tensor.as_strided({static_cast<int64_t>(count)}, {1}, 0);
}

Tensor view_like(const Tensor& storage, const Tensor& like) {
  return storage.as_strided(like.sizes(), like.strides(), like.storage_offset());
}

struct Attempt {
  Attempt(const Operator& op, const std::vector<oy_value>& arguments) {
    try {
      std::vector<oy_value> values(op.schema().result_count);
      check(op.get()->host->call(op.get(), arguments.data(), arguments.size(), values.data(),
                                 values.size()));
      for (const oy_value& value : values) {
        outcome += layout_of(results.emplace_back(Tensor::adopt(value.as_tensor))) + ' ';
      }
    } catch (const Error& error) {
      outcome = std::to_string(error.code()) + ' ' + error.what();
      outcome = outcome.substr(0, outcome.find('\n'));
    }
  }

  std::vector<Tensor> results;
  std::string outcome;
};

}  // namespace

std::string cuda_manifest(Build build, const std::string& settings) {
  return "[plugins.aten]\n[plugins.meta]\n[plugins.cpu]\noptions = { threads = 1 }\n" +
         cuda_table(build) + settings + '\n';
}

void CudaTest::SetUp() {
  runtime = Runtime::from_text(cuda_manifest(build));
  device_count(runtime, kGpu);  // throws the driver's reason if there is none
}

Tensor CudaTest::to_gpu(const Tensor& tensor, Device device) const {
  const Tensor from = storage_of(tensor, tensor);
  const Tensor to = empty(runtime.host(), from.sizes(), from.dtype(), device, runtime.get());
  check(runtime.host()->devices->copy_bytes(to.get(), from.get()));
  return view_like(to, tensor);
}

void CudaTest::compare_boxed(const std::string& name, const std::vector<oy_value>& arguments) {
  std::string call = name;
  std::map<const oy_storage*, std::pair<Tensor, Tensor>> storages;
  std::vector<Tensor> twins;
  std::list<std::vector<oy_value>> lists;
  const std::function<void(oy_value&)> move_to_gpu = [&](oy_value& value) {
    if (value.tag == OY_TAG_DEVICE) value.as_device = to_c(kGpu);
    if (value.tag == OY_TAG_LIST) {
      auto& items = lists.emplace_back(value.as_list, value.as_list + value.count);
      std::ranges::for_each(items, move_to_gpu);
      value.as_list = items.data();
    }
    if (value.tag != OY_TAG_TENSOR) return;
    const Tensor tensor = Tensor::share(value.as_tensor);
    call += ", " + layout_of(tensor);
    if (tensor.is_wrapped_number()) return;
    auto& [ours, theirs] = storages[tensor.get()->storage];
    if (!ours.defined()) ours = to_gpu(theirs = storage_of(tensor, tensor));
    value.as_tensor = twins.emplace_back(view_like(ours, tensor)).get();
  };
  std::vector<oy_value> on_gpu = arguments;
  std::ranges::for_each(on_gpu, move_to_gpu);
  SCOPED_TRACE(call);
  const Operator op = runtime.op(name.find("::") == std::string::npos ? "aten::" + name : name);
  const Attempt actual(op, on_gpu);
  const Attempt expected(op, arguments);
  ASSERT_EQ(actual.outcome, expected.outcome);
  if (expected.results.empty()) ++errors;
  for (size_t i = 0; i < expected.results.size(); ++i) {
    EXPECT_EQ(actual.results[i].device(), kGpu);
    EXPECT_TRUE(is_near(actual.results[i], expected.results[i])) << "in result " << i;
  }
  for (const auto& [storage, pair] : storages) {
    EXPECT_TRUE(holds(to_cpu(pair.first), values_of(pair.second))) << "in an argument";
  }
}

testing::AssertionResult CudaTest::is_near(const Tensor& on_gpu, const Tensor& expected) const {
  const DType dtype = expected.dtype();
  const double relative = std::min(ulps, element_size(dtype) == 2 ? 2 : kInf) * epsilon(dtype);
  return holds(to_cpu(on_gpu), values_of(expected), relative, relative * least_magnitude);
}

}  // namespace opyard::test
