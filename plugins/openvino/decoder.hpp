// A graph in the form in which OpenVINO's PyTorch frontend reads one of torch.fx.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <openvino/core/any.hpp>
#include <openvino/core/model.hpp>
#include <string>
#include <vector>

namespace opyard::openvino {

using FxId = size_t;  // from 1

// None, the result of a node, a literal, or a list that has such a result.
struct FxArgument {
  static FxArgument of(FxId node) { return {.node = node}; }

  bool is_none() const { return node == 0 && literal == nullptr && items.empty(); }

  FxId node = 0;
  std::shared_ptr<ov::Node> literal{};
  ov::Any type{};  // of a literal
  std::string text{};
  std::vector<FxArgument> items{};
};

struct FxNode {
  std::string op{};  // "aten.add.Tensor"
  std::string schema = "NONE";
  std::vector<FxArgument> arguments{};
  std::map<std::string, ov::Any> keywords{};
  size_t list_size = 0;  // if it gives several results, which getitem takes apart
  // If set, this makes the result from the arguments, and the frontend does not.
  std::function<ov::Output<ov::Node>(const ov::OutputVector&)> build{};
  FxId id = 0;
};

struct FxInput {
  FxId id;
  ov::element::Type type;
  ov::PartialShape shape;
};

class FxGraph {
 public:
  FxId add_input(ov::element::Type type, ov::PartialShape shape);
  FxId add(FxNode node);
  // Of OpenVINO's own operators.
  FxId add(const std::vector<FxId>& arguments,
           std::function<ov::Output<ov::Node>(const ov::OutputVector&)> build);

  std::shared_ptr<ov::Model> convert(const std::vector<FxId>& outputs) const;

 private:
  std::vector<FxInput> inputs_;
  std::deque<FxNode> nodes_;
  FxId last_id_ = 0;
};

}  // namespace opyard::openvino
