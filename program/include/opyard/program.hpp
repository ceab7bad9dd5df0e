// Exported programs in C++. <opyard/program.h> has the details. Link with -lopyard.
#pragma once

#include <opyard/program.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <opyard/runtime.hpp>
#include <span>
#include <string>
#include <vector>

namespace opyard {

namespace detail {

template <class Options>
void stop_on(const std::atomic<bool>* flag, Options& options) {
  if (flag == nullptr) return;
  options.stop_context = const_cast<std::atomic<bool>*>(flag);
  options.should_stop = [](void* stop) {
    return static_cast<int>(static_cast<std::atomic<bool>*>(stop)->load());
  };
}

}  // namespace detail

// Copies share one program, which keeps its runtime alive.
class Program {
 public:
  // `flags` are OY_PROGRAM_*. Once `stop` is true, the load ends with OY_CANCELLED.
  Program(const Runtime& runtime, const std::string& path, Device device = Device::cpu(),
          uint64_t flags = 0, const std::atomic<bool>* stop = nullptr)
      : runtime_(runtime) {
    const oy_program_options options = describe(device, flags, stop);
    const oy_program* loaded = nullptr;
    check(oy_program_load(runtime.get(), path.c_str(), &options, &loaded));
    handle_.reset(loaded, oy_program_free);
  }
  // From a file's bytes, which the program does not refer to afterwards.
  Program(const Runtime& runtime, std::span<const std::byte> bytes, Device device = Device::cpu(),
          uint64_t flags = 0, const std::atomic<bool>* stop = nullptr)
      : runtime_(runtime) {
    const oy_program_options options = describe(device, flags, stop);
    const oy_program* loaded = nullptr;
    check(oy_program_load_bytes(runtime.get(), bytes.data(), bytes.size(), &options, &loaded));
    handle_.reset(loaded, oy_program_free);
  }

  Device device() const noexcept { return from_c(handle_->device); }
  std::span<const oy_program_value* const> inputs() const noexcept {
    return {handle_->inputs, handle_->input_count};
  }
  std::span<const oy_program_value* const> outputs() const noexcept {
    return {handle_->outputs, handle_->output_count};
  }

  const oy_program* get() const noexcept { return handle_.get(); }

 private:
  static oy_program_options describe(Device device, uint64_t flags, const std::atomic<bool>* stop) {
    oy_program_options options{};
    options.struct_size = sizeof options;
    options.device = to_c(device);
    options.flags = flags;
    detail::stop_on(stop, options);
    return options;
  }

  Runtime runtime_;
  std::shared_ptr<const oy_program> handle_;
};

// Each way to run it gives tensors: a number as a 0-dimensional one on cpu, and any other output,
// such as None, as one that is not defined().
class Instance {
 public:
  explicit Instance(Program program) : program_(std::move(program)) {
    oy_instance* made = nullptr;
    check(oy_instance_new(program_.get(), &made));
    handle_.reset(made);
  }

  // While the flag is true, a run ends with OY_CANCELLED before its next node. Another thread or a
  // signal handler may set it. It must outlive the runs; null takes it away.
  void stop_on(const std::atomic<bool>* flag) noexcept { stop_ = flag; }

  // Inputs by position, of the types that Operator::call() takes.
  template <class... Inputs>
  std::vector<Tensor> operator()(const Inputs&... inputs) {
    [[maybe_unused]] detail::Scratch scratch;
    return run(std::array<oy_value, sizeof...(Inputs)>{detail::lend(inputs, scratch)...}, {});
  }

  std::vector<Tensor> run(const std::map<std::string, Tensor>& inputs) {
    std::vector<const char*> names;
    std::vector<oy_value> values;
    for (const auto& [name, tensor] : inputs) {
      names.push_back(name.c_str());
      values.push_back(oy_value_tensor(tensor.get()));
    }
    oy_run_options options{};
    options.input_names = names.data();
    return run(values, options);
  }

  std::vector<Tensor> run(std::span<const oy_value> inputs, oy_run_options options) {
    options.struct_size = sizeof options;
    if (options.should_stop == nullptr) detail::stop_on(stop_, options);
    Outputs outputs{std::vector<oy_value>(program_.outputs().size())};
    check(oy_instance_run(get(), &options, inputs.data(), inputs.size(), outputs.values.data(),
                          outputs.values.size()));
    std::vector<Tensor> tensors;
    for (const oy_value& output : outputs.values) {
      Tensor& tensor = tensors.emplace_back();
      if (output.tag == OY_TAG_TENSOR) tensor = Tensor::share(output.as_tensor);
      if (detail::Convert<Scalar>::fits(output)) {
        tensor = wrap_number(oy_host_table(), Scalar(output));
      }
    }
    return tensors;
  }

  oy_instance* get() const noexcept { return handle_.get(); }

 private:
  struct Outputs {
    ~Outputs() {
      for (oy_value& value : values) oy_host_table()->value_release(&value);
    }

    std::vector<oy_value> values;
  };

  Program program_;
  const std::atomic<bool>* stop_ = nullptr;
  std::unique_ptr<oy_instance, void (*)(oy_instance*)> handle_{nullptr, oy_instance_free};
};

}  // namespace opyard
