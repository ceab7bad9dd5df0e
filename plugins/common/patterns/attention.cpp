#include "common/patterns/attention.hpp"

#include "common/dims.hpp"

namespace opyard::common::patterns {
namespace {

// The operands are [batch * heads, rows, columns], the keys are transposed, and `shape` is that of
// the scores with the heads apart. A row that is masked throughout becomes zeros.
constexpr const char* kProduct = "aten::view(aten::bmm(query, keys), shape)";
constexpr const char* kAfterScores = R"(
  shares = aten::_softmax(scores, -1, False)
  is_seen = aten::any.dim(aten::logical_not(aten::eq.Scalar(scores, -inf)), -1, True)
  zeros = aten::full_like(shares, 0, pin_memory=False, memory_format=preserve_format)
  safe = aten::where.self(aten::logical_not(is_seen), zeros, shares)
  aten::bmm(aten::view(aten::expand(safe, shape), flat), value))";

// Whether the views around the softmax only part the heads and join them again.
bool is_attention(const Tensor& query, const Tensor& keys, const Tensor& value, SymIntList shape,
                  SymIntList flat) {
  if (query.dim() != 3 || keys.dim() != 3 || value.dim() != 3 || shape.size() != 4) return false;
  const std::array scores = {query.sym_size(0), query.sym_size(1), keys.sym_size(2)};
  return known_less(0, shape[0]) && known_less(0, shape[1]) && known_same(flat, scores) &&
         known_same(flat, std::array{shape[0] * shape[1], shape[2], shape[3]}) &&
         known_equal(keys.sym_size(0), flat[0]) && known_equal(value.sym_size(0), flat[0]) &&
         known_less(0, query.sym_size(2));
}

struct Attention {
  RuntimeRef runtime;
  Operator attend = runtime.handle("aten::scaled_dot_product_attention");
  Operator convert = runtime.handle("aten::to.dtype");
  Operator reshape = runtime.handle("aten::reshape");
  Operator transpose = runtime.handle("aten::transpose.int");

  OrDecline<Tensor> run(const Tensor& query, const Tensor& keys, const Tensor& value,
                        std::optional<Tensor> mask, SymIntList shape, SymIntList flat) const {
    if (!is_attention(query, keys, value, shape, flat)) return decline;
    // A 16-bit model widens all but the mask. Any other mixture would change the scores' dtype.
    if (mask && mask->dtype() != query.dtype()) {
      if (query.dtype() != DType::Float32) return decline;
      mask = convert(*mask, DType::Float32);
    }
    const auto by_head = [&](const Tensor& matrices) -> Tensor {
      const std::array sizes = {shape[0], shape[1], matrices.sym_size(1), matrices.sym_size(2)};
      return reshape(matrices, SymIntList(sizes));
    };
    const Tensor result = attend(by_head(query), by_head(transpose(keys, 1, 2)), by_head(value),
                                 mask, 0.0, false, 1.0);
    const std::array sizes = {flat[0], flat[1], value.sym_size(2)};
    return Tensor(reshape(result, SymIntList(sizes)));
  }
};

}  // namespace

void define_bmm_attention(const Library& library, const std::string& backend, const char* key,
                          const KernelOptions& options) {
  const Attention attention{library.runtime()};
  const auto define = [&](const std::string& name, const char* mask, const std::string& scores,
                          auto kernel) {
    bind_pattern_to_op(library,
                       name + "(Tensor query, Tensor keys, Tensor value, " + mask +
                           "SymInt[] shape, SymInt[] flat) -> Tensor",
                       "scores = " + scores + kAfterScores);
    library.impl(name, key, kernel, options);
  };
  define(backend + "::bmm_attention", "Tensor mask, ",
         "aten::add.Tensor(" + std::string(kProduct) + ", mask)",
         [attention](const Tensor& query, const Tensor& keys, const Tensor& value,
                     const Tensor& mask, SymIntList shape, SymIntList flat) {
           return attention.run(query, keys, value, mask, shape, flat);
         });
  define(backend + "::unmasked_bmm_attention", "", kProduct,
         [attention](const Tensor& query, const Tensor& keys, const Tensor& value, SymIntList shape,
                     SymIntList flat) {
           return attention.run(query, keys, value, std::nullopt, shape, flat);
         });
}

}  // namespace opyard::common::patterns
