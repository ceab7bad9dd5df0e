// Lists, strings, optional values and generators.
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/enums.hpp"
#include "torch_stable/calls/stack.hpp"

namespace opyard::torch_stable {
namespace {

Slot& item_of(ListHandle list, size_t index) {
  if (index < list->size()) return (*list)[index];
  common::fail(OY_OUT_OF_RANGE, "a list of {} items has no item {}.", list->size(), index);
}

// A list does not own what its items point to.
void add_lists(Functions& functions) {
  functions.add("torch_new_list_reserve_size", [](size_t capacity, ListHandle* out) {
    auto list = std::make_unique<std::vector<Slot>>();
    list->reserve(capacity);
    *out = list.release();
  });
  functions.add("torch_delete_list", [](ListHandle list) { delete list; });
  functions.add("torch_list_size", [](ListHandle list, size_t* out) { *out = list->size(); });
  functions.add("torch_list_push_back", [](ListHandle list, Slot item) { list->push_back(item); });
  functions.add("torch_list_get_item",
                [](ListHandle list, size_t index, Slot* out) { *out = item_of(list, index); });
  functions.add("torch_list_set_item",
                [](ListHandle list, size_t index, Slot item) { item_of(list, index) = item; });
}

void add_strings(Functions& functions) {
  functions.add("torch_new_string_handle", [](const char* text, size_t length, StringHandle* out) {
    *out = new std::string(text, text + length);
  });
  functions.add("torch_delete_string", [](StringHandle text) { delete text; });
  functions.add("torch_string_length", [](StringHandle text, size_t* out) { *out = text->size(); });
  functions.add("torch_string_c_str",
                [](StringHandle text, const char** out) { *out = text->c_str(); });
}

void add_generators(Functions& functions) {
  functions.add("torch_new_generator_handle", [](GeneratorHandle generator, GeneratorHandle* out) {
    *out = new Generator(*generator);
  });
  functions.add("torch_delete_generator", [](GeneratorHandle generator) { delete generator; });
  // opyard's generators serve every device, and their state is on the CPU.
  functions.add("torch_generator_get_device",
                [](GeneratorHandle /*generator*/, int32_t* type, int32_t* index) {
                  const TorchDevice device = to_torch(Device::cpu());
                  *type = device.type;
                  *index = device.index;
                });
}

}  // namespace

void add_containers(Functions& functions) {
  add_lists(functions);
  add_strings(functions);
  add_generators(functions);
  functions.add("torch_new_stable_ivalue", [](Slot** out) { *out = new Slot(); });
  functions.add("torch_delete_stable_ivalue", [](const Slot* slot) {
    if (slot == nullptr) common::fail(OY_INVALID_ARGUMENT, "a null value cannot be deleted.");
    delete slot;
  });
}

}  // namespace opyard::torch_stable
