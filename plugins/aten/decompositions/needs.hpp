// What a decomposition asks of a device:
//
//   define.decomposition("mm", mm_by_bmm, Needs(kNumbers).own({"bmm"}));
//
// The needs are all that the function computes with, also through composites: copy_ for a cast,
// `contiguous` or `cat`, and fill_ for `zeros`. The tests fail on one that is missing or unused.
#pragma once

#include <initializer_list>

#include "aten/definer.hpp"

namespace opyard::aten::decomposed {

using enum common::Kinds;

inline constexpr const char* kAdd = "add.Tensor";
inline constexpr const char* kArange = "arange.start_step";
inline constexpr const char* kCopy = "copy_";
inline constexpr const char* kDiv = "div.Tensor";
inline constexpr const char* kEq = "eq.Tensor";
inline constexpr const char* kFill = "fill_.Scalar";
inline constexpr const char* kLe = "le.Tensor";
inline constexpr const char* kLt = "lt.Tensor";
inline constexpr const char* kMul = "mul.Tensor";
inline constexpr const char* kSum = "sum.dim_IntList";
inline constexpr const char* kWhere = "where.self";

class Needs {
 public:
  using Names = std::initializer_list<const char*>;

  // For calls in the dtypes of these kinds.
  explicit Needs(unsigned kinds);
  explicit Needs(std::vector<DType> dtypes);

  // These operators are called in the dtype of the call,
  Needs& own(Names names);
  // these in float32 unless that is float64, with casts there and back,
  Needs& wide(Names names);
  // and these always in one dtype.
  Needs& in(DType dtype, Names names);
  // For a mask or an index, which has dtypes of its own.
  Needs& argument(size_t place, std::vector<DType> dtypes);

  bool is_for(DType dtype) const;
  bool has_own_dtypes(size_t place) const;
  bool widens() const;
  bool copies() const;

  operator const KernelOptions&() const { return options_; }

 private:
  Needs& add(Names names, uint32_t flags, oy_dtype dtype = {});

  KernelOptions options_;
};

}  // namespace opyard::aten::decomposed
