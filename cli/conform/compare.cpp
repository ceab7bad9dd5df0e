#include "cli/conform/compare.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cli/conform/fault.hpp"
#include "cli/conform/numbers.hpp"
#include "cli/conform/tolerance.hpp"
#include "cli/report/values.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"

namespace opyard::cli::conform {
namespace {

using core::kHost;

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  return a.is_contiguous() && b.is_contiguous() &&
         std::memcmp(a.data(), b.data(), a.numel() * element_size(a.dtype())) == 0;
}

// A pattern that overflows float16 on its way gives NaN, where a fused kernel has the right number.
void mend_overflows(const Tensor& wanted, const Tensor& actual, const Tensor& in_float32) {
  if (!in_float32.defined() || in_float32.numel() != wanted.numel()) return;
  const std::span<double> values = wanted.mutable_values<double>();
  const std::span<const double> ours = actual.values<double>();
  const std::span<const double> wide = in_float32.values<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i]) && !std::isnan(ours[i])) values[i] = wide[i];
  }
}

// Those of a `SymInt` or a `SymInt[]`.
SymIntList sizes_in(const oy_value& value) {
  const bool is_one = value.tag == OY_TAG_INT || value.tag == OY_TAG_SYM_INT;
  return detail::as_sym_ints(is_one ? &value.as_int : value.as_ints, is_one ? 1 : value.count);
}

bool holds_sizes(const core::Type& type) {
  const bool is_list = type.kind == core::TypeKind::List;
  return (is_list ? type.elements.front() : type).kind == core::TypeKind::SymInt;
}

// A kernel can also wrap an argument's memory in a storage of its own.
bool shares_memory(const Tensor& a, const Tensor& b) {
  if (a.shares_storage(b)) return true;
  if (a.device() != b.device() || a.data() == nullptr || b.data() == nullptr) return false;
  const auto start = [](const Tensor& t) {
    return reinterpret_cast<uintptr_t>(t.get()->storage->base);
  };
  return start(a) < start(b) + b.get()->storage->bytes &&
         start(b) < start(a) + a.get()->storage->bytes;
}

// A wildcard or a union of sets is taken to allow anything.
bool may_alias(const core::Parameter& a, const core::Parameter& b) {
  if (a.alias.empty() || b.alias.empty()) return false;
  const auto set_of = [](const std::string& alias) {
    return alias.substr(0, alias.find_first_of("! "));
  };
  return set_of(a.alias) == set_of(b.alias) ||
         (a.alias + b.alias).find_first_of("*|") != std::string::npos;
}

void check_alias(const core::Schema& schema, const NamedTensor& result, const NamedTensor& argument,
                 std::optional<bool> reference_shares) {
  const bool shares = shares_memory(result.tensor, argument.tensor);
  const bool declared = may_alias(*result.parameter, *argument.parameter);
  if (shares && !reference_shares.value_or(declared)) {
    throw Fault("aliasing", "{} shares memory with {}, but must be a new tensor.", result.name,
                argument.name);
  }
  const std::optional<size_t> written = written_argument(schema, *result.parameter);
  const bool is_the_argument = written && &schema.arguments[*written] == argument.parameter &&
                               argument.parameter->type.kind == core::TypeKind::Tensor;
  if (!shares && reference_shares.value_or(is_the_argument)) {
    throw Fault("aliasing", "{} is a copy, but must share memory with {}.", result.name,
                argument.name);
  }
}

}  // namespace

void Comparison::of_calls(const StagedCall& tested, const StagedCall& reference) {
  strides_count_ = true;
  has_data_ = reference.target().has_data();
  for (const auto& [size, symbol] : tested.symbols()) symbols_.equate(symbol, size, "shape", "");
  of_results(tested, reference.results);
  const std::vector<core::Parameter>& parameters = tested.target().schema().arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].is_written()) continue;
    compare(fmt::format("'{}'", parameters[i].name), tested.arguments()[i],
            reference.arguments()[i]);
  }
  symbols_.check();
}

void Comparison::of_results(const StagedCall& tested, const std::vector<core::Value>& expected) {
  has_data_ = has_data_ && tested.target().has_data() && !accuracy_.uninitialised;
  for (size_t i = 0; i < expected.size(); ++i) {
    const core::Schema& schema = tested.target().schema();
    const oy_value& actual = tested.results[i].get();
    if (!has_data_ && !accuracy_.uninitialised && holds_sizes(schema.results[i].type)) {
      compare_sizes(name_of_result(schema, i), actual, expected[i].get());
    } else {
      compare(name_of_result(schema, i), actual, expected[i].get());
    }
  }
}

