// Arithmetic, activations, copies and fills. prepare_results() makes every check of an operator and
// decides its result's dtype and layout; a kernel then only asks whether it can compute that.
#include <bit>

#include "opencl.hpp"

namespace opyard::opencl {
namespace {

using Result = OrDecline<Tensor>;

bool map_as(DType element, const Queue& queue, const char* function, const Tensor& out,
            const Input& a, const Input& b = {}, Number parameter = {}) {
  if (out.numel() == 0) return true;
  std::vector<Axis> axes;
  for (int64_t dim = -out.dim(); dim < 0; ++dim) {
    axes.push_back({out.size(dim), {out.stride(dim), a.stride(dim), b.stride(dim)}});
  }
  const auto walk = plan_walk(std::move(axes), {out.storage_offset(), a.offset(), b.offset()});
  if (!walk) return false;
  queue.launch(queue.device().kernel(function, element), walk->count,
               {*walk, buffer_of(out), a.buffer(), a.source(), b.buffer(), b.source(), parameter});
  return true;
}

// Elements of any dtype move as integers of their size.
bool move_bits(const Queue& queue, const Tensor& out, const Input& from) {
  const oy_dtype dtype = to_c(out.dtype());
  const unsigned bits = unsigned{dtype.bits} * dtype.lanes;
  if (bits < 8 || bits > 64 || !std::has_single_bit(bits)) return false;
  const DType integer = from_c(oy_dtype{OY_DTYPE_INT, static_cast<uint8_t>(bits), 1});
  return map_as(integer, queue, "map_copy", out, from);
}

Result compute(const Call& call, const char* function, const Tensor& self,
               const Tensor* other = nullptr, const Scalar& alpha = 1) {
  // For add_ and add.out, the result is then the tensor that they write.
  const std::optional<Tensor> out =
      call.prepare_results_into(OY_DESTINATION_ANY_STRIDES | OY_DESTINATION_POINTWISE);
  if (!out) return decline;
  const Queue& queue = queue_of(call);
  const auto a = Input::as(out->dtype(), self, queue.device());
  const auto b = other != nullptr ? Input::as(out->dtype(), *other, queue.device()) : Input();
  if (!a || !b || !map(queue, function, *out, *a, *b, *to_number(alpha, out->dtype()))) {
    return decline;
  }
  return *out;
}

Result add(const Call& call, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return compute(call, "map_add", self, &other, alpha);
}

Result sub(const Call& call, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return compute(call, "map_sub", self, &other, alpha);
}

Result mul(const Call& call, const Tensor& self, const Tensor& other) {
  return compute(call, "map_mul", self, &other);
}

Result div(const Call& call, const Tensor& self, const Tensor& other) {
  return compute(call, "map_div", self, &other);
}

Result relu(const Call& call, const Tensor& self) { return compute(call, "map_relu", self); }

Result exp(const Call& call, const Tensor& self) { return compute(call, "map_exp", self); }

Result gelu(const Call& call, const Tensor& self, std::string_view approximate) {
  return compute(call, approximate == "tanh" ? "map_gelu_tanh" : "map_gelu", self);
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0 || buffer_of(a) != buffer_of(b)) return false;
  const auto starts_before_end_of = [](const Tensor& first, const Tensor& second) {
    int64_t end = second.storage_offset() + 1;
    for (int64_t dim = 0; dim < second.dim(); ++dim) {
      end += (second.size(dim) - 1) * second.stride(dim);
    }
    return first.storage_offset() * element_size(first.dtype()) <
           end * element_size(second.dtype());
  };
  return starts_before_end_of(a, b) && starts_before_end_of(b, a);
}

// With these casts, aten's decompositions keep 16-bit arithmetic and masks on the device.
bool cast(const Queue& queue, const Tensor& out, const Tensor& from) {
  DType element = out.dtype();
  const char* function = "map_copy";
  if (element == DType::Bool) {
    function = "map_to_bool";
    element = queue.device().computes_in(from.dtype()) ? from.dtype() : DType::Float32;
  } else if (element == DType::Float16 || element == DType::BFloat16) {
    function = element == DType::Float16 ? "map_to_float16" : "map_to_bfloat16";
    element = DType::Float32;
  }
  const auto converted = Input::as(element, from, queue.device());
  return converted && map_as(element, queue, function, out, *converted);
}

// What this declines, the aten plugin stages through the CPU.
Result copy(const Call& call, const Tensor& self, const Tensor& src, bool /*non_blocking*/) {
  if (self.device() != src.device() || may_overlap(self, src) || !call.prepare_results()) {
    return decline;
  }
  const Queue& queue = queue_of(call);
  const bool is_cast = self.dtype() != src.dtype();
  if (!(is_cast ? cast(queue, self, src) : move_bits(queue, self, Input(src)))) return decline;
  return self;
}

Result fill(const Call& call, const Tensor& self, const Scalar& value) {
  if (!call.prepare_results()) return decline;
  const std::optional<Number> number = to_number(value, self.dtype());
  if (!number || !move_bits(queue_of(call), self, Input(*number))) return decline;
  return self;
}

}  // namespace

bool map(const Queue& queue, const char* function, const Tensor& out, const Input& a,
         const Input& b, Number parameter) {
  return map_as(out.dtype(), queue, function, out, a, b, parameter);
}

void register_pointwise(const Library& library) {
  // The 2 of `x + 2` then becomes an argument of the launch, with no copy to wait for.
  KernelOptions with_numbers = in_computed_dtypes();
  with_numbers.flags = OY_KERNEL_HOST_SCALARS;
  library.impl<add>("add.Tensor", {}, with_numbers);
  library.impl<sub>("sub.Tensor", {}, with_numbers);
  library.impl<mul>("mul.Tensor", {}, with_numbers);
  library.impl<div>("div.Tensor", {}, with_numbers);
  library.impl<relu>("relu", {}, in_computed_dtypes());
  library.impl<exp>("exp", {}, in_computed_dtypes());
  library.impl<gelu>("gelu", {}, in_computed_dtypes());
  library.impl<copy>("copy_", {}, {.flags = OY_KERNEL_MIXED_DEVICES});
  using enum DType;
  library.impl<fill>("fill_.Scalar", {},
                     {.dtypes = {Bool, UInt8, Int8, Int16, Int32, Int64, Float32, Float64}});
}

}  // namespace opyard::opencl
