// The lines of tensors along one dimension, read and written where they lie and in their own dtype.
#pragma once

#include <array>
#include <type_traits>

#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {

// Elements at even distances. They are given and taken in a type that C++ can compute with.
template <class T>
struct Strided {
  using Value = std::conditional_t<common::ShortFloat<T>, float,
                                   std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>>;

  Value operator[](int64_t i) const {
    if constexpr (std::is_same_v<T, bool>) {
      return data[i * stride] != std::byte{0} ? 1 : 0;
    } else {
      return common::convert<Value>(*reinterpret_cast<const T*>(data + i * stride));
    }
  }
  void set(int64_t i, Value value) const {
    *reinterpret_cast<T*>(data + i * stride) = common::convert<T>(value);
  }

  std::byte* data;
  int64_t stride;  // in bytes
};

// A line of the input, and the matching ones of the results.
template <class T>
struct LineOf {
  Strided<T> in;
  Strided<T> values;
  Strided<int64_t> indices;
  int64_t length;  // of `in`
};

class LineWalk {
 public:
  // The input has elements. The results have its dtype and int64, and its sizes except along
  // `dim`, which they may lack.
  LineWalk(size_t dim, const Tensor& input, const Tensor& values, const Tensor& indices);

  // Calls `work(begin, end)` on ranges of lines, in parallel. An element costs that many steps.
  template <class Work>
  void split(const Threads& threads, int64_t cost, const Work& work) const {
    threads.split(place_count(others_), divide_up(kGrain / cost, along_.size), work);
  }

  template <class T>
  LineOf<T> line(int64_t index) const {
    const auto at = offsets_at(others_, index);
    return {{data_[0] + at[0], along_.strides[0]},
            {data_[1] + at[1], along_.strides[1]},
            {data_[2] + at[2], along_.strides[2]},
            along_.size};
  }

 private:
  Axis along_{1, {}};
  Axes others_;
  std::array<std::byte*, 3> data_{};
};

}  // namespace opyard::cpu
