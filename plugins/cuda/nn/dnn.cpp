#include "cuda/nn/dnn.hpp"

#include <cudnn_graph.h>
#include <cudnn_version.h>

#include <optional>
#include <vector>

#include "common/strides.hpp"
#include "cuda/libraries.hpp"
#include "cuda/process.hpp"

namespace opyard::cuda {
namespace {

using Integers = std::vector<int64_t>;

struct DnnFunctions {
  SharedLibrary library;
  OPYARD_LIBRARY_FUNCTION(create, cudnnCreate);
  OPYARD_LIBRARY_FUNCTION(destroy, cudnnDestroy);
  OPYARD_LIBRARY_FUNCTION(set_stream, cudnnSetStream);
  OPYARD_LIBRARY_FUNCTION(create_descriptor, cudnnBackendCreateDescriptor);
  OPYARD_LIBRARY_FUNCTION(destroy_descriptor, cudnnBackendDestroyDescriptor);
  OPYARD_LIBRARY_FUNCTION(set, cudnnBackendSetAttribute);
  OPYARD_LIBRARY_FUNCTION(get, cudnnBackendGetAttribute);
  OPYARD_LIBRARY_FUNCTION(finalize, cudnnBackendFinalize);
  OPYARD_LIBRARY_FUNCTION(execute, cudnnBackendExecute);
  OPYARD_LIBRARY_FUNCTION(status_name, cudnnGetErrorString);
};

// Null if the library is absent. Never destroyed: a runtime may close while the process exits.
const DnnFunctions* cudnn() {
  static const DnnFunctions* const functions = []() -> const DnnFunctions* {
    const SharedLibrary library("libcudnn.so." + std::to_string(CUDNN_MAJOR));
    return library.is_loaded() ? new DnnFunctions{library} : nullptr;
  }();
  return functions;
}

void check_dnn(cudnnStatus_t status, const char* action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const bool is_short = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  common::fail(is_short ? OY_OUT_OF_MEMORY : OY_KERNEL_FAILED,
               "cuDNN cannot {}: {}. The cuda plugin's option cudnn = false does without it",
               action, cudnn()->status_name(status));
}

template <class T>
constexpr cudnnBackendAttributeType_t attribute_type() {
  if (std::is_same_v<T, int64_t>) return CUDNN_TYPE_INT64;
  if (std::is_same_v<T, float>) return CUDNN_TYPE_FLOAT;
  if (std::is_same_v<T, double>) return CUDNN_TYPE_DOUBLE;
  if (std::is_same_v<T, void*>) return CUDNN_TYPE_VOID_PTR;
  if (std::is_same_v<T, cudnnHandle_t>) return CUDNN_TYPE_HANDLE;
  if (std::is_same_v<T, cudnnDataType_t>) return CUDNN_TYPE_DATA_TYPE;
  if (std::is_same_v<T, cudnnConvolutionMode_t>) return CUDNN_TYPE_CONVOLUTION_MODE;
  if (std::is_same_v<T, cudnnBackendHeurMode_t>) return CUDNN_TYPE_HEUR_MODE;
  if (std::is_same_v<T, cudnnBackendNumericalNote_t>) return CUDNN_TYPE_NUMERICAL_NOTE;
  return CUDNN_TYPE_BEHAVIOR_NOTE;
}

// One object of cuDNN's graph API: attributes are set, it is finished, and then it can be read.
// Copies share it, and it keeps those alive that it names.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    check_dnn(cudnn()->create_descriptor(type, &made), "make a descriptor");
    handle_.reset(made, cudnn()->destroy_descriptor);
  }

  cudnnBackendDescriptor_t get() const { return handle_.get(); }

