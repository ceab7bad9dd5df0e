// In-place and out= variants. One kernel serves them all, on every device: it calls the functional
// operator, and sees to it that the results end up in the written arguments.
#pragma once

#include <memory>
#include <opyard/plugin.hpp>
#include <string>

#include "aten/variants/offers.hpp"

namespace opyard::aten {

enum VariantFlags : unsigned {
  // `out` may have another dtype than the result, of the same kind or a higher one. The `self` of
  // an in-place variant always may.
  kCastsToOut = 1,
  kImplicitInPlace = 2,  // it is CompositeImplicitAutograd
  kImplicitOut = 4,
  kSeeded = 8,  // it draws random numbers
  // The functional operator ends in a dtype, layout, device and pin_memory, which `out` stands for.
  kFactory = 16,
};

// A functional operator that returns one tensor, and the names of its variants.
struct VariantNames {
  const char* functional;
  const char* parameters;  // as in its schema, without the parentheses
  const char* in_place = nullptr;
  const char* out = nullptr;
  unsigned flags = 0;
};

class Variants {
 public:
  explicit Variants(const Library& library) : library_(library) {}

  // Defines and implements the variants, but not the functional operator.
  void add(const VariantNames& names, Source source = Source()) const;

  // The same for an out= variant with any schema. Its arguments are those of the functional
  // operator, and then one for each result.
  void add_out(const char* functional, const std::string& schema, unsigned flags = 0,
               Source source = Source()) const;

  const std::shared_ptr<const Offers>& offers() const { return offers_; }

 private:
  void add(const char* functional, const std::string& schema, bool is_in_place, unsigned flags,
           Source source) const;

  Library library_;
  std::shared_ptr<const Offers> offers_ = std::make_shared<const Offers>();
};

// The pointwise operators, with their definitions and composites.
void register_pointwise(const Library& library, const Variants& variants);
// The operators in derived/, with their variants.
void register_derived(const Library& library, const Variants& variants);
// The variants of all other operators.
void register_variants(const Variants& variants);
void register_factory_variants(const Variants& variants);

}  // namespace opyard::aten
