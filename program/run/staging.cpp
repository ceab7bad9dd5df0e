#include "program/run/staging.hpp"

#include <algorithm>
#include <array>

#include "core/device/memory.hpp"
#include "core/support/fail.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/footprint.hpp"
#include "program/model/tensors.hpp"
#include "program/run/input_layout.hpp"

namespace opyard::core::graph {
namespace {

constexpr int64_t kWidestElement = 8;

struct ByteRange {
  int64_t begin;
  int64_t end;
};

// A tensor that the caller gave.
struct GivenInput {
  size_t index;
  const InputNeeds* needs;
  Tensor tensor;
  Device device;  // on which the program wants it
  InputLayout layout;
  size_t group;  // the same for inputs that must stay in one memory

  int64_t element_bytes() const { return static_cast<int64_t>(element_size(tensor.dtype())); }
  bool has_offset() const {
    return layout.storage_offset.value_or(tensor.storage_offset()) == tensor.storage_offset();
  }
  bool is_read_between() const { return needs->reach >= InputNeeds::Reach::Gaps; }

  // Memory is told by address, because several storages may wrap the same array. Only a handle that
  // is no address counts from 0.
  bool is_opaque() const { return TensorObject::from(tensor.get()).shared_storage().opaque; }
  int64_t storage_address() const {
    return is_opaque() ? 0 : reinterpret_cast<intptr_t>(tensor.get()->storage->base);
  }
  int64_t address() const { return storage_address() + tensor.storage_offset() * element_bytes(); }

  // Where the storage would start in which it has the offset that the graph counts on.
  int64_t pinned_address() const {
    return address() - layout.storage_offset.value_or(tensor.storage_offset()) * element_bytes();
  }

  // What the graph may touch.
  ByteRange bytes() const {
    if (needs->reach == InputNeeds::Reach::Storage) {
      const auto size = static_cast<int64_t>(tensor.get()->storage->bytes);
      return {pinned_address(), storage_address() + size};
    }
    return {address(), address() + reach_of(tensor.sizes(), tensor.strides()) * element_bytes()};
  }
};

bool is_same_view(const GivenInput& a, const GivenInput& b) {
  return a.address() == b.address() && a.tensor.dtype() == b.tensor.dtype() &&
         std::ranges::equal(a.tensor.sizes(), b.tensor.sizes()) &&
         has_strides(a.tensor, b.tensor.strides());
}

// Ranges that meet may still only interleave, like two columns of a matrix.
bool share_memory(const GivenInput& a, const GivenInput& b) {
  if (a.tensor.device() != b.tensor.device() ||
      (a.is_opaque() && a.tensor.get()->storage->base != b.tensor.get()->storage->base)) {
    return false;
  }
  const ByteRange both{std::max(a.bytes().begin, b.bytes().begin),
                       std::min(a.bytes().end, b.bytes().end)};
  if (both.begin >= both.end) return false;
  if (a.is_read_between() || b.is_read_between() || a.address() == b.address()) return true;
  const int64_t unit = std::min(a.element_bytes(), b.element_bytes());
  const auto any_unit = [&](const GivenInput& input, const auto& test) {
    return any_place(input.tensor.sizes(), input.tensor.strides(), 0, [&](int64_t place) {
      const int64_t first = input.address() + place * input.element_bytes();
      const int64_t end = std::min(first + input.element_bytes(), both.end);
      for (int64_t byte = std::max(first, both.begin); byte < end; byte += unit) {
        if (test((byte - both.begin) / unit)) return true;
      }
      return false;
    });
  };
  std::vector<bool> is_in_a((both.end - both.begin) / unit + 1);
  any_unit(a, [&](int64_t place) {
    is_in_a[place] = true;
    return false;
  });
  return any_unit(b, [&](int64_t place) -> bool { return is_in_a[place]; });
}

class Stager {
 public:
  Stager(const Executable& executable, std::span<const oy_value> arranged)
      : executable_(executable), has_data_(executable.device != Device::meta()) {
    staged_.tensors.resize(arranged.size());
    inputs_.reserve(arranged.size());
    for (size_t i = 0; i < arranged.size(); ++i) {
      if (arranged[i].tag != OY_TAG_TENSOR) continue;
      const InputNeeds& needs = executable.input_needs[i];
      const Tensor tensor = Tensor::share(arranged[i].as_tensor);
      require_data(i, tensor);
      const Program& program = executable.program;
      const bool is_for_host = program.graph.values[program.inputs[i].operand.value].is_on_host;
      inputs_.push_back({i, &needs, tensor, is_for_host ? Device::cpu() : executable.device,
                         layout_for(executable, arranged, i), i});
    }
  }

  StagedInputs run() && {
    if (std::ranges::all_of(inputs_, [&](const GivenInput& each) { return fits(each); })) {
      for (const GivenInput& input : inputs_) pass(input);
      return std::move(staged_);
    }
    if (has_data_) find_groups();
    std::ranges::stable_sort(inputs_, {}, &GivenInput::group);
    for (auto first = inputs_.begin(); first != inputs_.end();) {
      const auto last = std::ranges::upper_bound(inputs_, first->group, {}, &GivenInput::group);
      stage({first, last});
      first = last;
    }
    return std::move(staged_);
  }

