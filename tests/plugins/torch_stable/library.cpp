// A library for PyTorch's stable ABI. It declares that ABI itself, and reads and writes the stack
// by hand, so that it shares no code with the plugin.
#include <dlfcn.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

using Slot = uint64_t;  // handles are declared as slots too, which is how they are passed
using Boxed = void (*)(Slot*, uint64_t, uint64_t);

extern "C" {
int aoti_torch_library_init_def(const char*, const char*, uint32_t, Slot*);
int aoti_torch_library_init_impl(const char*, const char*, const char*, uint32_t, Slot*);
int aoti_torch_delete_library_object(Slot);
int aoti_torch_library_def(Slot, const char*);
int torch_library_def_with_tags(Slot, const char*, const int32_t*, int32_t);
int torch_library_impl(Slot, const char*, Boxed, uint64_t);
int torch_call_dispatcher(const char*, const char*, Slot*, uint64_t);
int torch_parallel_for(int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void*), void*);
int torch_get_thread_idx(uint32_t*);
int32_t torch_tag_pointwise();
int32_t aoti_torch_dtype_float32();
int32_t aoti_torch_device_type_cpu();
void aoti_torch_warn(const char*, const char*, uint32_t, const char*);

int aoti_torch_new_uninitialized_tensor(Slot*);
int aoti_torch_new_tensor_handle(Slot, Slot*);
int aoti_torch_delete_tensor_object(Slot);
int aoti_torch_get_data_ptr(Slot, void**);
int aoti_torch_get_size(Slot, int64_t, int64_t*);
int aoti_torch_get_stride(Slot, int64_t, int64_t*);
int aoti_torch_item_int32(Slot, int32_t*);
int aoti_torch_scalar_to_tensor_float32(float, Slot*);
int aoti_torch_empty_strided(int64_t, const int64_t*, const int64_t*, int32_t, int32_t, int32_t,
                             Slot*);
int aoti_torch_copy_(Slot, Slot, int32_t);
int torch_from_blob(void*, int64_t, const int64_t*, const int64_t*, int64_t, int32_t, int32_t,
                    int32_t, Slot*, int32_t, const uint8_t*, int64_t, void (*)(void*, void*),
                    void*);

int torch_list_size(Slot, size_t*);
int torch_list_get_item(Slot, size_t, Slot*);
int torch_delete_list(Slot);
int torch_new_string_handle(const char*, size_t, Slot*);
int torch_string_c_str(Slot, const char**);
int torch_delete_string(Slot);

int aoti_torch_create_device_guard(int32_t, Slot*);
int aoti_torch_delete_device_guard(Slot);
int aoti_torch_get_current_cuda_stream(int32_t, void**);
int torch_get_cuda_stream_from_pool(bool, int32_t, void**);
int torch_set_current_cuda_stream(void*, int32_t);
}

namespace {

// As the stable headers before PyTorch 2.13 do, it leaves the reason out.
void ok(int status) {
  if (status != 0) throw std::runtime_error("an API call failed at library.cpp");
}

template <class T, class Function, class... Args>
T get(Function function, Args... args) {
  T result{};
  ok(function(args..., &result));
  return result;
}

// A vector of floats, unless it is only passed on.
class Handle {
 public:
  explicit Handle(Slot slot) : slot_(slot) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { aoti_torch_delete_tensor_object(slot_); }

  Slot borrow() const { return slot_; }
  Slot share() const { return get<Slot>(aoti_torch_new_tensor_handle, slot_); }
  int64_t size() const { return get<int64_t>(aoti_torch_get_size, slot_, -1); }
  float& operator[](int64_t i) const {
    auto* data = static_cast<float*>(get<void*>(aoti_torch_get_data_ptr, slot_));
    return data[i * get<int64_t>(aoti_torch_get_stride, slot_, 0)];
  }

