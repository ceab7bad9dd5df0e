// einsum, in terms of mul, sum and bmm.
#include <algorithm>
#include <array>

#include "aten/definer.hpp"
#include "aten/linalg/equation.hpp"

namespace opyard::aten {
namespace {

bool is_stretched(const Tensor& tensor, int64_t dim) {
  return known_equal(tensor.sym_size(dim), 1);
}

int64_t place_of(Label label, const Labels& labels) {
  return std::find(labels.begin(), labels.end(), label) - labels.begin();
}

// Gives the operand one dimension for each of `all`, of size 1 where it lacks the label.
Tensor aligned(const Ops& ops, Tensor tensor, Labels labels, const Labels& all) {
  for (int64_t dim = 0; dim < std::ssize(labels); ++dim) {
    const Label label = labels[dim];
    const int64_t first = place_of(label, labels);
    if (first == dim) continue;
    if (tensor.sym_size(first) != tensor.sym_size(dim)) {
      fail(OY_INVALID_ARGUMENT, "{} is repeated in one operand, but with the sizes {} and {}",
           name_of(label), tensor.sym_size(first), tensor.sym_size(dim));
    }
    tensor = ops.diagonal(tensor, 0, first, dim);
    labels.erase(dim);
    labels.erase(first);
    labels.push_back(label);
    dim = 0;
  }
  DimList order;
  for (const Label label : all) {
    order.push_back(place_of(label, labels));
    if (order.back() < std::ssize(labels)) continue;
    tensor = ops.unsqueeze(tensor, -1);
    labels.push_back(label);
  }
  return ops.permute(tensor, order);
}

void check_sizes_agree(const Tensors& operands, const Labels& all) {
  for (int64_t dim = 0; dim < std::ssize(all); ++dim) {
    SymInt size = 1;
    for (size_t index = 0; index < operands.size(); ++index) {
      if (is_stretched(operands[index], dim)) continue;
      const SymInt own = operands[index].sym_size(dim);
      if (!known_equal(size, 1) && own != size) {
        fail(OY_INVALID_ARGUMENT, "{} has size {} in operand {}, but {} in an earlier one",
             name_of(all[dim]), own, index, size);
      }
      size = own;
    }
  }
}

// Lays three groups of dimensions, and the rest which have size 1, into a batch of matrices.
Tensor as_matrices(const Ops& ops, const Tensor& tensor, const std::array<DimList, 3>& groups,
                   const DimList& rest) {
  DimList order;
  SymDims sizes;
  for (const DimList& group : groups) {
    order.append(group);
    sizes.push_back(1);
    for (const int64_t dim : group)
      sizes.back() = common::times(sizes.back(), tensor.sym_size(dim));
  }
  order.append(rest);
  return ops.reshape(ops.permute(tensor, order), sizes);
}

// The product, summed over dimensions that both have. Those stay, with size 1.
Tensor contract(const Ops& ops, Tensor left, Tensor right, const DimList& summed) {
  if (summed.empty()) return ops.mul(left, right);
  DimList batch;
  DimList rows;
  DimList columns;
  for (int64_t dim = 0; dim < left.dim(); ++dim) {
    if (std::ranges::count(summed, dim) != 0) continue;
    (is_stretched(left, dim) ? columns : is_stretched(right, dim) ? rows : batch).push_back(dim);
  }
  // This way round, the result's dimensions come out in order.
  if (!rows.empty() && !columns.empty() && columns.back() < rows[0]) {
    std::swap(left, right);
    std::swap(rows, columns);
  }
  SymDims sizes;
  DimList back(left.dim(), 0);
  for (const DimList* group : std::array<const DimList*, 4>{&batch, &rows, &summed, &columns}) {
    for (const int64_t dim : *group) {
      back[dim] = std::ssize(sizes);
      sizes.push_back(group == &summed ? SymInt(1)
                                       : (group == &columns ? right : left).sym_size(dim));
    }
  }
  const Tensor product = ops.bmm(as_matrices(ops, left, {batch, rows, summed}, columns),
                                 as_matrices(ops, right, {batch, summed, columns}, rows));
  return ops.permute(ops.view(product, sizes), back);
}

// Sums over what neither the result, whose dimensions come first, nor any of the others needs.
Tensor combine(const Ops& ops, Tensor left, Tensor right, const Tensors& others,
               int64_t result_rank) {
  DimList in_both;
  DimList in_left;
  DimList in_right;
  for (int64_t dim = result_rank; dim < left.dim(); ++dim) {
    const auto lacks = [dim](const Tensor& tensor) { return is_stretched(tensor, dim); };
    if (!std::ranges::all_of(others, lacks) || (lacks(left) && lacks(right))) continue;
    (lacks(left) ? in_right : lacks(right) ? in_left : in_both).push_back(dim);
  }
  if (!in_left.empty()) left = ops.sum(left, in_left, true);
  if (!in_right.empty()) right = ops.sum(right, in_right, true);
  return contract(ops, left, right, in_both);
}

Tensor take(Tensors& operands, int64_t index) {
  Tensor taken = std::move(operands[index]);
  operands.erase(operands.begin() + index);
  return taken;
}

// A path lists pairs of places among the operands that are left, whose product then goes last.
Tensor combine_all(const Ops& ops, Tensors operands, optional<IntList> path, int64_t result_rank) {
  for (size_t step = 0; operands.size() > 1; step += 2) {
    const int64_t first = path ? std::min((*path)[step], (*path)[step + 1]) : 0;
    const int64_t second = path ? std::max((*path)[step], (*path)[step + 1]) : 1;
    if (first < 0 || first == second || second >= std::ssize(operands)) {
      fail(OY_INVALID_ARGUMENT, "'path' pairs {} with {}, but needs two different places below {}",
           first, second, operands.size());
    }
    const Tensor right = take(operands, second);
    const Tensor left = take(operands, first);
    const Tensor product = combine(ops, left, right, operands, result_rank);
    operands.insert(path ? operands.end() : operands.begin(), product);
  }
  return operands.front();
}

Tensor einsum(const Ops& ops, std::string_view text, const Tensors& tensors,
              optional<IntList> path) {
  const Equation equation = parse_equation(text, tensors);
  const size_t steps = std::max<size_t>(2 * (tensors.size() - 1), 1);
  if (path && path->size() != steps) {
    fail(OY_INVALID_ARGUMENT, "'path' is {}, but {} operands need {} numbers", *path,
         tensors.size(), steps);
  }
  Labels summed;
  for (const Labels& labels : equation.operands) {
    for (const Label label : labels) {
      if (std::ranges::count(equation.result, label) + std::ranges::count(summed, label) == 0) {
        summed.push_back(label);
      }
    }
  }
  std::ranges::sort(summed);
  Labels all = equation.result;
  all.append(summed);

  Tensors operands;
  operands.reserve(tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    operands.push_back(aligned(ops, tensors[index], equation.operands[index], all));
  }
  check_sizes_agree(operands, all);
  const int64_t rank = std::ssize(equation.result);
  Tensor result = combine_all(ops, std::move(operands), path, rank);
  if (summed.empty()) return result;
  if (tensors.size() > 1) return ops.view(result, result.sym_sizes().first(rank));
  DimList dims;
  for (int64_t dim = rank; dim < result.dim(); ++dim) dims.push_back(dim);
  return ops.sum(result, dims);
}

}  // namespace

void define_einsum(const Definer& define) {
  define.implicit("einsum(str equation, Tensor[] tensors, *, int[]? path=None)", einsum);
}

}  // namespace opyard::aten
