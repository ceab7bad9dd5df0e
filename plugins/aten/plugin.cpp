#include <memory>

#include "aten/aten.hpp"
#include "aten/gradients/gradients.hpp"
#include "aten/variants/variants.hpp"

OPYARD_PLUGIN(root, "aten", OPYARD_VERSION) {
  using namespace opyard;
  const Library library = root.open(LibraryKind::Def, "aten");
  const auto operators = std::make_shared<const aten::Operators>(aten::Operators{root.runtime()});
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  const aten::Registrars registrars{library,
                                    {library, operators, key::CompositeExplicitAutograd, symbolic},
                                    {library, operators, key::CompositeImplicitAutograd, symbolic}};
  aten::define_operators(library);
  aten::register_along_dimensions(library, root.runtime());
  aten::define_images(library);
  aten::register_arithmetic(registrars);
  aten::register_copies(registrars);
  aten::register_devices(registrars);
  aten::register_factories(registrars);
  aten::register_images(library);
  aten::register_matrix(registrars);
  aten::register_movement(library);
  aten::register_pieces(registrars);
  aten::register_reshapes(registrars);
  aten::register_views(registrars);
  const aten::Variants variants(library);
  aten::register_pointwise(library, variants);
  aten::register_variants(variants);
  aten::register_derived(library, variants);
  aten::gradients::register_gradients(library);
}
