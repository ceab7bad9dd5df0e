// @NAME@: a graph compiler as a backend. compile() turns a part into instructions, and run() is the
// machine that follows them: put your own in their place. <opyard/delegate.h> has the rules.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <opyard/delegate.hpp>

namespace {

using opyard::DType;
using opyard::Tensor;

constexpr int64_t kMaxRank = 8;
enum class Opcode { Copy, Add, Mul, Relu, Matmul };

// aten::as_strided stands for every view that is refused.
const std::map<std::string_view, Opcode>& opcodes() {
  static const std::map<std::string_view, Opcode> all = {{"aten::as_strided", Opcode::Copy},
                                                         {"aten::add.Tensor", Opcode::Add},
                                                         {"aten::mul.Tensor", Opcode::Mul},
                                                         {"aten::relu", Opcode::Relu},
                                                         {"aten::mm", Opcode::Matmul}};
  return all;
}

// Which variable an instruction reads, and how it steps through it.
struct Operand {
  uint32_t variable = 0;
  int64_t offset = 0;
  std::array<int64_t, kMaxRank> strides{};
};

// It has no pointers, so a list of them is a blob as it is.
struct Instruction {
  Opcode code{};
  uint32_t result = 0;
  int64_t rank = 0;
  std::array<int64_t, kMaxRank> sizes{};  // of the result
  int64_t depth = 0;                      // of a matrix product
  Operand a{};
  Operand b{};
};

void multiply(const Instruction& step, const float* a, const float* b, std::span<float> result) {
  const int64_t columns = step.sizes[1];
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const float* row = a + (i / columns * step.depth);
    double sum = 0;
    for (int64_t k = 0; k < step.depth; ++k)
      sum += double{row[k]} * b[(k * columns) + (i % columns)];
    result[i] = static_cast<float>(sum);
  }
}

void map_elements(const Instruction& step, const float* a, const float* b,
                  std::span<float> result) {
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    int64_t in_a = step.a.offset;
    int64_t in_b = step.b.offset;
    for (int64_t dim = step.rank - 1, rest = i; dim >= 0; rest /= step.sizes.at(dim--)) {
      in_a += rest % step.sizes.at(dim) * step.a.strides.at(dim);
      in_b += rest % step.sizes.at(dim) * step.b.strides.at(dim);
    }
    const float x = a[in_a];
    if (step.code == Opcode::Add || step.code == Opcode::Mul) {
      result[i] = step.code == Opcode::Add ? x + b[in_b] : x * b[in_b];
    } else {
      result[i] = step.code == Opcode::Relu && x < 0 ? 0 : x;  // NaN stays NaN
    }
  }
}

class Program : public opyard::CompiledPart {
 public:
  // It keeps the constants, which load() gets too, so they need not be in the blob.
  Program(const opyard::Graph& part, std::vector<Instruction> code)
      : host_(part.runtime().host()), code_(std::move(code)), constants_(part.variables().size()) {
    for (const oy_variable* variable : part.variables()) {
      if (!opyard::is_constant(*variable)) continue;
      const auto constant = opyard::value_as<Tensor>(variable->value);
      constants_[variable->index] = part.runtime().op("aten::to.dtype")(constant, DType::Float32);
    }
    for (const oy_variable* input : part.inputs()) inputs_.push_back(input->index);
    for (const oy_variable* output : part.outputs()) outputs_.push_back(output->index);
  }

