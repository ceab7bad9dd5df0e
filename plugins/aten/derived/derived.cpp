#include "aten/derived/derived.hpp"

#include <memory>

namespace opyard::aten {
namespace derived {
namespace {

void check_has_data(const char* name, const Tensor& tensor) {
  if (has_data(tensor)) return;
  fail(OY_DATA_DEPENDENT, "the result depends on the values of '{}', which has no data", name);
}

}  // namespace

Tensor Ops::flattened(const Tensor& tensor) const {
  return reshape(tensor, Sizes{tensor.sym_numel()});
}

Scalar Ops::number_in(const char* name, const Tensor& tensor) const {
  if (tensor.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be 0-dimensional", name,
         tensor.sym_sizes());
  }
  check_has_data(name, tensor);
  return local_scalar.call<Scalar>(tensor);
}

std::vector<int64_t> Ops::integers_in(const char* name, const Tensor& tensor) const {
  if (common::kind_of(tensor.dtype()) != common::kIntegers) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must hold integers", name, tensor.dtype());
  }
  check_has_data(name, tensor);
  const Tensor here = contiguous(to_copy(tensor, DType::Int64, nullopt, Device::cpu()));
  const std::span<const int64_t> values = here.values<int64_t>();
  return {values.begin(), values.end()};
}

void check_same_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype()) return;
  fail(OY_TYPE_MISMATCH, "the operands are {} and {}, but must have one dtype", a.dtype(),
       b.dtype());
}

void check_rank(const char* name, const Tensor& tensor, int64_t least, int64_t most) {
  if (tensor.dim() >= least && tensor.dim() <= most) return;
  if (least == most) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be {}-dimensional", name,
         tensor.sym_sizes(), least);
  }
  const bool has_too_few = tensor.dim() < least;
  fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be at {} {}-dimensional", name,
       tensor.sym_sizes(), has_too_few ? "least" : "most", has_too_few ? least : most);
}

void check_shape(const char* name, const Tensor& tensor, SymIntList wanted) {
  if (common::same(tensor.sym_sizes(), wanted)) return;
  fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must have {}", name, tensor.sym_sizes(),
       wanted);
}

Definer::Definer(const Library& library, const Variants& variants, std::shared_ptr<const Ops> ops,
                 const char* key)
    : library_(library),
      variants_(&variants),
      key_(key),
      kernels_(library, std::move(ops), key, {.flags = OY_KERNEL_SYMBOLIC}) {}

std::string Definer::define(std::string_view schema, const Forms& forms, Source source) const {
  Tags tags;
  if ((forms.flags & kSeeded) != 0) tags.emplace_back("nondeterministic_seeded");
  if (forms.has_dynamic_shape) tags.emplace_back("dynamic_output_shape");
  library_.def("aten::" + std::string(schema), tags, source);
  const size_t first = schema.find('(') + 1;
  std::string name(schema.substr(0, first - 1));
  const std::string parameters(schema.substr(first, schema.rfind(") -> ") - first));
  variants_->add({name.c_str(), parameters.c_str(), forms.in_place, forms.out, forms.flags},
                 source);
  return name;
}

void Definer::alias(const char* schema, const char* target, const Forms& forms,
                    Source source) const {
  const Operator other = library_.runtime().handle(std::string("aten::") + target);
  const auto forward = [other](const Call& call, oy_value* results) {
    return call.host()->call(other.get(), call.arguments().data(), call.arguments().size(), results,
                             call.schema().result_count);
  };
  library_.impl(define(schema, forms, source), key_, forward, {.flags = OY_KERNEL_SYMBOLIC},
                source);
}

}  // namespace derived

void register_derived(const Library& library, const Variants& variants) {
  const auto ops = std::make_shared<const derived::Ops>(derived::Ops{{{library.runtime()}}});
  const derived::Definers define{{library, variants, ops, key::CompositeExplicitAutograd},
                                 {library, variants, ops, key::CompositeImplicitAutograd}};
  derived::define_algebra(define);
  derived::define_arrangements(define);
  derived::define_assemblies(define);
  derived::define_class_losses(define);
  derived::define_draws(define);
  derived::define_functions(define);
  derived::define_losses(define);
  derived::define_noise(define, library);
  derived::define_placements(define);
  derived::define_products(define);
  derived::define_recurrent(define);
  derived::define_searches(define);
  derived::define_selections(define);
  derived::define_signals(define, library);
  derived::define_statistics(define);
}

}  // namespace opyard::aten