 private:
  using Group = std::span<const GivenInput>;

  const std::string& name_of(size_t index) const { return executable_.program.inputs[index].name; }

  void require_data(size_t index, const Tensor& tensor) const {
    const std::string& program = executable_.program.name;
    if (tensor.is_fake() || (has_data_ && tensor.device() == Device::meta())) {
      fail(OY_INVALID_ARGUMENT, "{}: the input \"{}\" is a {} tensor, which has no data.", program,
           name_of(index), tensor.is_fake() ? "fake" : "meta");
    }
    if (has_data_ && executable_.input_needs[index].is_written && tensor.is_read_only()) {
      fail(OY_INVALID_ARGUMENT, "{} writes to its input \"{}\", which is read-only. Pass a copy.",
           program, name_of(index));
    }
  }

  [[noreturn]] void refuse(const GivenInput& input, std::string_view reason,
                           std::string_view advice) const {
    const std::optional<int64_t> offset = input.layout.storage_offset;
    fail(OY_INVALID_ARGUMENT,
         "{} addresses the storage of its input \"{}\", as as_strided does, and needs the strides "
         "{}{}. The input has the strides {} and the offset {}, and a copy will not do, since {}. "
         "{}",
         executable_.program.name, name_of(input.index), to_string(IntList(input.layout.strides)),
         offset ? fmt::format(" and the offset {}", *offset) : "",
         to_string(input.tensor.strides()), input.tensor.storage_offset(), reason, advice);
  }

  bool is_in_place(const GivenInput& input) const {
    return input.tensor.device() == input.device && input.has_offset();
  }
  bool fits(const GivenInput& input) const {
    return input.layout.has_strides && is_in_place(input);
  }

  // A write that comes after the last node is seen by none, but it is by an output.
  void find_groups() {
    for (const GivenInput& writer : inputs_) {
      if (!writer.needs->is_written) continue;
      for (const GivenInput& other : inputs_) {
        if (!writer.needs->is_written_in_place && !other.needs->is_returned) continue;
        if (other.group == writer.group || !share_memory(writer, other)) continue;
        if (other.device != writer.device) refuse_divided(writer, other);
        const size_t absorbed = other.group;
        for (GivenInput& each : inputs_)
          each.group = each.group == absorbed ? writer.group : each.group;
      }
    }
  }

  void stage(Group group) {
    const GivenInput& first = group.front();
    if (!has_data_) {
      staged_.tensors[first.index] = new_like(first, first.device);
    } else if (can_be_one_copy(group)) {
      copy_elements(group);
    } else {
      for (const GivenInput& input : group) require_addressable(input);
      if (!std::ranges::all_of(group, [&](const GivenInput& each) { return is_in_place(each); })) {
        return copy_memory(group);
      }
      for (const GivenInput& input : group) pass(input);
    }
  }

  bool can_be_one_copy(Group group) const {
    const GivenInput& first = group.front();
    const IntList sizes = first.tensor.sizes();
    return !may_overlap_itself(sizes, first.layout.strides) &&
           !std::ranges::all_of(group, [&](const GivenInput& each) { return fits(each); }) &&
           std::ranges::all_of(group, [&](const GivenInput& each) {
             const bool aliases_itself = each.needs->is_written_in_place &&
                                         may_overlap_itself(sizes, first.tensor.strides());
             return !each.is_read_between() && !aliases_itself && is_same_view(first, each) &&
                    each.layout.strides == first.layout.strides &&
                    each.layout.storage_offset.value_or(0) ==
                        first.layout.storage_offset.value_or(0);
           });
  }

  void require_addressable(const GivenInput& input) const {
    if (input.needs->reach == InputNeeds::Reach::None) return;
    constexpr std::string_view kLikeExample =
        "Pass a tensor that is laid out like the export's example.";
    if (input.is_read_between() &&
        (!input.layout.has_strides || input.bytes().begin < input.storage_address())) {
      refuse(input, "it reads memory outside the input's elements", kLikeExample);
    }
    if (input.layout.has_strides) return;
    if (may_overlap_itself(input.tensor.sizes(), input.layout.strides)) {
      refuse(input, "elements overlap at the needed strides", kLikeExample);
    }
    refuse_shared(input);
  }

  [[noreturn]] void refuse_shared(const GivenInput& input) const {
    refuse(input, "the input shares memory that the program writes to",
           "Pass tensors that do not overlap.");
  }

  [[noreturn]] void refuse_divided(const GivenInput& writer, const GivenInput& other) const {
    fail(OY_INVALID_ARGUMENT,
         "{} writes to its input \"{}\" on the device and reads \"{}\" on the CPU, but the two "
         "share memory. Pass tensors that do not overlap.",
         executable_.program.name, name_of(writer.index), name_of(other.index));
  }

