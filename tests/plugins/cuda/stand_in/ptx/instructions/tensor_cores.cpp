// mma and ldmatrix. A register of the whole warp holds a tile of 8 by 8 16-bit numbers: each lane
// has two neighbours of a row, and four lanes make up the row.
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/instructions/rounding.hpp"

namespace opyard::ptx {
namespace {

constexpr int kTile = 8;

int row_of(int lane) { return lane / 4; }
int column_of(int lane) { return lane % 4 * 2; }

// Lanes 8m to 8m + 7 give the addresses of the rows of tile m.
Action load_tiles(Statement& statement) {
  const bool transposes = statement.take("trans");
  const Access access = {statement.take_space(), kTile * sizeof(uint16_t)};
  statement.take_any({"x1", "x2", "x4"});
  if (!statement.take("m8n8") || !statement.take("b16")) statement.refuse();
  return [=, to = statement.argument(0).parts, from = statement.argument(1)](Warp& warp, Lanes) {
    const Row<uint64_t> at = addresses(warp, from);
    int giver = 0;
    for (const Operand destination : to) {
      std::array<std::array<uint16_t, kTile>, kTile> tile;
      for (auto& row : tile) {
        std::memcpy(&row, warp.spaces().read(access, at[giver], warp.thread(giver)), sizeof row);
        ++giver;
      }
      const auto element = [&](int row, int column) -> uint32_t {
        return transposes ? tile[column][row] : tile[row][column];
      };
      assign(warp.destination<uint32_t>(destination), kAllLanes, [&](int lane) {
        const int row = row_of(lane);
        return element(row, column_of(lane)) | element(row, column_of(lane) + 1) << 16U;
      });
    }
  };
}

// Calls `visit(row, column, value)` for the elements of a tile.
template <class Visit>
void for_each_element(const Row<uint32_t>& tile, Type type, Visit visit) {
  Row<float> low;
  Row<float> high;
  assign(low, kAllLanes, [&](int lane) { return widen(tile[lane], type); });
  assign(high, kAllLanes, [&](int lane) { return widen(tile[lane] >> 16U, type); });
  for (int lane = 0; lane < kWarpSize; ++lane) {
    visit(row_of(lane), column_of(lane), low[lane]);
    visit(row_of(lane), column_of(lane) + 1, high[lane]);
  }
}

template <size_t kRows, size_t kColumns>
using Matrix = std::array<std::array<float, kColumns>, kRows>;

// The tiles of `a` go down and then across. Those of `b` are transposed.
Matrix<16, 8> product(const Warp& warp, const std::vector<Operand>& a_tiles,
                      const std::vector<Operand>& b_tiles, Type type) {
  Matrix<16, 16> a;
  Matrix<16, 8> b;
  for (int tile = 0; tile < 4; ++tile) {
    for_each_element(warp.source<uint32_t>(a_tiles[tile]), type, [&](int m, int k, float value) {
      a[tile % 2 * kTile + m][tile / 2 * kTile + k] = value;
    });
  }
  for (int tile = 0; tile < 2; ++tile) {
    for_each_element(warp.source<uint32_t>(b_tiles[tile]), type,
                     [&](int n, int k, float value) { b[tile * kTile + k][n] = value; });
  }
  Matrix<16, 8> sums{};
  for (int k = 0; k < 16; ++k) {
    for (int m = 0; m < 16; ++m) {
      for (int n = 0; n < 8; ++n) sums[m][n] += a[m][k] * b[k][n];
    }
  }
  return sums;
}

// d = a * b + c. A lane has four of the sums: two neighbours, and the two that are 8 rows lower.
Action multiply_tiles(Statement& statement) {
  statement.take_type();
  const Type type = statement.take_type();
  statement.take_type();
  const Type sum = statement.take_type();
  if (!statement.take("m16n8k16") || !statement.take("row") || !statement.take("col") ||
      !type.is_float() || type.bits != 16 || sum.bits != 32) {
    statement.refuse();
  }
  statement.instruction.is_product = true;
  return [type, d = statement.argument(0).parts, a = statement.argument(1).parts,
          b = statement.argument(2).parts, c = statement.argument(3).parts](Warp& warp, Lanes) {
    const Matrix<16, 8> sums = product(warp, a, b, type);
    std::array<Row<uint32_t>, 4> results;
    for (int i = 0; i < 4; ++i) {
      const Row<uint32_t>& addend = warp.source<uint32_t>(c[i]);
      assign(results[i], kAllLanes, [&](int lane) {
        const float own = sums[i / 2 * kTile + row_of(lane)][column_of(lane) + i % 2];
        return to_word(own + from_word<float>(addend[lane]));
      });
    }
    for (int i = 0; i < 4; ++i) warp.destination<uint32_t>(d.at(i)) = results[i];
  };
}

}  // namespace

Action decode_tensor_core(Statement& statement) {
  if (statement.name() != "mma" && statement.name() != "ldmatrix") return {};
  statement.drop_all({"sync", "aligned"});
  statement.instruction.flow = Flow::WholeWarp;
  return statement.name() == "mma" ? multiply_tiles(statement) : load_tiles(statement);
}

}  // namespace opyard::ptx
