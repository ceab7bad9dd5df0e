// Loads, stores, atomics and asynchronous copies.
#include <algorithm>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {
namespace {

constexpr size_t kLongestVector = 4;

// Calls `make(T{})` with the unsigned type of that many bytes.
template <class Make>
Action with_size(unsigned bytes, Make make) {
  if (bytes <= 2) return bytes == 1 ? make(uint8_t{}) : make(uint16_t{});
  return bytes == 4 ? make(uint32_t{}) : make(uint64_t{});
}

struct Ordering {
  bool is_atomic;
  bool is_fence;  // for all that came before
};

Ordering take_ordering(Statement& statement) {
  const std::string_view order =
      statement.take_any({"volatile", "relaxed", "acquire", "release", "acq_rel"});
  statement.take_any({"cta", "gpu", "sys"});
  return {!order.empty(), order == "release" || order == "acq_rel"};
}

// The parameters of a call live in local memory, as they differ from thread to thread.
Access take_access(Statement& statement, const Argument& address, size_t bytes, bool is_atomic) {
  statement.drop_all({"L1::", "L2::"});
  statement.take_any({"v2", "v4"});
  const Space space = statement.take_space();
  statement.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt", "weak"});
  return {address.is_call_parameter ? Space::Local : space, bytes, is_atomic, statement.take("nc")};
}

bool are_all_equal(const Row<uint64_t>& row, Lanes lanes) {
  const uint64_t first = row[first_of(lanes)];
  uint64_t differences = 0;
  if (lanes == kAllLanes) {
    for (const uint64_t value : row) differences |= value ^ first;
  } else {
    for_each_lane(lanes, [&](int lane) { differences |= row[lane] ^ first; });
  }
  return differences == 0;
}

template <class T>
Action load(Statement& statement, Type type) {
  const std::vector<Operand> to = statement.argument(0).parts;
  const Argument from = statement.argument(1);
  if (to.size() > kLongestVector) statement.refuse();
  const Access access =
      take_access(statement, from, to.size() * sizeof(T), take_ordering(statement).is_atomic);
  return [=](Warp& warp, Lanes lanes) {
    const Row<uint64_t> at = addresses(warp, from);
    Row<const std::byte*> places;
    const auto locate = [&](int lane) {
      return warp.spaces().read(access, at[lane], warp.thread(lane));
    };
    const bool is_one_place = access.space == Space::Param && are_all_equal(at, lanes);
    if (!is_one_place) for_each_lane(lanes, [&](int lane) { places[lane] = locate(lane); });
    for (size_t element = 0; element < to.size(); ++element) {
      const auto value_at = [&](const std::byte* place) {
        T value;
        std::memcpy(&value, place + element * sizeof(T), sizeof(T));
        return extended(value, type);
      };
      Row<uint64_t> values;
      if (is_one_place) {
        values.fill(value_at(locate(first_of(lanes))));
      } else {
        assign(values, lanes, [&](int lane) { return value_at(places[lane]); });
      }
      warp.write(to[element], lanes, values);
    }
  };
}

template <class T>
Action store(Statement& statement) {
  const Argument to = statement.argument(0);
  const std::vector<Operand> from = statement.argument(1).parts;
  if (from.size() > kLongestVector) statement.refuse();
  const Ordering ordering = take_ordering(statement);
  const Access access = take_access(statement, to, from.size() * sizeof(T), ordering.is_atomic);
  return [=](Warp& warp, Lanes lanes) {
    if (ordering.is_fence) warp.spaces().timeline().pass_fence();
    Row<std::array<T, kLongestVector>> data;
    for (size_t element = 0; element < from.size(); ++element) {
      const Row<uint64_t> values = warp.read(from[element]);
      for_each_lane(lanes, [&](int lane) { data[lane][element] = static_cast<T>(values[lane]); });
    }
    const Row<uint64_t> at = addresses(warp, to);
    for_each_lane(lanes, [&](int lane) {
      warp.spaces().write(access, at[lane], warp.thread(lane), &data[lane]);
    });
  };
}

// The numbers are extended to 64 bits. `last` is the new value of a compare-and-swap.
using Update = uint64_t (*)(uint64_t old, uint64_t operand, uint64_t last);

template <class T>
Update take_extreme(Statement& statement) {
  if (statement.take("min")) {
    return [](uint64_t old, uint64_t b, uint64_t) -> uint64_t { return std::min<T>(old, b); };
  }
  if (!statement.take("max")) statement.refuse();
  return [](uint64_t old, uint64_t b, uint64_t) -> uint64_t { return std::max<T>(old, b); };
}

Update take_update(Statement& statement, Type type) {
  using U = uint64_t;
  if (statement.take("add")) return [](U old, U b, U) { return old + b; };
  if (statement.take("and")) return [](U old, U b, U) { return old & b; };
  if (statement.take("or")) return [](U old, U b, U) { return old | b; };
  if (statement.take("xor")) return [](U old, U b, U) { return old ^ b; };
  if (statement.take("exch")) return [](U, U b, U) { return b; };
  if (statement.take("cas")) return [](U old, U b, U c) { return old == b ? c : old; };
  if (statement.take("inc")) return [](U old, U b, U) { return old >= b ? 0 : old + 1; };
  if (statement.take("dec")) return [](U old, U b, U) { return old == 0 || old > b ? b : old - 1; };
  return type.is_signed() ? take_extreme<int64_t>(statement) : take_extreme<uint64_t>(statement);
}

// atom, and red, which has no result.
Action atomic(Statement& statement) {
  const Type type = statement.take_type();
  if (type.is_float()) unsupported("floating-point atomics, whose results would not repeat");
  const size_t first = statement.name() == "atom" ? 1 : 0;
  const Operand result = first == 1 ? statement.operand(0) : kSink;
  const Argument place = statement.argument(first);
  const Operand operand = statement.operand(first + 1);
  const Operand last = statement.operand(statement.size() - 1);
  const Update update = take_update(statement, type);
  const bool is_fence = take_ordering(statement).is_fence;
  const Access access = take_access(statement, place, type.bytes(), true);
  return [=](Warp& warp, Lanes lanes) {
    if (is_fence) warp.spaces().timeline().pass_fence();
    const Row<uint64_t> at = addresses(warp, place);
    const Row<uint64_t> operands = warp.read(operand);
    const Row<uint64_t> lasts = warp.read(last);
    Row<uint64_t> old{};
    for_each_lane(lanes, [&](int lane) {
      const int thread = warp.thread(lane);
      std::memcpy(&old[lane], warp.spaces().read(access, at[lane], thread), access.bytes);
      const uint64_t updated =
          update(extended(old[lane], type), extended(operands[lane], type), lasts[lane]);
      warp.spaces().write(access, at[lane], thread, &updated);
    });
    warp.write(result, lanes, old);
  };
}

// Reads only the first `wanted` bytes, in the largest pieces that are aligned.
void fetch(Spaces& spaces, PendingCopies::Copy& copy, uint64_t from, size_t wanted) {
  if (wanted > copy.bytes) {
    fail(FaultKind::Trap, copy.thread, "it asks a copy of {} bytes for {}", copy.bytes, wanted);
  }
  if (from % copy.bytes != 0) {
    fail(FaultKind::Misaligned, copy.thread, "the source {:#x} is not aligned to {} bytes", from,
         copy.bytes);
  }
  for (size_t done = 0, piece = 0; done < wanted; done += piece) {
    piece = std::bit_floor(wanted - done);
    std::memcpy(&copy.data.at(done), spaces.read({Space::Global, piece}, from + done, copy.thread),
                piece);
  }
}

Action start_copy(Statement& statement) {
  if (statement.take_any({"ca", "cg"}).empty() || statement.take_space() != Space::Global ||
      statement.take_space() != Space::Shared) {
    statement.refuse();
  }
  statement.drop_all({"L2::64B", "L2::128B", "L2::256B"});
  const Argument to = statement.argument(0);
  const Argument from = statement.argument(1);
  const Operand size = statement.operand(2);
  const Operand source_size = statement.operand(statement.size() - 1);
  if (source_size.is_predicate) unsupported("a predicate in the place of the source's size");
  return [=](Warp& warp, Lanes lanes) {
    const Row<uint64_t> destinations = addresses(warp, to);
    const Row<uint64_t> sources = addresses(warp, from);
    for_each_lane(lanes, [&](int lane) {
      PendingCopies::Copy copy = {warp.thread(lane), warp.source<uint32_t>(size)[lane],
                                  destinations[lane]};
      fetch(warp.spaces(), copy, sources[lane], warp.source<uint32_t>(source_size)[lane]);
      warp.copies().start(warp.spaces(), copy);
    });
  };
}

Action asynchronous(Statement& statement) {
  if (statement.take("commit_group")) {
    return [](Warp& warp, Lanes lanes) { warp.copies().commit(lanes); };
  }
  if (statement.take("wait_all")) {
    return [](Warp& warp, Lanes lanes) { warp.copies().wait_for_all(warp.spaces(), lanes); };
  }
  if (!statement.take("wait_group")) return start_copy(statement);
  return [left = statement.operand(0)](Warp& warp, Lanes lanes) {
    warp.copies().wait(warp.spaces(), lanes, warp.source<uint32_t>(left)[0]);
  };
}

}  // namespace

Action decode_memory(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "ld" || name == "ldu" || name == "st") {
    const Type type = statement.take_type();
    return with_size(type.bytes(), [&]<class T>(T) {
      return name == "st" ? store<T>(statement) : load<T>(statement, type);
    });
  }
  if (name == "atom" || name == "red") return atomic(statement);
  if (name == "cp" && statement.take("async")) return asynchronous(statement);
  if (name != "prefetch") return {};
  statement.drop_all({"global", "L1", "L2"});
  return [](Warp& /*warp*/, Lanes /*lanes*/) {};
}

}  // namespace opyard::ptx
