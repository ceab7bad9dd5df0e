// Custom operators with abstract impls and backwards, which are right unless the option `fault`
// names a mistake to make. The option `precision` can be "float32" or "inner_float32", and `device`
// a type in host memory that vendor::blend has an impl for too.
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <opyard/custom_op.hpp>
#include <thread>

namespace opyard {
namespace {

using Pair = std::tuple<Tensor, Tensor>;
using Tensors = std::vector<Tensor>;

int64_t offset_of(const Tensor& x, int64_t index) {
  if (x.is_contiguous()) return index;
  int64_t offset = 0;
  for (int64_t dim = x.dim() - 1; dim >= 0; --dim) {
    offset += index % x.size(dim) * x.stride(dim);
    index /= x.size(dim);
  }
  return offset;
}

double stored_at(const Tensor& x, int64_t offset) {
  return x.dtype() == DType::Float32 ? static_cast<float*>(x.data())[offset]
                                     : static_cast<double*>(x.data())[offset];
}

double at(const Tensor& x, int64_t index) { return stored_at(x, offset_of(x, index)); }

void put(const Tensor& x, int64_t index, double value) {
  const int64_t offset = offset_of(x, index);
  if (x.dtype() == DType::Float32)
    static_cast<float*>(x.data())[offset] = static_cast<float>(value);
  if (x.dtype() == DType::Float64) static_cast<double*>(x.data())[offset] = value;
}

void require_alike(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype() && std::ranges::equal(a.sym_sizes(), b.sym_sizes())) return;
  throw Error(OY_INVALID_ARGUMENT, "all tensors must be alike");
}

struct Vendor {
  std::string fault;
  std::string precision;
  std::string device;