  template <class T>
  Descriptor& set(Name name, const std::vector<T>& values) {
    return set(name, attribute_type<T>(), std::ssize(values), values.data());
  }
  template <class T>
  Descriptor& set(Name name, const T& value) {
    return set(name, attribute_type<T>(), 1, &value);
  }
  Descriptor& set(Name name, const Descriptor& other) {
    cudnnBackendDescriptor_t handle = parts_.emplace_back(other).get();
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &handle);
  }

  // A refusal here says that cuDNN cannot do what was described.
  bool try_to_finish() const {
    const cudnnStatus_t status = cudnn()->finalize(get());
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) check_dnn(status, "plan");
    return status == CUDNN_STATUS_SUCCESS;
  }

  template <class T>
  std::vector<T> read(Name name, int64_t most) const {
    std::vector<T> values(most);
    values.resize(read(name, attribute_type<T>(), most, values.data()));
    return values;
  }
  std::vector<Descriptor> read(Name name, cudnnBackendDescriptorType_t type, int64_t most) const {
    std::vector<Descriptor> found;
    std::vector<cudnnBackendDescriptor_t> handles;
    while (std::ssize(found) < most) handles.push_back(found.emplace_back(type).get());
    const int64_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data());
    found.erase(found.begin() + count, found.end());
    for (Descriptor& each : found) each.parts_.push_back(*this);
    return found;
  }

 private:
  template <class T>
  Descriptor& set(Name name, cudnnBackendAttributeType_t type, int64_t count, const T* values) {
    check_dnn(cudnn()->set(get(), name, type, count, static_cast<const void*>(values)),
              "describe this convolution");
    return *this;
  }
  template <class T>
  int64_t read(Name name, cudnnBackendAttributeType_t type, int64_t most, T* values) const {
    int64_t count = 0;
    check_dnn(cudnn()->get(get(), name, type, most, &count, static_cast<void*>(values)),
              "describe its engines");
    return std::min(count, most);
  }

  std::vector<Descriptor> parts_;
  std::shared_ptr<void> handle_;
};

// Thrown while a graph is built.
struct Unsupported {};

Descriptor finished(const Descriptor& descriptor) {
  if (!descriptor.try_to_finish()) throw Unsupported{};  // NOLINT(hicpp-exception-baseclass)
  return descriptor;
}

cudnnDataType_t dnn_type(DType dtype) {
  if (dtype == DType::Float16) return CUDNN_DATA_HALF;
  if (dtype == DType::BFloat16) return CUDNN_DATA_BFLOAT16;
  return dtype == DType::Float32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

enum Role : uint8_t { kInput, kWeight, kOut };

// All that the choice of an engine depends on. cuDNN takes one spatial dimension as two.
struct DnnProblem {
  explicit DnnProblem(const DenseConvolution& job)
      : dtype(job.out.dtype()), channels_last(job.channels_last) {
    const std::array tensors = {&job.input, &job.weight, &job.out};
    for (const Role role : {kInput, kWeight, kOut}) {
      const Tensor& tensor = *tensors.at(role);
      Integers& own = sizes.at(role);
      own.assign(tensor.sizes().begin(), tensor.sizes().end());
      if (own.size() == 3) own.insert(own.begin() + 2, 1);
      alignments.at(role) = alignment_of(tensor.data(), 32);
    }
    for (const auto& axis : std::span(job.axes).last(sizes[kOut].size() - 2)) {
      stride.push_back(axis.stride);
      padding.push_back(axis.padding);
      dilation.push_back(axis.dilation);
    }
  }

  auto operator<=>(const DnnProblem&) const = default;

  Descriptor tensor(Role role) const {
    const Integers& own = sizes.at(role);
    const auto strides =
        common::dense_strides(IntList(own), channels_last ? common::channels_last_order(own.size())
                                                          : common::row_major_order(own.size()));
    return finished(Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
                        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, dnn_type(dtype))
                        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, own)
                        .set(CUDNN_ATTR_TENSOR_STRIDES, Integers(strides.begin(), strides.end()))
                        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, int64_t{role})
                        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignments.at(role)));
  }

  template <class Real>
  Descriptor operation() const {
    const Descriptor windows =
        finished(Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                     .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, dnn_type(dtype_of<Real>))
                     .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
                     .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, int64_t{std::ssize(stride)})
                     .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding)
                     .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding)
                     .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, dilation)
                     .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, stride));
    return finished(Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(kInput))
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(kWeight))
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor(kOut))
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, windows)
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, Real{1})
                        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, Real{0}));
  }

  // Enough for copies of all three in another layout.
  int64_t most_workspace() const {
    int64_t bytes = int64_t{256} << 20U;
    for (const Integers& each : sizes) {
      bytes += 2 * common::element_count(IntList(each)) * static_cast<int64_t>(element_size(dtype));
    }
    return bytes;
  }

  DType dtype;
  bool channels_last;
  std::array<Integers, 3> sizes;
  std::array<int64_t, 3> alignments{};
  Integers stride, padding, dilation;
};

struct DnnSolution {
  Descriptor plan;
  int64_t workspace_bytes;
};

}  // namespace

class Dnn::OnDevice {
 public:
  explicit OnDevice(bool allow_tf32) : allow_tf32_(allow_tf32) {
    cudnnHandle_t made = nullptr;
    check_dnn(cudnn()->create(&made), "start");
    handle_.reset(made);
  }

  using IsSound = std::function<bool(const DnnSolution&)>;

