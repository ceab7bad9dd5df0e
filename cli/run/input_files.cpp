#include "cli/run/input_files.hpp"

#include "cli/call/literals.hpp"
#include "cli/report/usage_error.hpp"
#include "core/device/memory.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/formats/npy.hpp"
#include "program/formats/safetensors.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using core::TypeKind;
using core::Value;
using core::graph::Input;
using core::graph::Operand;
using core::graph::Program;

// A file can hold a number only as a tensor.
Value as_input(const Tensor& tensor, oy_tag wanted) {
  if (wanted != OY_TAG_TENSOR && tensor.dim() == 0) {
    const DType dtype = tensor.dtype();
    if (dtype == DType::Int64) return Value::adopt(oy_value_int(tensor.values<int64_t>()[0]));
    if (dtype == DType::Float64) return Value::adopt(oy_value_float(tensor.values<double>()[0]));
    if (dtype == DType::Bool) return Value::adopt(oy_value_bool(tensor.values<bool>()[0] ? 1 : 0));
  }
  return Value::copy_of(oy_value_tensor(tensor.get()));
}

Value read_word(const Input& input, oy_tag wanted, const std::string& text) {
  if (wanted == OY_TAG_TENSOR) return as_input(loader::read_npy(&core::kHost, text), wanted);
  if (wanted == OY_TAG_NONE) {
    return Value::copy_of(text == "None"
                              ? oy_value_none()
                              : oy_value_string(text.data(), static_cast<uint32_t>(text.size())));
  }
  const core::Type type{.kind = wanted == OY_TAG_INT     ? TypeKind::Int
                                : wanted == OY_TAG_FLOAT ? TypeKind::Float
                                : wanted == OY_TAG_BOOL  ? TypeKind::Bool
                                                         : TypeKind::String};
  Value value = LiteralReader().read(text, type);
  if (value.get().tag != OY_TAG_UNSET) return value;
  throw UsageError(
      fmt::format("the input \"{}\" takes {}, not \"{}\".", input.name, how_to_write(type), text));
}

size_t position_of(const Program& program, const std::string& name) {
  try {
    return find_input(program, name);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void fill_gaps(const Program& program, Device device, std::vector<Value>& values) {
  std::vector<Value> examples(values.size());
  if (device == Device::meta()) examples = example_inputs(program);
  std::string missing;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].get().tag == OY_TAG_UNSET) values[i] = std::move(examples[i]);
    const Input& input = program.inputs[i];
    if (values[i].get().tag == OY_TAG_UNSET && input.operand.kind == Operand::Kind::Computed) {
      missing += "\n    " + describe_input(program, input);
    }
  }
  if (missing.empty()) return;
  throw UsageError(fmt::format(
      "{} needs these inputs:{}\n  Give them in --inputs FILE.safetensors, or as NAME=FILE.npy.",
      program.name, missing));
}

}  // namespace

std::vector<Value> gather_inputs(const Program& program, const std::vector<std::string>& files,
                                 std::vector<std::string> words, Device device) {
  std::vector<Value> values(program.inputs.size());
  const auto give = [&](const std::string& name, const auto& read) {
    const size_t index = position_of(program, name);
    const Input& input = program.inputs[index];
    if (values[index].get().tag != OY_TAG_UNSET) {
      throw UsageError(fmt::format("the input \"{}\" is given twice.", input.name));
    }
    values[index] = read(input, tag_of(program.graph.values, input.operand));
  };
  for (const std::string& file : files) {
    std::error_code ignored;
    if (file.find('=') != std::string::npos && !std::filesystem::exists(file, ignored)) {
      words.push_back(file);
      continue;
    }
    for (const auto& each :
         loader::read_safetensors(&core::kHost, file == "-" ? "/dev/stdin" : file)) {
      give(each.name, [&](const Input&, oy_tag wanted) { return as_input(each.tensor, wanted); });
    }
  }
  for (const std::string& word : words) {
    const size_t sign = word.find('=');
    if (sign == std::string::npos) {
      throw UsageError(fmt::format(
          "\"{}\" names no input. Write NAME=FILE.npy, or --inputs FILE.safetensors.", word));
    }
    give(word.substr(0, sign), [&](const Input& input, oy_tag wanted) {
      return read_word(input, wanted, word.substr(sign + 1));
    });
  }
  fill_gaps(program, device, values);
  // A run would make these itself, and they would count as activations.
  for (Value& value : values) {
    if (device != Device::meta() || value.get().tag != OY_TAG_TENSOR) continue;
    oy_tensor_spec spec = core::spec_of(value.get().as_tensor);
    spec.device = to_c(device);
    value = Value::adopt(oy_value_tensor(core::new_tensor(spec)));
  }
  return values;
}

}  // namespace opyard::cli