  static IntList strides_to_keep(const GivenInput& input) {
    return input.layout.has_strides ? IntList(input.layout.strides) : input.tensor.strides();
  }

  void pass(const GivenInput& input) {
    const bool has_views = input.tensor.get()->layout == nullptr;
    staged_.tensors[input.index] =
        has_views ? with_strides(input.tensor, strides_to_keep(input)) : input.tensor;
  }

  Tensor new_like(const GivenInput& input, Device device) const {
    const IntList sizes = input.tensor.sizes();
    const IntList strides = input.layout.strides;
    const int64_t offset = input.layout.storage_offset.value_or(0);
    if (offset == 0)
      return new_tensor_for(executable_, device, sizes, input.tensor.dtype(), strides);
    oy_tensor_spec spec = Tensor::describe(sizes, DType::UInt8, strides);
    spec.storage_offset = offset;
    const std::array count = {std::max(offset, static_cast<int64_t>(measure(spec).reach))};
    return new_tensor_for(executable_, device, count, input.tensor.dtype(), {})
        .as_strided(sizes, strides, offset);
  }

  Tensor copy_of(const GivenInput& input) const {
    Tensor copy = new_like(input, input.device);
    const bool has_gaps = reach_of(copy.sizes(), copy.strides()) > copy.numel();
    if (!has_gaps || is_on_host(to_c(input.device)) || input.tensor.device() != Device::cpu()) {
      return executable_.copy(copy, input.tensor);
    }
    // copy_ would download the gaps in order to keep them.
    const Tensor on_cpu = executable_.copy(new_like(input, Device::cpu()), input.tensor);
    const std::array length = {reach_of(copy.sizes(), copy.strides())};
    executable_.copy(copy.as_strided(length, {}, copy.storage_offset()),
                     on_cpu.as_strided(length, {}, on_cpu.storage_offset()));
    return copy;
  }

  // Each input gets a handle of its own, since operators such as t_ change theirs.
  void copy_elements(Group group) {
    const Tensor copy = copy_of(group.front());
    for (const GivenInput& input : group) {
      staged_.tensors[input.index] = Tensor::adopt(view_tensor(copy.get(), spec_of(copy.get())));
    }
    const auto is_written = [](const GivenInput& each) { return each.needs->is_written; };
    if (const auto written = std::ranges::find_if(group, is_written); written != group.end()) {
      staged_.write_backs.push_back({written->tensor, copy});
    }
  }

  // Copies the memory that the inputs lie in, and views it as they do.
  void copy_memory(Group group) {
    ByteRange all = group.front().bytes();
    std::optional<int64_t> pinned;
    for (const GivenInput& input : group) {
      all = {std::min(all.begin, input.bytes().begin), std::max(all.end, input.bytes().end)};
      if (input.layout.storage_offset && !pinned) pinned = input.pinned_address();
    }
    const int64_t start = pinned.value_or(all.begin - all.begin % kWidestElement);
    const std::array count = {all.end - start};
    const Tensor memory =
        new_tensor_for(executable_, group.front().device, count, DType::UInt8, {});
    for (const GivenInput& input : group) {
      const auto [begin, end] = input.bytes();
      if (begin < start || (input.address() - start) % input.element_bytes() != 0 ||
          (input.layout.storage_offset && input.pinned_address() != start)) {
        refuse_shared(input);
      }
      const Tensor theirs =
          view_bytes(input.tensor.get(), begin - input.storage_address(), end - begin);
      const Tensor ours =
          executable_.copy(view_bytes(memory.get(), begin - start, end - begin), theirs);
      oy_tensor_spec spec =
          Tensor::describe(input.tensor.sizes(), input.tensor.dtype(), strides_to_keep(input));
      spec.storage_offset = (input.address() - start) / input.element_bytes();
      staged_.tensors[input.index] = Tensor::adopt(view_tensor(memory.get(), spec));
      if (!input.needs->is_written) continue;
      // The gaps of others are left alone, since another input or another thread may own them.
      if (input.is_read_between() ||
          may_overlap_itself(input.tensor.sizes(), input.tensor.strides())) {
        staged_.write_backs.push_back({theirs, ours});
      } else {
        staged_.write_backs.push_back(
            {input.tensor, Tensor::adopt(view_tensor(memory.get(), spec))});
      }
    }
  }

  const Executable& executable_;
  const bool has_data_;
  std::vector<GivenInput> inputs_;
  StagedInputs staged_;
};

}  // namespace

StagedInputs stage_inputs(const Executable& executable, std::span<const oy_value> arranged) {
  return Stager(executable, arranged).run();
}

Tensor new_tensor_for(const Executable& executable, Device device, IntList sizes, DType dtype,
                      IntList strides) {
  oy_tensor_spec spec = Tensor::describe(sizes, dtype, strides);
  spec.device = to_c(device);
  spec.runtime = executable.runtime.get();
  return Tensor::create(&kHost, spec);
}

}  // namespace opyard::core::graph