 private:
  Slot slot_;
};

std::string take_text(Slot slot) {
  const std::string text = get<const char*>(torch_string_c_str, slot);
  ok(torch_delete_string(slot));
  return text;
}

Slot new_text(const std::string& text) {
  return get<Slot>(torch_new_string_handle, text.data(), text.size());
}

void echo(Slot* /*stack*/, uint64_t /*arguments*/, uint64_t /*results*/) {}

void describe(Slot* stack, uint64_t arguments, uint64_t results) {
  std::ostringstream text;
  text << arguments << ' ' << results << ' ' << static_cast<int64_t>(stack[0]) << ' '
       << std::bit_cast<double>(stack[1]) << ' ' << stack[2] << ' ' << take_text(stack[3]) << ' '
       << stack[4] << ' ' << (stack[5] >> 32U) << ':' << static_cast<int32_t>(stack[5]) << ' '
       << stack[6] << " [";
  for (size_t i = 0; i < get<size_t>(torch_list_size, stack[7]); ++i) {
    const std::unique_ptr<Slot> item(
        std::bit_cast<Slot*>(get<Slot>(torch_list_get_item, stack[7], i)));
    text << (item != nullptr ? std::to_string(*item) : "none") << ',';
  }
  ok(torch_delete_list(stack[7]));
  stack[0] = new_text(text.str() + ']');
}

void scale(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  for (int64_t i = 0; i < x.size(); ++i)
    x[i] *= static_cast<float>(std::bit_cast<double>(stack[1]));
  stack[0] = x.share();
}

void total(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  float sum = 0;
  for (int64_t i = 0; i < x.size(); ++i) sum += x[i];
  stack[0] = get<Slot>(aoti_torch_scalar_to_tensor_float32, sum);
}

void spread(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  const int64_t size = x.size();
  const int64_t stride = get<int32_t>(aoti_torch_item_int32, Handle(stack[1]).borrow());
  const Handle result(get<Slot>(aoti_torch_empty_strided, 1, &size, &stride,
                                aoti_torch_dtype_float32(), aoti_torch_device_type_cpu(), -1));
  ok(aoti_torch_copy_(result.borrow(), x.borrow(), 0));
  stack[0] = result.share();
}

void multiply(Slot* stack, uint64_t arguments, uint64_t /*results*/) {
  ok(torch_call_dispatcher("aten::mul", arguments == 3 ? "out" : "Tensor", stack, 0));
}

void multiply_on_a_thread(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  int status = 0;
  std::thread([&] { status = torch_call_dispatcher("aten::mul", "Tensor", stack, 0); }).join();
  ok(status);
}

void call(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  ok(torch_call_dispatcher(take_text(stack[0]).c_str(), "", stack, 0));
}

void throw_up(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  if (stack[1] != 0) throw std::invalid_argument("x is unlucky");
  throw 13;
}

void undefined(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  stack[0] = get<Slot>(aoti_torch_new_uninitialized_tensor);
  stack[1] = std::bit_cast<Slot>(new Slot(get<Slot>(aoti_torch_new_uninitialized_tensor)));
}

// Writes the index of its thread to each element, and fails at a negative one.
void number_threads(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  Handle x(stack[0]);
  const auto body = [](int64_t begin, int64_t end, void* context) {
    const Handle& out = *static_cast<Handle*>(context);
    for (int64_t i = begin; i < end; ++i) {
      if (out[i] < 0) throw std::runtime_error("element " + std::to_string(i) + " is negative");
      out[i] = static_cast<float>(get<uint32_t>(torch_get_thread_idx));
    }
  };
  ok(torch_parallel_for(0, x.size(), static_cast<int64_t>(stack[1]), body, &x));
}

std::atomic<int> live_blobs;

void blob(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const int64_t size = 2;
  const int64_t stride = 2;
  const auto release = [](void* data, void* count) {
    delete[] static_cast<float*>(data);
    --*static_cast<std::atomic<int>*>(count);
  };
  ++live_blobs;
  ok(torch_from_blob(new float[4]{1, 2, 3, 4}, 1, &size, &stride, 1, aoti_torch_dtype_float32(),
                     aoti_torch_device_type_cpu(), -1, stack, 0, nullptr, 0, release, &live_blobs));
}

void count_blobs(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  stack[0] = live_blobs;
}

// The stable headers look for the functions of later versions in this way.
void reason(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  aoti_torch_warn("reason", "library.cpp", 7, "mind the gap");
  torch_call_dispatcher("aten::rleu", "", stack, 0);
  stack[0] = new_text(
      reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "torch_exception_get_what"))());
}

void register_late(Slot* /*stack*/, uint64_t /*arguments*/, uint64_t /*results*/) {
  const auto block = get<Slot>(aoti_torch_library_init_def, "late", "library.cpp", 1);
  const int status = aoti_torch_library_def(block, "f() -> ()");
  aoti_torch_delete_library_object(block);
  ok(status);
}

