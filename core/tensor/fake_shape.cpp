#include "core/tensor/fake_shape.hpp"

#include <string>
#include <vector>

#include "core/support/abi.hpp"
#include "core/tensor/fake_mode.hpp"
#include "core/tensor/geometry.hpp"

namespace opyard::core {
namespace {

SymIntList sizes_of(const oy_tensor_spec& spec) {
  return detail::as_sym_ints(spec.sizes, spec.ndim);
}

SymIntList strides_of(const oy_tensor_spec& spec) {
  return detail::as_sym_ints(spec.strides, spec.strides != nullptr ? spec.ndim : 0);
}

[[noreturn]] void refuse(const oy_tensor_spec& spec, oy_code code, const std::string& problem) {
  std::string rest;
  if (spec.strides != nullptr) rest += ", strides " + to_string(strides_of(spec));
  if (spec.storage_offset != 0)
    rest += ", offset " + to_string(SymInt::from_c(spec.storage_offset));
  fail(code, "cannot make a tensor of shape {}{}: {}", to_string(sizes_of(spec)), rest, problem);
}

void require_not_negative(const oy_tensor_spec& spec) {
  for (const SymInt size : sizes_of(spec)) {
    if (known_less(size, 0)) refuse(spec, OY_INVALID_ARGUMENT, "a size is negative.");
    if (known_at_most(0, size)) continue;
    refuse(spec, OY_DATA_DEPENDENT,
           fmt::format("{0} may be negative.\n  Give its symbols tighter bounds, or use "
                       "sym_max({0}, 0).",
                       to_string(size)));
  }
  for (const SymInt stride : strides_of(spec)) {
    if (known_less(stride, 0)) refuse(spec, OY_INVALID_ARGUMENT, "a stride is negative.");
  }
  if (known_less(SymInt::from_c(spec.storage_offset), 0)) {
    refuse(spec, OY_INVALID_ARGUMENT, "the offset is negative.");
  }
}

size_t element_bytes(const oy_tensor_spec& spec) {
  return measure({.struct_size = sizeof spec, .dtype = spec.dtype}).element_bytes;
}

// A stride does not matter where its size is 1, or where the tensor is empty.
bool is_as_good_as(SymInt stride, SymInt dense, SymInt size, SymInt numel) {
  if (known_equal(stride, dense)) return true;
  try {
    return known_equal((stride - dense) * (size - 1) * numel, 0);
  } catch (const Error&) {
    return false;  // too large a product to prove anything of
  }
}

FakeShape symbolic_shape(const oy_tensor_spec& spec, ModeBase& mode) {
  require_not_negative(spec);
  const SymIntList sizes = sizes_of(spec);
  std::vector<SymInt> dense(sizes.size());
  SymInt numel = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    dense[i] = numel;
    numel = numel * sizes[i];
  }
  const SymIntList strides = spec.strides != nullptr ? strides_of(spec) : dense;
  bool contiguous = true;
  SymInt last = SymInt::from_c(spec.storage_offset);
  for (size_t i = 0; i < sizes.size(); ++i) {
    contiguous = contiguous && is_as_good_as(strides[i], dense[i], sizes[i], numel);
    last = last + ((sizes[i] - 1) * strides[i]);
  }
  const auto width = static_cast<int64_t>(element_bytes(spec));
  const SymInt reach = known_equal(numel, 0) ? 0 : (last + 1) * width;
  const oy_sym_shape shape{spec.sizes, detail::bits_of(strides).data(), numel.get(),
                           spec.storage_offset};
  return {mode.keep_shape(shape, sizes.size()), reach, contiguous};
}

}  // namespace

oy_fake_mode* mode_of_symbols(const oy_tensor_spec& spec) {
  const bool is_readable =
      spec.ndim == 0 || (spec.ndim > 0 && spec.ndim <= OY_MAX_DIMS && spec.sizes != nullptr);
  // measure() says what is wrong with one that is not.
  if ((spec.flags & OY_TENSOR_SYMBOLIC) == 0 || !is_readable) return nullptr;
  oy_fake_mode* found = mode_of(spec.storage_offset);
  for (const SymIntList list : {sizes_of(spec), strides_of(spec)}) {
    for (const SymInt number : list) {
      oy_fake_mode* mode = mode_of(number.get());
      if (found == nullptr) found = mode;
      if (mode == nullptr || mode == found) continue;
      refuse(spec, OY_INVALID_ARGUMENT, "its symbols belong to different fake modes.");
    }
  }
  return found;
}

FakeShape shape_of(const oy_tensor_spec& spec) {
  if (oy_fake_mode* mode = mode_of_symbols(spec)) return symbolic_shape(spec, ModeBase::from(mode));
  const Geometry geometry = measure(spec);
  return {nullptr, static_cast<int64_t>(geometry.reach), geometry.contiguous};
}

oy_tensor_spec shape_spec(const oy_tensor* tensor) {
  const oy_sym_shape* symbolic = tensor->symbolic;
  return {
      .struct_size = sizeof(oy_tensor_spec),
      .sizes = oy_sym_sizes(tensor),
      .strides = oy_sym_strides(tensor),
      .ndim = tensor->ndim,
      .dtype = tensor->dtype,
      .flags = symbolic != nullptr ? uint32_t{OY_TENSOR_SYMBOLIC} : 0,
      .storage_offset = symbolic != nullptr ? symbolic->storage_offset : tensor->storage_offset};
}

}  // namespace opyard::core
