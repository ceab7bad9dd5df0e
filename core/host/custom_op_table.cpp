// The oy_custom_op_api table.
#include "core/host/custom_op.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

Library& library_at(oy_library* handle) { return Library::from(required(handle, "the library")); }

template <class Add>
oy_error* submit(oy_registration* id, const Add& add) {
  return guarded([&] {
    const oy_registration made = add();
    if (id != nullptr) *id = made;
  });
}

template <Role kRole>
oy_error* implement_as(oy_library* library, const oy_kernel* kernel, oy_registration* id) {
  return submit(
      id, [&] { return library_at(library).implement(read_struct(kernel, "oy_kernel"), kRole); });
}

template <const OperatorEntry& (*kLookUp)(Library&, std::string_view)>
oy_error* look_up(oy_library* library, const char* name, const oy_operator** out) {
  return produce(out, [&] { return &kLookUp(library_at(library), required(name, "the name")); });
}

}  // namespace

constinit const oy_custom_op_api kCustomOpApi = {
    .struct_size = sizeof(oy_custom_op_api),
    .define =
        [](oy_library* library, const oy_custom_op* op, const oy_operator** out) {
          return guarded([&] {
            const auto& made =
                define_custom_op(library_at(library), read_struct(op, "oy_custom_op"));
            if (out != nullptr) *out = &made;
          });
        },
    .find = look_up<find_custom_op>,
    .wrap = look_up<wrap_operator>,
    .destroy =
        [](oy_library* library, const char* name) {
          return guarded(
              [&] { destroy_custom_op(library_at(library), required(name, "the name")); });
        },
    .impl = implement_as<Role::Device>,
    .impl_factory = implement_as<Role::Factory>,
    .impl_abstract = implement_as<Role::Abstract>,
    .impl_save_for_backward =
        [](oy_library* library, const oy_save_for_backward* save, oy_registration* id) {
          return submit(id, [&] {
            return add_save_for_backward(library_at(library),
                                         read_struct(save, "oy_save_for_backward"));
          });
        },
    .impl_backward =
        [](oy_library* library, const oy_backward* backward, oy_registration* id) {
          return submit(id, [&] {
            return add_backward(library_at(library), read_struct(backward, "oy_backward"));
          });
        },
};

}  // namespace opyard::core