// Tells the driver of noting_driver.c.
void launch() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  const auto name_of = reinterpret_cast<const char* (*)(void*)>(dlsym(driver, "name_of"));
  const int gpu = reinterpret_cast<int (*)()>(dlsym(driver, "current_gpu"))();
  const std::string stream = name_of(get<void*>(aoti_torch_get_current_cuda_stream, -1));
  const std::string text = "launch on " + stream + " of " + std::to_string(gpu);
  reinterpret_cast<void (*)(const char*)>(dlsym(driver, "note"))(text.c_str());
}

void launch_around_a_call(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  const Handle on_host(stack[1]);
  x[0] = on_host[0];
  launch();
  stack[0] = x.share();
  ok(torch_call_dispatcher("host::mark", "", stack, 0));
  launch();
}

void launch_elsewhere(Slot* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const Handle x(stack[0]);
  const auto guard = get<Slot>(aoti_torch_create_device_guard, static_cast<int32_t>(stack[1]));
  ok(torch_set_current_cuda_stream(get<void*>(torch_get_cuda_stream_from_pool, true, -1), -1));
  launch();
  ok(aoti_torch_delete_device_guard(guard));
}

constexpr const char* kEveryType =
    "(Tensor a, Tensor? b, Tensor[] c, Tensor?[] d, int e, SymInt f, float g, bool h, str i, "
    "ScalarType j, Layout k, MemoryFormat l, Device m, Generator? n, int[] o, SymInt[2]? p, "
    "int[][] q, float[] r, bool[] s, str[] t)";

struct Registrations {
  Registrations() {
    const int32_t tag = torch_tag_pointwise();
    ok(torch_library_def_with_tags(definitions, "scale_(Tensor(a!) x, float f) -> Tensor(a!)", &tag,
                                   1));
    ok(torch_library_impl(cpu, "own::scale_", scale, 0));
    add(cpu, std::string("echo") + kEveryType + " -> " + kEveryType, echo);
    add(cpu, "takes_scalar(Tensor x, Scalar? number) -> Tensor", echo);
    add(cpu, "spread(Tensor x, Tensor stride) -> Tensor", spread);
    add(cpu, "multiply.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)", multiply);
    add(cpu, "multiply_on_a_thread(Tensor a, Tensor b) -> Tensor", multiply_on_a_thread);
    add(cpu, "throw_up(Tensor x, bool is_standard) -> ()", throw_up);
    add(cpu, "number_threads(Tensor(a!) x, int grain) -> ()", number_threads);
    add(any, "multiply(Tensor a, Tensor b) -> Tensor", multiply);
    add(any, "total(Tensor x) -> Tensor", total);
    add(any,
        "describe(int a, float b, bool c, str d, ScalarType e, Device f, MemoryFormat g, "
        "int?[] h) -> str",
        describe);
    add(any, "call(str op) -> int", call);
    add(any, "undefined() -> (Tensor, Tensor?)", undefined);
    add(any, "blob() -> Tensor", blob);
    add(any, "count_blobs() -> int", count_blobs);
    add(any, "reason() -> str", reason);
    add(any, "register_late() -> ()", register_late);
    add(cuda, "launch_around_a_call(Tensor(a!) x, Tensor on_host) -> ()", launch_around_a_call);
    add(cuda, "launch_elsewhere(Tensor x, int gpu) -> ()", launch_elsewhere);

    const Slot taken_back = impls("CPU");
    ok(torch_library_impl(taken_back, "taken_back", echo, 0));
    ok(aoti_torch_delete_library_object(taken_back));
  }
  Registrations(const Registrations&) = delete;
  Registrations& operator=(const Registrations&) = delete;
  ~Registrations() {
    for (const Slot block : {definitions, cpu, cuda, any}) aoti_torch_delete_library_object(block);
  }

  static Slot impls(const char* key) {
    return get<Slot>(aoti_torch_library_init_impl, "own", key, "impls.cpp", 20);
  }

  void add(Slot block, const std::string& schema, Boxed function) const {
    ok(aoti_torch_library_def(definitions, schema.c_str()));
    ok(torch_library_impl(block, schema.substr(0, schema.find('(')).c_str(), function, 0));
  }

  Slot definitions = get<Slot>(aoti_torch_library_init_def, "own", "definitions.cpp", 10);
  Slot cpu = impls("CPU");
  Slot cuda = impls("CUDA");
  Slot any = impls("CompositeExplicitAutograd");
};

const Registrations kRegistrations;

}  // namespace