  // The large samples would only slow the tests down.
  static void require_small(const Tensor& x) {
    if (x.numel() > 100'000) throw Error(OY_NOT_IMPLEMENTED, "too large");
  }

  KernelOptions floats() const {
    if (precision == "float32") return {.dtypes = {DType::Float32}};
    return {.dtypes = {DType::Float32, DType::Float64}};
  }

  Tensor like(const Tensor& x, const std::function<double(int64_t)>& element) const {
    require_small(x);
    Tensor result = empty_like(x);
    const bool rounds = precision == "inner_float32";
    for (int64_t i = 0; i < x.numel(); ++i) {
      put(result, i, rounds ? static_cast<float>(element(i)) : element(i));
    }
    return result;
  }

  Pair blend(const Tensor& x, const Tensor& w, const std::optional<Tensor>& bias) const {
    require_alike(x, w);
    if (bias) require_alike(x, *bias);
    return {like(x, [&](int64_t i) { return (at(x, i) * at(w, i)) + (bias ? at(*bias, i) : 0); }),
            like(x, [&](int64_t i) { return std::tanh(at(x, i)); })};
  }

  Pair blend_shapes(const Tensor& x, const Tensor& w) const {
    if (fault != "lenient") require_alike(x, w);
    if (fault == "refuses" && x.dim() == 0) throw Error(OY_INVALID_ARGUMENT, "no dimension");
    if (fault == "symbol_crash" && x.is_symbolic()) std::abort();
    if (fault == "plain_sizes") return {x.new_empty(x.sizes(), x.dtype()), empty_like(x)};
    if (fault == "size") return {empty_like(x), x.new_empty({x.sym_numel()}, x.dtype())};
    if (fault == "dtype") return {x.new_empty(x.sym_sizes(), DType::Float32), empty_like(x)};
    if (fault == "symbol_size" && x.is_symbolic() && x.dim() == 2) {
      return {x.new_empty({x.sym_size(1), x.sym_size(0)}, x.dtype()), empty_like(x)};
    }
    if (fault == "device" && x.is_fake()) {
      const FakeMode mode(x.get()->fake_mode);
      return {mode.empty(x.sym_sizes(), x.dtype(), Device::cpu()), empty_like(x)};
    }
    return {empty_like(x), empty_like(x)};
  }

  Gradients blend_backward(const BackwardContext& context, const Tensor& x, const Tensor& w,
                           bool has_bias, const Tensor& first, const Tensor& second) const {
    if (fault == "crash") std::abort();
    while (fault == "hang") std::this_thread::sleep_for(std::chrono::seconds(1));
    const Tensor for_x = like(x, [&](int64_t i) {
      const double slope = fault == "second" ? 1 : 1 - std::pow(std::tanh(at(x, i)), 2);
      const double weight = fault == "strides" ? stored_at(w, i) : at(w, i);
      return (at(first, i) * weight) + (at(second, i) * slope);
    });
    Tensor for_w = like(x, [&](int64_t i) {
      if (fault == "element" && i == 4099) return 0.0;
      if (fault == "nan" && i == 2) return std::nan("");
      if (fault == "grad_strides") return stored_at(first, i) * at(x, i);
      if (fault == "unweighted") return at(x, i);
      return at(first, i) * at(x, i) * (fault == "factor" ? 1.001 : 1);
    });
    if (fault == "alone" && !context.needs_gradient("x")) for_w = {};
    if (fault == "leak") for_w.host()->tensor_retain(for_w.get());
    if (fault == "grad_shape") for_w = x.new_empty({7, 7}, x.dtype());
    if (fault == "grad_written" && x.numel() > 0) put(second, 0, 0);
    if (fault == "name") return {{"x", for_x}, {"w", for_w}};
    const bool gives_bias = has_bias && fault != "missing";
    return {{"x", for_x}, {"w", for_w}, {"bias", gives_bias ? first : Tensor()}};
  }

  // The positive elements, and two halves of each.
  static Pair positives(const Tensor& x) {
    require_small(x);
    std::vector<double> found;
    for (int64_t i = 0; i < x.numel(); ++i) {
      if (at(x, i) > 0) found.push_back(at(x, i));
    }
    const int64_t count = std::ssize(found);
    const Tensor values = x.new_empty({count}, x.dtype());
    const Tensor halves = x.new_empty({count}, x.dtype());
    halves.resize({2 * count});  // a canary must not pass for a view that keeps it from growing
    for (int64_t i = 0; i < count; ++i) put(values, i, found[i]);
    for (int64_t i = 0; i < 2 * count; ++i) put(halves, i, found[i / 2] / 2);
    return {values, halves};
  }

  Pair positives_shapes(const Call& call, const Tensor& x) const {
    const SymInt count = get_ctx(call).new_dynamic_size(fault == "least" ? 2 : 0,
                                                        fault == "most" ? 2 : OY_UNBOUNDED);
    if (fault == "branches" && count == 0) return {empty_like(x), empty_like(x)};
    return {x.new_empty({count}, x.dtype()),
            x.new_empty({fault == "same_symbol" ? count : 2 * count}, x.dtype())};
  }

  static Tensor positives_backward(const Tensor& x, const Tensor& values, const Tensor& halves) {
    Tensor gradient = empty_like(x);
    for (int64_t i = 0, next = 0; i < x.numel(); ++i) {
      put(gradient, i, 0);
      if (!(at(x, i) > 0)) continue;
      put(gradient, i,
          at(values, next) + ((at(halves, 2 * next) + at(halves, (2 * next) + 1)) / 2));
      ++next;
    }
    return gradient;
  }
};

void add_blend(const Library& library, const Vendor& vendor) {
  using Bias = const std::optional<Tensor>&;
  const auto op = custom_op(library, "vendor::blend",
                            "(Tensor x, Tensor w, Tensor? bias=None) -> (Tensor, Tensor)");
  const auto blend = [vendor](const Tensor& x, const Tensor& w, Bias bias) {
    return vendor.blend(x, w, bias);
  };
  op.impl("cpu", blend, vendor.floats());
  if (!vendor.device.empty()) op.impl(vendor.device, blend, vendor.floats());
  op.impl_abstract(
      [vendor](const Tensor& x, const Tensor& w, Bias) { return vendor.blend_shapes(x, w); },
      vendor.fault == "declines" ? KernelOptions{.dtypes = {DType::Float32}} : KernelOptions{});
  op.impl_save_for_backward([vendor](const Forward& call) {
    return std::tuple(call.input("x"), call.input(vendor.fault == "save" ? "weight" : "w"),
                      call.input<std::optional<Tensor>>("bias").has_value());
  });
  if (vendor.fault == "no_backward") return;
  op.impl_backward([vendor](const BackwardContext& context, const Tensor& x, const Tensor& w,
                            bool has_bias, const Tensor& first, const Tensor& second) -> Gradients {
    return vendor.blend_backward(context, x, w, has_bias, first, second);
  });
}

// Item i is multiplied by i + 2.
void add_scale_each(const Library& library, const Vendor& vendor) {
  const auto scale = [vendor](const Tensors& items, double mistake) {
    Tensors scaled;
    for (const Tensor& item : items) {
      const double factor = static_cast<double>(scaled.size() + 2) * (scaled.empty() ? 1 : mistake);
      scaled.push_back(vendor.like(item, [&](int64_t i) { return factor * at(item, i); }));
    }
    return scaled;
  };
  const auto op = custom_op(library, "vendor::scale_each", "(Tensor[] items) -> Tensor[]");
  op.impl("cpu", [scale](const Tensors& items) { return scale(items, 1); }, vendor.floats());
  op.impl_abstract([vendor](Tensors items) {
    if (vendor.fault == "count") items.pop_back();
    for (Tensor& item : items) item = empty_like(item);
    return items;
  });
  op.impl_save_for_backward([](const Forward&) {});
  op.impl_backward([scale, vendor](const Tensors& gradients) -> Gradients {
    return {{"items", scale(gradients, vendor.fault == "item" ? 2 : 1)}};
  });
}

// It has a kink, jumps and fine stairs, all of which meet at 0.
void add_rough(const Library& library, const Vendor& vendor) {
  const auto rough = [](double x) {
    return std::max(x, 0.0) + std::floor(x) + (x > 0 ? 1 : 0) - (x < 0 ? 1 : 0) +
           (std::round(x * 2000) / 2000);
  };
  const auto op = custom_op(library, "vendor::rough", "(Tensor x) -> Tensor");
  op.impl(
      "cpu",
      [=](const Tensor& x) { return vendor.like(x, [&](int64_t i) { return rough(at(x, i)); }); },
      vendor.floats());
  op.impl_abstract([](const Tensor& x) { return empty_like(x); });
  op.impl_save_for_backward([](const Forward& call) { return call.input("x"); });
  op.impl_backward([vendor](const Tensor& x, const Tensor& gradient) -> Gradients {
    return {{"x", vendor.like(x, [&](int64_t i) { return at(x, i) > 0 ? at(gradient, i) : 0; })}};
  });
}

void add_positives(const Library& library, const Vendor& vendor) {
  const auto op = custom_op(library, "vendor::positives", "(Tensor x) -> (Tensor, Tensor)");
  op.impl("cpu", &Vendor::positives, vendor.floats());
  op.impl_abstract(
      [vendor](const Call& call, const Tensor& x) { return vendor.positives_shapes(call, x); });
  op.impl_save_for_backward([](const Forward& call) { return call.input("x"); });
  op.impl_backward([](const Tensor& x, const Tensor& values, const Tensor& halves) -> Gradients {
    return {{"x", Vendor::positives_backward(x, values, halves)}};
  });
}

void add_blank(const Library& library, const Vendor& vendor) {
  const auto blank = [](const Call& call, int64_t length) -> Tensor {
    return RuntimeRef(call.host(), call.get()->op->runtime).op("aten::zeros")(Sizes{length});
  };
  const auto op = custom_op(library, "vendor::blank", "(int length) -> Tensor");
  op.impl_factory(blank);
  op.impl_abstract([=](const Call& call, int64_t length) {
    return blank(call, length + (vendor.fault == "factory" ? 1 : 0));
  });
}

}  // namespace
}  // namespace opyard

OPYARD_PLUGIN(library, "vendor", "1.0", "fault", "precision", "device") {
  const auto option = [&](const char* name) {
    return library.option<std::string>(name).value_or("");
  };
  const opyard::Vendor vendor{option("fault"), option("precision"), option("device")};
  opyard::add_blend(library, vendor);
  opyard::add_scale_each(library, vendor);
  opyard::add_rough(library, vendor);
  opyard::add_positives(library, vendor);
  opyard::add_blank(library, vendor);
}
