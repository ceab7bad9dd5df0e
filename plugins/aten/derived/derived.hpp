// Operators outside the Core ATen set that models use, each made of a few calls of others. Here a
// schema stands beside its kernel, exactly as PyTorch 2.14.1 prints it.
#pragma once

#include <string>
#include <vector>

#include "aten/along/along.hpp"
#include "aten/variants/variants.hpp"
#include "common/dtypes.hpp"

namespace opyard::aten::derived {

using along::DimList;
using along::OptionalTensor;
using common::fail;
using common::wrap_dim;
using std::nullopt;
using std::optional;
using Tensors = std::vector<Tensor>;

struct Ops : along::Ops {
  Tensor flattened(const Tensor& tensor) const;
  // These two wait for the device, and fail for a tensor without data.
  Scalar number_in(const char* name, const Tensor& tensor) const;
  std::vector<int64_t> integers_in(const char* name, const Tensor& tensor) const;

  Operator as_strided = runtime.handle("aten::as_strided");
  Operator bernoulli = runtime.handle("aten::bernoulli_.float");
  Operator chunk = runtime.handle("aten::chunk");
  Operator clamp = runtime.handle("aten::clamp");
  Operator cos = runtime.handle("aten::cos");
  Operator diag_embed = runtime.handle("aten::diag_embed");
  Operator flip = runtime.handle("aten::flip");
  Operator gather = runtime.handle("aten::gather");
  Operator ge = runtime.handle("aten::ge.Tensor");
  Operator gt = runtime.handle("aten::gt.Tensor");
  Operator index = runtime.handle("aten::index.Tensor");
  Operator index_add = runtime.handle("aten::index_add");
  Operator index_fill = runtime.handle("aten::index_fill.int_Scalar");
  Operator index_put = runtime.handle("aten::index_put");
  Operator isfinite = runtime.handle("aten::isfinite");
  Operator leaky_relu = runtime.handle("aten::leaky_relu");
  Operator linear = runtime.handle("aten::linear");
  Operator linspace = runtime.handle("aten::linspace");
  Operator log1p = runtime.handle("aten::log1p");
  Operator log_sigmoid = runtime.handle("aten::log_sigmoid");
  Operator logaddexp = runtime.handle("aten::logaddexp");
  Operator logical_and = runtime.handle("aten::logical_and");
  Operator logical_not = runtime.handle("aten::logical_not");
  Operator logical_or = runtime.handle("aten::logical_or");
  Operator lt = runtime.handle("aten::lt.Tensor");
  Operator maximum = runtime.handle("aten::maximum");
  Operator median = runtime.handle("aten::median.dim");
  Operator meshgrid = runtime.handle("aten::meshgrid.indexing");
  Operator minimum = runtime.handle("aten::minimum");
  Operator narrow = runtime.handle("aten::narrow");
  Operator neg = runtime.handle("aten::neg");
  Operator nonzero = runtime.handle("aten::nonzero");
  Operator normal = runtime.handle("aten::normal_");
  Operator pad = runtime.handle("aten::constant_pad_nd");
  Operator power = runtime.handle("aten::pow.Tensor_Tensor");
  Operator randint_like = runtime.handle("aten::randint_like.generator");
  Operator random = runtime.handle("aten::random_.from");
  Operator relu = runtime.handle("aten::relu");
  Operator roll = runtime.handle("aten::roll");
  Operator scatter = runtime.handle("aten::scatter.src");
  Operator scatter_reduce = runtime.handle("aten::scatter_reduce.two");
  Operator sigmoid = runtime.handle("aten::sigmoid");
  Operator signbit = runtime.handle("aten::signbit");
  Operator sin = runtime.handle("aten::sin");
  Operator split_at = runtime.handle("aten::tensor_split.indices");
  Operator split_in_sections = runtime.handle("aten::tensor_split.sections");
  Operator squeeze = runtime.handle("aten::squeeze.dim");
  Operator stack = runtime.handle("aten::stack");
  Operator tanh = runtime.handle("aten::tanh");
  Operator tensordot = runtime.handle("aten::tensordot");
  Operator uniform = runtime.handle("aten::uniform_");
  Operator xlogy = runtime.handle("aten::xlogy.Tensor");
};

void check_same_dtype(const Tensor& a, const Tensor& b);
void check_rank(const char* name, const Tensor& tensor, int64_t least, int64_t most = INT64_MAX);
void check_shape(const char* name, const Tensor& tensor, SymIntList wanted);

inline DType real_dtype(DType dtype) { return is_floating(dtype) ? dtype : common::kDefaultFloat; }

// Gives `formula` the operands in the dtype of the arithmetic. Integers count as float32.
template <class Formula, class... Operands>
Tensor evaluate(const Ops& ops, const Formula& formula, const Operands&... operands) {
  const DType dtype = real_dtype(common::result_type(operands...));
  return ops.as(formula(ops.as(operands, common::arithmetic_dtype(dtype))...), dtype);
}

// An operator's variants, as in VariantNames, and its tags.
struct Forms {
  const char* in_place = nullptr;
  const char* out = nullptr;
  unsigned flags = 0;  // kSeeded tags the operator itself too
  bool has_dynamic_shape = false;
};

// Defines operators, and gives them their kernels for one composite key.
class Definer {
 public:
  Definer(const Library& library, const Variants& variants, std::shared_ptr<const Ops> ops,
          const char* key);

  // `schema` is without its namespace.
  template <class Function>
  void operator()(std::string_view schema, Function function, const Forms& forms = {},
                  Source source = Source()) const {
    kernels_.kernel(define(schema, forms, source).c_str(), function, source);
  }

  // For a second name of `target`, with the same arguments.
  void alias(const char* schema, const char* target, const Forms& forms = {},
             Source source = Source()) const;

 private:
  std::string define(std::string_view schema, const Forms& forms, Source source) const;

  Library library_;
  const Variants* variants_;
  const char* key_;
  common::Registrar<Ops> kernels_;
};

struct Definers {
  Definer fixed;     // CompositeExplicitAutograd
  Definer implicit;  // CompositeImplicitAutograd
};

void define_algebra(const Definers& define);
void define_arrangements(const Definers& define);
void define_assemblies(const Definers& define);
void define_class_losses(const Definers& define);
void define_draws(const Definers& define);
void define_functions(const Definers& define);
void define_losses(const Definers& define);
void define_noise(const Definers& define, const Library& library);
void define_placements(const Definers& define);
void define_products(const Definers& define);
void define_recurrent(const Definers& define);
void define_searches(const Definers& define);
void define_selections(const Definers& define);
void define_signals(const Definers& define, const Library& library);
void define_statistics(const Definers& define);

}  // namespace opyard::aten::derived
