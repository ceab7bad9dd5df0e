#include "decoder.hpp"

#include <openvino/frontend/pytorch/decoder.hpp>
#include <openvino/frontend/pytorch/frontend.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/shape_of.hpp>
#include <set>
#include <utility>

#include "operators.hpp"

namespace opyard::openvino {
namespace {

using ov::frontend::pytorch::TorchDecoder;

// The operator of a node that builds its own result, and the attribute that leads to that node.
constexpr const char* kOwnOperator = "opyard.own.default";
constexpr const char* kOwnNode = "opyard_node";

ov::OutputVector build_own_node(const ov::frontend::NodeContext& context) {
  const FxNode& node = *context.get_attribute_as_any(kOwnNode).as<const FxNode*>();
  ov::OutputVector arguments(node.arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = context.get_input(static_cast<int>(i));
  return {node.build(arguments)};
}

// The frontend has one interface for a graph, a node and a literal. This has what they share.
class Decoder : public TorchDecoder {
 public:
  Decoder(std::string op, std::vector<FxArgument> arguments, std::vector<size_t> outputs)
      : op_(std::move(op)), arguments_(std::move(arguments)), outputs_(std::move(outputs)) {
    for (const FxArgument& argument : arguments_) {
      inputs_.push_back(argument.node);
      input_names_.push_back("v" + std::to_string(argument.node));
    }
    for (const size_t output : outputs_) output_names_.push_back("v" + std::to_string(output));
  }

  const std::string& get_op_type() const override { return op_; }
  const std::string& get_schema() const override { return kNoSchema; }
  const std::string& decoder_type_name() const override { return kDialect; }
  ov::frontend::pytorch::DecoderRTInfo get_rt_info() const override { return {}; }
  std::shared_ptr<ov::Node> mark_node(std::shared_ptr<ov::Node> node) const override {
    return node;
  }

  const std::vector<size_t>& inputs() const override { return inputs_; }
  const std::string& get_input_debug_name(size_t at) const override { return input_names_.at(at); }
  const std::string& get_input_signature_name(size_t at) const override {
    return input_names_.at(at);
  }
  ov::PartialShape get_input_shape(size_t /*at*/) const override {
    return ov::PartialShape::dynamic();
  }
  const std::vector<size_t>& get_input_strides(size_t /*at*/) const override { return no_strides_; }
  ov::Any get_input_type(size_t at) const override {
    return at < arguments_.size() ? type_of(arguments_[at]) : ov::element::dynamic;
  }
  bool input_is_none(size_t at) const override {
    return at >= arguments_.size() || arguments_[at].is_none();
  }
  bool is_input_inlined(size_t at) const override { return arguments_.at(at).node == 0; }
  std::shared_ptr<TorchDecoder> get_inlined_input_decoder(size_t at) const override;
  ov::Any const_input(size_t /*at*/) const override { return {}; }
  ov::Any get_attribute(const std::string& /*name*/) const override { return {}; }
  size_t get_named_input(const std::string& name) const override {
    OPENVINO_THROW("the keyword argument ", name, " is no tensor");
  }

  const std::vector<size_t>& outputs() const override { return outputs_; }
  size_t num_of_outputs() const override { return outputs_.size(); }
  size_t output(size_t at) const override { return outputs_.at(at); }
  size_t output_list_size() const override { return 0; }
  const std::string& get_output_debug_name(size_t at) const override {
    return output_names_.at(at);
  }
  ov::PartialShape get_output_shape(size_t /*at*/) const override {
    return ov::PartialShape::dynamic();
  }
  ov::Any get_output_type(size_t /*at*/) const override { return ov::element::dynamic; }
  bool may_produce_alias(size_t /*input*/, size_t /*output*/) const override { return false; }

  ov::OutputVector try_decode_get_attr() const override { return {}; }
  ov::OutputVector as_constant() const override { return {}; }
  const std::string& as_string() const override { return op_; }
  bool has_converter() const override { return false; }
  ov::OutputVector convert(const ov::frontend::NodeContext* /*context*/) const override {
    return {};
  }

  size_t get_subgraph_size() const override { return 0; }
  std::shared_ptr<TorchDecoder> get_subgraph_decoder(size_t /*at*/) const override { return {}; }
  void visit_subgraph(std::function<void(std::shared_ptr<TorchDecoder>)> /*visit*/) const override {
  }

 protected:
  static ov::Any type_of(const FxArgument& argument) {
    if (!argument.items.empty()) return ov::frontend::type::List(type_of(argument.items[0]));
    return argument.literal != nullptr ? argument.type : ov::element::dynamic;
  }

 private:
  static inline const std::string kNoSchema = "NONE";
  static inline const std::string kDialect = "fx";

  std::string op_;
  std::vector<FxArgument> arguments_;
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;
  std::vector<std::string> input_names_;
  std::vector<std::string> output_names_;
  std::vector<size_t> no_strides_;
};

class InlineDecoder : public Decoder {
 public:
  explicit InlineDecoder(FxArgument argument)
      : Decoder(argument.items.empty() ? "inlined.constant.default" : "inlined.list.default",
                argument.items, {0}),
        argument_(std::move(argument)) {}

  ov::Any get_output_type(size_t /*at*/) const override { return type_of(argument_); }
  const std::string& as_string() const override { return argument_.text; }
  ov::OutputVector as_constant() const override {
    if (argument_.literal == nullptr) return {};
    return {argument_.literal->clone_with_new_inputs({})};
  }

 private:
  FxArgument argument_;
};

std::shared_ptr<TorchDecoder> Decoder::get_inlined_input_decoder(size_t at) const {
  return std::make_shared<InlineDecoder>(arguments_.at(at));
}

class NodeDecoder : public Decoder {
 public:
  explicit NodeDecoder(const FxNode& node)
      : Decoder(node.op, node.arguments, {node.id}), node_(node) {}

  const std::string& get_schema() const override { return node_.schema; }
  size_t output_list_size() const override { return node_.list_size; }
  ov::Any get_attribute(const std::string& name) const override {
    if (name == kOwnNode) return &node_;
    const auto found = node_.keywords.find(name);
    return found != node_.keywords.end() ? found->second : ov::Any();
  }

 private:
  const FxNode& node_;
};

class GraphDecoder : public Decoder {
 public:
  GraphDecoder(const std::vector<FxInput>& inputs, const std::deque<FxNode>& nodes,
               const std::vector<FxId>& outputs)
      : Decoder("GraphModule", arguments_for(inputs), outputs),
        graph_inputs_(inputs),
        nodes_(nodes) {}

  ov::PartialShape get_input_shape(size_t at) const override { return graph_inputs_.at(at).shape; }
  ov::Any get_input_type(size_t at) const override { return graph_inputs_.at(at).type; }
  void visit_subgraph(std::function<void(std::shared_ptr<TorchDecoder>)> visit) const override {
    for (const FxNode& node : nodes_) visit(std::make_shared<NodeDecoder>(node));
  }

 private:
  static std::vector<FxArgument> arguments_for(const std::vector<FxInput>& inputs) {
    std::vector<FxArgument> arguments;
    arguments.reserve(inputs.size());
    for (const FxInput& input : inputs) arguments.push_back(FxArgument::of(input.id));
    return arguments;
  }

  const std::vector<FxInput>& graph_inputs_;
  const std::deque<FxNode>& nodes_;
};

// The frontend drops those that nothing reads.
ov::ParameterVector parameters_for(const std::vector<FxInput>& inputs, const ov::Model& model) {
  ov::ParameterVector all;
  auto next = model.get_parameters().begin();
  for (const FxInput& input : inputs) {
    const bool is_kept = next != model.get_parameters().end() &&
                         (*next)->output(0).get_names().contains("v" + std::to_string(input.id));
    all.push_back(is_kept ? *next++
                          : std::make_shared<ov::op::v0::Parameter>(input.type, input.shape));
  }
  OPENVINO_ASSERT(next == model.get_parameters().end(), "the frontend has renamed an input");
  return all;
}

// A request has one tensor for an input and a result that are the same value, or for two results.
ov::ResultVector separate_results(const ov::Model& model) {
  std::set<Port> taken;
  for (const auto& parameter : model.get_parameters()) taken.insert(parameter);
  ov::ResultVector all;
  for (const auto& result : model.get_results()) {
    const Port source = result->input_value(0);
    all.push_back(taken.insert(source).second
                      ? result
                      : std::make_shared<ov::op::v0::Result>(make<ov::op::v1::Reshape>(
                            source, make<ov::op::v3::ShapeOf>(source), false)));
  }
  return all;
}

}  // namespace

FxId FxGraph::add_input(ov::element::Type type, ov::PartialShape shape) {
  inputs_.push_back({++last_id_, type, std::move(shape)});
  return last_id_;
}

FxId FxGraph::add(FxNode node) { return nodes_.emplace_back(std::move(node)).id = ++last_id_; }

FxId FxGraph::add(const std::vector<FxId>& arguments,
                  std::function<ov::Output<ov::Node>(const ov::OutputVector&)> build) {
  FxNode node{.op = kOwnOperator, .build = std::move(build)};
  for (const FxId argument : arguments) node.arguments.push_back(FxArgument::of(argument));
  return add(std::move(node));
}

std::shared_ptr<ov::Model> FxGraph::convert(const std::vector<FxId>& outputs) const {
  const std::shared_ptr<ov::frontend::IDecoder> decoder =
      std::make_shared<GraphDecoder>(inputs_, nodes_, outputs);
  ov::frontend::pytorch::FrontEnd pytorch;
  pytorch.add_extension(
      std::make_shared<ov::frontend::ConversionExtension>(kOwnOperator, build_own_node));
  const ov::frontend::FrontEnd& frontend = pytorch;
  const std::shared_ptr<ov::Model> model = frontend.convert(frontend.load(decoder));
  return std::make_shared<ov::Model>(separate_results(*model), parameters_for(inputs_, *model));
}

}  // namespace opyard::openvino
