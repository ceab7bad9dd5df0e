// Short forms for building with OpenVINO's own operators.
#pragma once

#include <memory>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/convert_like.hpp>
#include <vector>

namespace opyard::openvino {

using Port = ov::Output<ov::Node>;

template <class Op, class... Arguments>
Port make(const Arguments&... arguments) {
  return std::make_shared<Op>(arguments...);
}

inline Port integer(int64_t number) {
  return ov::op::v0::Constant::create(ov::element::i64, {}, {number});
}

inline Port integers(const std::vector<int64_t>& numbers) {
  return ov::op::v0::Constant::create(ov::element::i64, {numbers.size()}, numbers);
}

inline Port real(float number) {
  return ov::op::v0::Constant::create(ov::element::f32, {}, {number});
}

inline Port converted(const Port& value, ov::element::Type type) {
  return value.get_element_type() == type ? value : make<ov::op::v0::Convert>(value, type);
}

inline Port as_float(const Port& value) { return converted(value, ov::element::f32); }

inline Port like(const Port& value, const Port& other) {
  return make<ov::op::v1::ConvertLike>(value, other);
}

}  // namespace opyard::openvino