void Comparison::compare_sizes(const std::string& name, const oy_value& actual,
                               const oy_value& wanted) {
  const auto shown = [](const oy_value& value) {
    const bool is_one = value.tag == OY_TAG_INT || value.tag == OY_TAG_SYM_INT;
    return is_one ? to_string(sizes_in(value).front()) : to_string(sizes_in(value));
  };
  equate(sizes_in(actual), sizes_in(wanted), "value",
         fmt::format("{} is {}, but {} is {}.", name, shown(actual), authority_, shown(wanted)));
}

void Comparison::equate(SymIntList actual, SymIntList wanted, const char* kind,
                        const std::string& mismatch) {
  if (actual.size() != wanted.size()) throw Fault(kind, "{}", mismatch);
  for (size_t i = 0; i < actual.size(); ++i) symbols_.equate(actual[i], wanted[i], kind, mismatch);
}

// A stride that is never stepped along may be anything.
void Comparison::compare_strides(const std::string& name, const Tensor& actual,
                                 const Tensor& wanted) {
  const Tensor& plain = actual.is_symbolic() ? wanted : actual;
  const std::string mismatch = fmt::format(
      "{} has strides {}, but {} has {}. The shape is {}.", name, to_string(actual.sym_strides()),
      authority_, to_string(wanted.sym_strides()), to_string(plain.sizes()));
  for (int64_t dim = 0; plain.numel() > 0 && dim < plain.dim(); ++dim) {
    if (plain.size(dim) == 1) continue;
    symbols_.equate(actual.sym_stride(dim), wanted.sym_stride(dim), "stride", mismatch);
  }
}

void Comparison::compare(const std::string& name, const oy_value& actual, const oy_value& wanted) {
  if (actual.tag != wanted.tag) {
    throw Fault("dtype", "{} is {}, but {} is {}.", name, core::describe(actual), authority_,
                core::describe(wanted));
  }
  if (actual.tag == OY_TAG_TENSOR) {
    of_tensors(name, value_as<Tensor>(actual), value_as<Tensor>(wanted));
  } else if (actual.tag == OY_TAG_LIST) {
    if (actual.count != wanted.count) {
      throw Fault("shape", "{} has {}, but {} has {}.", name, core::count_of(actual.count, "item"),
                  authority_, wanted.count);
    }
    for (size_t i = 0; i < actual.count; ++i) {
      compare(fmt::format("item {} of {}", i, name), actual.as_list[i], wanted.as_list[i]);
    }
  } else if (has_data_ && actual.tag != OY_TAG_DEVICE) {
    // A float may well have been computed in float32.
    const Tolerance tolerance{accuracy_.relative.value_or(4e-6), accuracy_.absolute.value_or(4e-6)};
    saw_values_ = true;
    if (actual.tag == OY_TAG_FLOAT ? tolerance.allows(actual.as_float, wanted.as_float)
                                   : value_as_text(actual) == value_as_text(wanted)) {
      return;
    }
    throw Fault("value", "{} is {}, but {} is {}.", name, value_as_text(actual), authority_,
                value_as_text(wanted));
  }
}

void Comparison::of_tensors(const std::string& name, const Tensor& actual, const Tensor& wanted) {
  if (actual.dtype() != wanted.dtype()) {
    throw Fault("dtype", "{} has dtype {}, but {} has {}.", name, to_string(actual.dtype()),
                authority_, to_string(wanted.dtype()));
  }
  equate(actual.sym_sizes(), wanted.sym_sizes(), "shape",
         fmt::format("{} has shape {}, but {} has {}.", name, to_string(actual.sym_sizes()),
                     authority_, to_string(wanted.sym_sizes())));
  const bool are_strided = actual.get()->layout == nullptr && wanted.get()->layout == nullptr;
  if (strides_count_ && are_strided) compare_strides(name, actual, wanted);
  if (has_data_ && wanted.device() != Device::meta() && actual.numel() > 0) {
    compare_elements(name, actual, wanted);
  }
}

