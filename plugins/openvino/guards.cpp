#include "guards.hpp"

#include <numeric>
#include <openvino/op/abs.hpp>
#include <openvino/op/add.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/less.hpp>
#include <openvino/op/less_eq.hpp>
#include <openvino/op/logical_and.hpp>
#include <openvino/op/logical_not.hpp>
#include <openvino/op/maximum.hpp>
#include <openvino/op/minimum.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/reduce_l2.hpp>
#include <openvino/op/reduce_logical_and.hpp>
#include <openvino/op/reduce_logical_or.hpp>
#include <openvino/op/reduce_sum.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/shape_of.hpp>
#include <openvino/op/subtract.hpp>

#include "operators.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

using namespace ov::op;

Port flat(const Port& value) { return make<v1::Reshape>(value, integers({-1}), false); }
Port total(const Port& value) { return make<v1::ReduceSum>(flat(value), integer(0), false); }

Port alarm_unless_all(const Port& truths) {
  const Port all = make<v1::ReduceLogicalAnd>(flat(truths), integer(0), false);
  return make<v1::Select>(all, real(0), real(kExactIntegers));
}

}  // namespace

FxId Guards::safe_indices(FxId indices, FxId tensor, int64_t dim, std::optional<int64_t> size,
                          bool may_be_negative) {
  const std::tuple key(indices, size.value_or(-1), may_be_negative);
  if (size && safe_indices_.contains(key)) return safe_indices_.at(key);
  const FxId count =
      graph_.add(size ? std::vector<FxId>() : std::vector{tensor}, [=](const auto& in) {
        if (size) return integer(*size);
        return make<v8::Gather>(make<v3::ShapeOf>(in[0]), integer(dim), integer(0));
      });
  const FxId wrapped = graph_.add({indices, count}, [=](const ov::OutputVector& in) {
    Port given = converted(in[0], ov::element::i64);
    if (!may_be_negative) return given;
    return make<v1::Select>(make<v1::Less>(given, integer(0)), make<v1::Add>(given, in[1]), given);
  });
  const FxId safe = graph_.add({wrapped, count}, [](const ov::OutputVector& in) {
    const Port last = make<v1::Subtract>(in[1], integer(1));
    return make<v1::Maximum>(make<v1::Minimum>(in[0], last), integer(0));
  });
  watch_integers(graph_.add({wrapped, safe}, [](const ov::OutputVector& in) {
    return make<v1::Multiply>(as_float(make<v1::Subtract>(in[0], in[1])), real(kExactIntegers));
  }));
  return safe_indices_[key] = safe;
}

void Guards::watch_product(FxId a, FxId b) {
  watch_integers(graph_.add({a, b}, [](const ov::OutputVector& in) {
    return make<v1::Multiply>(as_float(in[0]), as_float(in[1]));
  }));
}

void Guards::watch_sum(FxId terms) {
  watch_integers(graph_.add(
      {terms}, [](const ov::OutputVector& in) { return total(make<v0::Abs>(as_float(in[0]))); }));
}

// The norm takes one pass and writes nothing, but would overflow for a wider range.
void Guards::watch_floats(FxId value, int64_t rank, Range allowed) {
  std::vector<int64_t> dimensions(rank);
  std::iota(dimensions.begin(), dimensions.end(), 0);
  watch_integers(graph_.add({value}, [=](const ov::OutputVector& in) {
    const Port floats = as_float(in[0]);
    if (rank > 0 && allowed == Range::within(kModerate)) {
      const Port norm = make<v4::ReduceL2>(floats, integers(dimensions), false);
      return make<v1::Multiply>(norm, real(static_cast<float>(kExactIntegers / kModerate)));
    }
    return alarm_unless_all(
        make<v1::LogicalAnd>(make<v1::LessEqual>(real(static_cast<float>(allowed.low)), floats),
                             make<v1::LessEqual>(floats, real(static_cast<float>(allowed.high)))));
  }));
}

void Guards::watch_rows(FxId mask, int64_t dim) {
  watch_integers(graph_.add({mask}, [dim](const ov::OutputVector& in) {
    const Port is_open = in[0].get_element_type() == ov::element::boolean
                             ? make<v1::LogicalNot>(in[0])
                             : make<v1::Less>(real(-HUGE_VALF), as_float(in[0]));
    return alarm_unless_all(make<v1::ReduceLogicalOr>(is_open, integer(dim), false));
  }));
}

std::optional<FxId> Guards::alarm() {
  if (watched_.empty()) return std::nullopt;
  return graph_.add(watched_, [](const ov::OutputVector& in) {
    // Integers are joined before they are converted, which saves a node for each.
    ov::OutputVector reals;
    ov::OutputVector wholes;
    for (const Port& each : in) {
      const bool is_real = each.get_element_type().is_real();
      (is_real ? reals : wholes)
          .push_back(flat(is_real ? as_float(each) : converted(each, ov::element::i64)));
    }
    if (!wholes.empty()) reals.push_back(as_float(make<v0::Concat>(wholes, 0)));
    const Port sizes = make<v0::Abs>(make<v0::Concat>(reals, 0));
    const Port are_small = make<v1::Less>(sizes, real(kExactIntegers));  // and no NaN
    return make<v1::LogicalNot>(make<v1::ReduceLogicalAnd>(are_small, integer(0), false));
  });
}

}  // namespace opyard::openvino