  const std::optional<DnnSolution>& solution_for(const DnnProblem& problem,
                                                 const IsSound& is_sound) {
    constexpr size_t kMostKept = 1024;
    if (const auto found = solutions_.find(problem); found != solutions_.end()) {
      return found->second;
    }
    if (solutions_.size() == kMostKept) solutions_.clear();
    return solutions_.emplace(problem, solve(problem, is_sound)).first->second;
  }

  void enqueue(const Queue& queue, const DenseConvolution& job, const DnnSolution& solution) const {
    const Workspace workspace(job.out, solution.workspace_bytes);
    Descriptor pointers(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pointers.set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, Integers{kInput, kWeight, kOut})
        .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS,
             std::vector{job.input.data(), job.weight.data(), job.out.data()})
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, workspace.data());
    check_dnn(cudnn()->finalize(pointers.get()), "take these tensors");
    check_dnn(cudnn()->set_stream(handle_.get(), queue.stream()), "use the stream");
    check_dnn(cudnn()->execute(handle_.get(), solution.plan.get(), pointers.get()), "convolve");
  }

 private:
  // Winograd's method and FFTs lose exact zeros and whole numbers, and spread a NaN. An engine that
  // is compiled at run time would take a good part of a second for each new shape.
  bool is_acceptable(const Descriptor& engine, DType dtype) const {
    // The first is a plain loop, some 75 times slower on ResNet-50 than a product of columns.
    if (engine.read<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, 1).at(0) == 0) return false;
    const auto is_harmless = [&](cudnnBackendNumericalNote_t note) {
      return note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP ||
             (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && (dtype != DType::Float32 || allow_tf32_));
    };
    const auto needs_preparing = [](cudnnBackendBehaviorNote_t note) {
      return note == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
    };
    constexpr int64_t kMostNotes = 32;
    return std::ranges::all_of(engine.read<cudnnBackendNumericalNote_t>(
                                   CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, kMostNotes),
                               is_harmless) &&
           std::ranges::none_of(
               engine.read<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, kMostNotes),
               needs_preparing);
  }

  std::optional<DnnSolution> solve_by(const Descriptor& setting, const DnnProblem& problem) const {
    const std::vector<Descriptor> engines =
        setting.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
    if (engines.empty() || !is_acceptable(engines[0], problem.dtype)) return std::nullopt;
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle_.get())
        .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, setting);
    if (!plan.try_to_finish()) return std::nullopt;
    const int64_t bytes = plan.read<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1).at(0);
    if (bytes > problem.most_workspace()) return std::nullopt;
    return DnnSolution{plan, bytes};
  }

  // By cuDNN's heuristics and not by timing, so that every run takes the same engine.
  std::optional<DnnSolution> solve(const DnnProblem& problem, const IsSound& is_sound) const try {
    constexpr int64_t kMostTried = 64;
    const Descriptor graph =
        finished(Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
                     .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, problem.dtype == DType::Float64
                                                             ? problem.operation<double>()
                                                             : problem.operation<float>())
                     .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle_.get()));
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      Descriptor advice(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
      advice.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
      if (!advice.try_to_finish()) continue;
      for (const Descriptor& setting : advice.read(
               CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, kMostTried)) {
        auto solution = solve_by(setting, problem);
        if (solution && is_sound(*solution)) return solution;
      }
    }
    return std::nullopt;
  } catch (const Unsupported&) {
    return std::nullopt;
  }

  bool allow_tf32_;
  std::unique_ptr<cudnnContext, decltype(&cudnnDestroy)> handle_{nullptr, cudnn()->destroy};
  std::map<DnnProblem, std::optional<DnnSolution>> solutions_;
};

Dnn::Dnn(bool is_wanted, bool allow_tf32) : is_wanted_(is_wanted), allow_tf32_(allow_tf32) {}

Dnn::~Dnn() {
  for (auto& [device, state] : devices_) free_on(device, std::move(state));
}

bool Dnn::is_available() const { return is_wanted_ && cudnn() != nullptr; }

bool Dnn::convolve(const Queue& queue, const DenseConvolution& job, const Trial& trial) const {
  const DnnProblem problem(job);
  return queue.retry_with_room([&] {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<OnDevice>& device = devices_[queue.device()];
    if (device == nullptr) {
      device = std::make_unique<OnDevice>(allow_tf32_);
      watch_process();
    }
    const auto is_sound = [&](const DnnSolution& tried) {
      return trial([&](const DenseConvolution& test) { device->enqueue(queue, test, tried); });
    };
    const std::optional<DnnSolution>& solution = device->solution_for(problem, is_sound);
    if (solution) device->enqueue(queue, job, *solution);
    return solution.has_value();
  });
}

}  // namespace opyard::cuda