void Comparison::compare_elements(const std::string& name, const Tensor& actual,
                                  const Tensor& wanted) {
  saw_values_ = true;
  const bool floating = is_floating(actual.dtype());
  if (!floating && accuracy_.has_open_ties) return;
  Tensor ours = fetched(actual);
  Tensor theirs = fetched(wanted);
  if (have_same_bytes(ours, theirs)) return;
  ours = widened(bundled_, ours);
  theirs = widened(bundled_, theirs);
  Tolerance tolerance = tolerance_for(theirs, wanted.dtype(), accuracy_, sensitivity_ != nullptr);
  std::optional<WrongElements> wrong = find_wrong_elements(ours, theirs, tolerance);
  const bool has_float16_steps = floating && accuracy_.calls > 1 &&
                                 narrower(wanted.dtype(), accuracy_.step_dtype) == DType::Float16;
  if (wrong && sensitivity_ != nullptr && has_float16_steps) {
    mend_overflows(theirs, ours, sensitivity_->in_float32(name));
    wrong = find_wrong_elements(ours, theirs, tolerance);
  }
  if (wrong && sensitivity_ != nullptr && tolerance.input_error > 0) {
    const std::span<const double> sensitivities = sensitivity_->of(name, tolerance.input_error);
    if (std::ssize(sensitivities) == ours.numel()) tolerance.sensitivities = sensitivities;
    wrong = find_wrong_elements(ours, theirs, tolerance);
  }
  if (!wrong) return;
  const auto shown = [&](const Scalar& number) {
    if (!floating) return std::to_string(number.to<int64_t>());
    return fmt::format("{:.{}g}", number.to<double>(), actual.dtype() == DType::Float64 ? 17 : 9);
  };
  throw Fault(
      "value", "{} has {} at {}, but {} has {}. Wrong elements: {} of {}{}.", name,
      shown(wrong->actual), wrong->index, authority_, shown(wrong->wanted), wrong->count,
      actual.numel(),
      floating ? fmt::format(" (rtol {:.2g}, atol {:.2g})", tolerance.relative, tolerance.absolute)
               : "");
}

void check_result_devices(const StagedCall& tested, const StagedCall* reference) {
  Device wanted = tested.target().device;
  for (const oy_value& argument : tested.arguments()) {
    if (argument.tag == OY_TAG_DEVICE) wanted = from_c(argument.as_device);
  }
  const std::vector<NamedTensor> results = tested.result_tensors();
  const auto theirs =
      reference != nullptr ? reference->result_tensors() : std::vector<NamedTensor>();
  for (size_t i = 0; i < results.size(); ++i) {
    const NamedTensor& result = results[i];
    if (i < theirs.size()) wanted = theirs[i].tensor.device();
    if (result.tensor.device() == wanted || result.parameter->is_written()) continue;
    throw Fault("device", "{} is on {}, but must be on {}.", result.name,
                to_string(&kHost, result.tensor.device()), to_string(&kHost, wanted));
  }
}

void check_aliasing(const StagedCall& tested, const StagedCall* reference) {
  const std::vector<NamedTensor> results = tested.result_tensors();
  const std::vector<NamedTensor>& arguments = tested.argument_tensors();
  const auto their_results =
      reference != nullptr ? reference->result_tensors() : std::vector<NamedTensor>();
  for (size_t i = 0; i < results.size(); ++i) {
    for (size_t j = 0; j < arguments.size(); ++j) {
      std::optional<bool> reference_shares;
      // The reference has all its tensors on one device, where `to` need not copy.
      if (i < their_results.size() && results[i].tensor.device() == arguments[j].tensor.device()) {
        reference_shares =
            shares_memory(their_results[i].tensor, reference->argument_tensors()[j].tensor);
      }
      check_alias(tested.target().schema(), results[i], arguments[j], reference_shares);
    }
    for (size_t j = 0; j < i; ++j) {
      if (may_alias(*results[i].parameter, *results[j].parameter)) continue;
      if (!shares_memory(results[i].tensor, results[j].tensor)) continue;
      if (i < their_results.size() &&
          shares_memory(their_results[i].tensor, their_results[j].tensor))
        continue;
      throw Fault("aliasing", "{} shares memory with {}, but each must be a new tensor.",
                  results[i].name, results[j].name);
    }
  }
}

}  // namespace opyard::cli::conform
