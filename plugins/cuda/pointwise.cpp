#include "cuda/pointwise.hpp"

#include "common/destination.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using Plan = rules::Pointwise;

Scalar converted(const Scalar& number, DType dtype) {
  return common::with_element_type(dtype, [&]<class T>(T value) {
    value = common::convert_scalar<T>(number);
    return number_at(&value, dtype);
  });
}

// `dtype` is what its elements are rounded to.
kernels::Input input_for(const Tensor& tensor, DType dtype) {
  if (is_on_cpu(tensor)) {
    return {.number = converted(number_at(tensor.data(), tensor.dtype()), dtype)};
  }
  return {.array = array_of(tensor), .rounding = tensor.dtype() != dtype ? dtype : DType{}};
}

// Waits for the kernel if the divisor is on the device: the error belongs to this call.
void divide_integers(const Context& context, const Queue& queue, kernels::Map job,
                     const Tensor& out) {
  const kernels::Input& divisor = job.inputs[1];
  int32_t met_zero = 0;
  if (divisor.array.data == nullptr) {
    met_zero = static_cast<int32_t>(divisor.number.to<int64_t>() == 0);
    if (met_zero == 0) kernels::map(queue, job);
  } else {
    const Tensor flag = out.new_empty({}, DType::Int32);
    fill_elements(queue, flag, 0);
    job.zero_divisor = static_cast<int32_t*>(flag.data());
    kernels::map(queue, job);
    context.waiter->read(queue, &met_zero, flag.data(), sizeof met_zero);
  }
  if (met_zero != 0) {
    common::fail(OY_INVALID_ARGUMENT, "integer division by zero: the divisor holds a 0 as {}",
                 out.dtype());
  }
}

Device device_of(const Plan& plan) {
  for (const Tensor* input : plan.inputs()) {
    if (!is_on_cpu(*input)) return input->device();
  }
  common::fail(OY_INVALID_ARGUMENT, "the call was sent to cuda, but all of its tensors are on cpu");
}

bool divides_integers(const Plan& plan) {
  return !is_floating(plan.dtype) && plan.function->divides;
}

}  // namespace

kernels::Map job_for(const Plan& plan, const Tensor& out) {
  static_assert(kernels::kMaxInputs == rules::kMaxInputs);
  std::array<common::Dims<int64_t>, rules::kMaxInputs> strides;
  strides.fill(common::Dims<int64_t>(out.sizes().size(), 0));
  for (size_t i = 0; i < plan.input_count; ++i) {
    const Tensor& input = *plan.input_slots[i];
    strides[i] = common::broadcast_strides(input.sizes(), input.strides(), out.sizes());
  }
  kernels::Map job{
      .function = plan.function->place,
      .dtype = plan.dtype,
      .out = array_of(out),
      .walk = {out.sizes(),
               {out.strides(), strides[0].span(), strides[1].span(), strides[2].span()}}};
  for (size_t i = 0; i < plan.input_count; ++i) {
    job.inputs[i] = input_for(*plan.input_slots[i], plan.rounding_of(*plan.input_slots[i]));
  }
  std::copy(plan.parameters.begin(), plan.parameters.end(), std::begin(job.parameters));
  // Its kernel may compute in a wider type, but `alpha` is a number of the tensors' own.
  if (plan.function->is_basic) {
    job.parameters[0] = converted(job.parameters[0], common::arithmetic_dtype(plan.dtype));
  }
  return job;
}

void compute(const Context& context, const Queue& queue, const Plan& plan, const Tensor& out) {
  if (divides_integers(plan)) return divide_integers(context, queue, job_for(plan, out), out);
  kernels::map(queue, job_for(plan, out));
}

// A division that fails must leave its destination alone, and so takes no offer.
Tensor evaluate(const Context& context, const Call& call, const Plan& plan) {
  const Device device = device_of(plan);
  const common::Output<int64_t> output = plan.output();
  Tensor out;
  if (!divides_integers(plan)) {
    out = common::pointwise_destination(call, output.dtype, output.sizes, device);
  }
  if (!out.defined()) out = common::allocate(call.host(), output, device, call.runtime().get());
  if (out.numel() != 0) compute(context, Queue(call, device.index), plan, out);
  return out;
}

void scale_elements(const Context& context, const Queue& queue, const Tensor& out,
                    const Tensor& tensor, const Scalar& factor) {
  const Tensor number = wrap_number(out.host(), factor);
  compute(context, queue, rules::plain<common::element::Mul>(tensor, number), out);
}

void add_to_elements(const Context& context, const Queue& queue, const Tensor& out,
                     const Tensor& tensor) {
  compute(context, queue, rules::add(out, tensor, 1), out);
}

void register_pointwise(const Registrar& kernels) { rules::plan_pointwise(kernels); }

}  // namespace opyard::cuda