  // Several threads may run one part at once, so each run has its own tensors.
  opyard::OrDecline<std::vector<Tensor>> run(const opyard::Call& call) const override {
    std::vector<Tensor> tensors = constants_;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      tensors[inputs_[i]] = opyard::value_as<Tensor>(call.arguments()[i]);
    }
    for (const Instruction& step : code_) {
      const opyard::IntList sizes(step.sizes.data(), step.rank);
      tensors[step.result] = opyard::empty(host_, sizes, DType::Float32);
      (step.code == Opcode::Matmul ? multiply : map_elements)(
          step, tensors[step.a.variable].values<float>().data(),
          tensors[step.b.variable].values<float>().data(),
          tensors[step.result].mutable_values<float>());
    }
    std::vector<Tensor> results;
    results.reserve(outputs_.size());
    for (const uint32_t output : outputs_) results.push_back(tensors[output]);
    return results;
  }

  // The host names, checks and stores the blob.
  Tensor save() const override {
    const std::span bytes = std::as_bytes(std::span(code_));
    Tensor blob = opyard::empty(host_, {std::ssize(bytes)}, DType::UInt8);
    std::memcpy(blob.data(), bytes.data(), bytes.size());
    return blob;
  }

 private:
  const oy_host* host_;
  std::vector<Instruction> code_;
  std::vector<Tensor> constants_;  // by variable
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> outputs_;
};

// Broadcasts it to `rank` dimensions. Every tensor of a graph is contiguous.
Operand operand_for(const opyard::Graph& part, const oy_value& value, int64_t rank) {
  const auto tensor = opyard::value_as<Tensor>(value);
  Operand operand{part.variable_of(value)->index};
  for (int64_t back = 1; back <= std::min(rank, tensor.dim()); ++back) {
    operand.strides.at(rank - back) = tensor.size(-back) == 1 ? 0 : tensor.stride(-back);
  }
  return operand;
}

Instruction emit(const opyard::Graph& part, const opyard::Node& node) {
  const std::span arguments = node.arguments();
  const auto result = opyard::value_as<Tensor>(node.results()[0]);
  Instruction step{opcodes().at(node.op()), part.variable_of(node.results()[0])->index,
                   result.dim()};
  std::ranges::copy(result.sizes(), step.sizes.begin());
  step.a = operand_for(part, arguments[0], step.rank);
  if (step.code == Opcode::Copy) {
    std::ranges::copy(opyard::value_as<opyard::IntList>(arguments[2]), step.a.strides.begin());
    step.a.offset = arguments[3].as_int;
  }
  const bool is_unary = step.code == Opcode::Copy || step.code == Opcode::Relu;
  step.b = is_unary ? step.a : operand_for(part, arguments[1], step.rank);
  if (step.code == Opcode::Matmul) step.depth = arguments[0].as_tensor->sizes[1];
  return step;
}

bool fits(const oy_value& value) {
  if (value.tag != OY_TAG_TENSOR) return true;
  const auto tensor = opyard::value_as<Tensor>(value);
  return tensor.dim() <= kMaxRank &&
         (tensor.dtype() == DType::Float32 || tensor.is_wrapped_number());
}

class Compiler : public opyard::Delegate {
 public:
  // It starts no hardware, so that any machine can audit a model. Users read its reasons.
  std::string select(const opyard::Graph& /*graph*/, const opyard::Node& node) const override {
    if (!opcodes().contains(node.op())) return "it has no instruction";
    if (!std::ranges::all_of(node.arguments(), fits) || !fits(node.results()[0])) {
      return "only float32 in up to " + std::to_string(kMaxRank) + " dimensions";
    }
    const oy_value* alpha = node.find("alpha");
    return alpha == nullptr || opyard::Scalar(*alpha).to<double>() == 1 ? "" : "alpha is not 1";
  }

  // Sizes are plain numbers: the host has the part compiled again for others.
  std::unique_ptr<opyard::CompiledPart> compile(const opyard::Graph& part) const override {
    std::vector<Instruction> code;
    for (const opyard::Node node : part.nodes()) code.push_back(emit(part, node));
    return std::make_unique<Program>(part, std::move(code));
  }

  std::unique_ptr<opyard::CompiledPart> load(const opyard::Graph& part,
                                             const Tensor& blob) const override {
    std::vector<Instruction> code(blob.numel() / sizeof(Instruction));
    std::memcpy(code.data(), blob.data(), code.size() * sizeof(Instruction));
    return std::make_unique<Program>(part, std::move(code));
  }
};

}  // namespace

OPYARD_PLUGIN(library, "@NAME@", "0.1") {
  opyard::add_delegate(library, std::make_unique<Compiler>(), {.saves = true});
}
