// torch.nn.LSTM, GRU and RNN, step by step, and their cells.
#include <algorithm>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

// Those of one layer in one direction.
struct Weights {
  Tensor input;
  Tensor hidden;
  OptionalTensor input_bias;
  OptionalTensor hidden_bias;
  OptionalTensor projection;
};

// With 16-bit weights a float32 input or state is rounded for the product, as under torch.autocast.
Tensor weighted(const Ops& ops, const Tensor& x, const Tensor& weight,
                const OptionalTensor& bias = nullopt) {
  const bool rounds =
      x.dtype() == DType::Float32 && common::arithmetic_dtype(weight.dtype()) == x.dtype();
  return ops.linear(rounds ? ops.as(x, weight.dtype()) : x, weight, bias);
}

// From the two products and the state before a step, the state after it. Its first tensor is the
// step's output.
using Cell = Tensors (*)(const Ops& ops, const Tensor& from_input, const Tensor& from_hidden,
                         const Tensors& state);

template <Operator Ops::* kActivation>
Tensors plain_cell(const Ops& ops, const Tensor& from_input, const Tensor& from_hidden,
                   const Tensors& /*state*/) {
  return {(ops.*kActivation)(ops.add(from_input, from_hidden))};
}

Tensors gates_of(const Ops& ops, const Tensor& product, int64_t count) {
  if (product.sym_size(-1) % count != 0) {
    fail(OY_INVALID_ARGUMENT, "a weight has {} rows, which cannot make {} equal gates",
         product.sym_size(-1), count);
  }
  return ops.chunk.call<Tensors>(product, count, -1);
}

Tensors gru_cell(const Ops& ops, const Tensor& from_input, const Tensor& from_hidden,
                 const Tensors& state) {
  const Tensors input = gates_of(ops, from_input, 3);
  const Tensors hidden = gates_of(ops, from_hidden, 3);
  const Tensor reset = ops.sigmoid(ops.add(input[0], hidden[0]));
  const Tensor update = ops.sigmoid(ops.add(input[1], hidden[1]));
  const Tensor fresh = ops.tanh(ops.add(input[2], ops.mul(reset, hidden[2])));
  return {ops.add(fresh, ops.mul(update, ops.sub(state[0], fresh)))};
}

Tensors lstm_cell(const Ops& ops, const Tensor& from_input, const Tensor& from_hidden,
                  const Tensors& state) {
  const Tensors gates = gates_of(ops, ops.add(from_input, from_hidden), 4);
  const Tensor memory = ops.add(ops.mul(ops.sigmoid(gates[1]), state[1]),
                                ops.mul(ops.sigmoid(gates[0]), ops.tanh(gates[2])));
  return {ops.mul(ops.sigmoid(gates[3]), ops.tanh(memory)), memory};
}

// Gives the output of every step, and leaves the last state in `state`.
Tensor sweep(const Ops& ops, Cell cell, const Weights& weights, const Tensor& input, Tensors& state,
             bool backwards) {
  const Tensor products = weighted(ops, input, weights.input, weights.input_bias);
  const int64_t steps = input.sym_size(0).value();
  Tensors outputs;
  for (int64_t step = 0; step < steps; ++step) {
    state = cell(ops, ops.select(products, 0, backwards ? -1 - step : step),
                 weighted(ops, state[0], weights.hidden, weights.hidden_bias), state);
    if (weights.projection) state[0] = weighted(ops, state[0], *weights.projection);
    outputs.push_back(state[0]);
  }
  if (backwards) std::ranges::reverse(outputs);
  return ops.stack(outputs);
}

struct Network {
  Cell cell;
  bool has_biases;
  int64_t layers;
  double dropout;
  bool train;
  int64_t directions;
  bool batch_first;
};

std::vector<Weights> weights_of(const Network& network, const Tensors& params,
                                const Tensors& states) {
  const bool projects = states.size() == 2 && states[0].sym_size(2) != states[1].sym_size(2);
  const int64_t each = (network.has_biases ? 4 : 2) + (projects ? 1 : 0);
  const int64_t sweeps = common::times(network.layers, network.directions);
  if (sweeps < 1 || std::ssize(params) != common::times(sweeps, each)) {
    fail(OY_INVALID_ARGUMENT, "'params' has {} tensors, but needs {} for each of {} sweeps",
         params.size(), each, sweeps);
  }
  std::vector<Weights> all;
  for (auto next = params.begin(); next != params.end(); next += each) {
    Weights& weights = all.emplace_back(Weights{next[0], next[1]});
    if (network.has_biases) weights.input_bias = next[2], weights.hidden_bias = next[3];
    if (projects) weights.projection = next[each - 1];
  }
  return all;
}

// Gives the output, and then each kind of state for all layers and directions.
Tensors run(const Ops& ops, const Network& network, const Tensor& input, const Tensors& states,
            const Tensors& params) {
  const std::vector<Weights> weights = weights_of(network, params, states);
  for (const Tensor& state : states) {
    if (input.dim() != 3 || state.dim() != 3 || state.sym_size(0) != std::ssize(weights) ||
        state.sym_size(1) != input.sym_size(network.batch_first ? 0 : 1)) {
      fail(OY_INVALID_ARGUMENT,
           "the input has shape {} and a state {}, but both need 3 dimensions, and the state must "
           "begin with {} and the size of the batch",
           input.sym_sizes(), state.sym_sizes(), weights.size());
    }
  }
  Tensor x = network.batch_first ? ops.transpose(input, 0, 1) : input;
  std::vector<Tensors> last(states.size());
  for (int64_t index = 0; index < std::ssize(weights);) {
    if (index > 0) x = ops.dropout(x, network.dropout, network.train);
    Tensors sides;
    for (int64_t direction = 0; direction < network.directions; ++direction, ++index) {
      Tensors state;
      for (const Tensor& all : states) state.push_back(ops.select(all, 0, index));
      sides.push_back(sweep(ops, network.cell, weights[index], x, state, direction == 1));
      for (size_t kind = 0; kind < state.size(); ++kind) last[kind].push_back(state[kind]);
    }
    x = sides.size() == 1 ? sides[0] : ops.cat(sides, -1);
  }
  Tensors results{network.batch_first ? ops.transpose(x, 0, 1) : x};
  for (const Tensors& kind : last) results.push_back(ops.stack(kind));
  return results;
}

void check_two_states(const Tensors& hx) {
  if (hx.size() != 2) fail(OY_INVALID_ARGUMENT, "'hx' has {} tensors, but needs 2", hx.size());
}

Triple lstm(const Ops& ops, const Tensor& input, const Tensors& hx, const Tensors& params,
            bool has_biases, int64_t layers, double dropout, bool train, bool bidirectional,
            bool batch_first) {
  check_two_states(hx);
  const Tensors results =
      run(ops, {lstm_cell, has_biases, layers, dropout, train, bidirectional ? 2 : 1, batch_first},
          input, hx, params);
  return {results[0], results[1], results[2]};
}

template <Cell kCell>
Pair with_one_state(const Ops& ops, const Tensor& input, const Tensor& hx, const Tensors& params,
                    bool has_biases, int64_t layers, double dropout, bool train, bool bidirectional,
                    bool batch_first) {
  const Tensors results =
      run(ops, {kCell, has_biases, layers, dropout, train, bidirectional ? 2 : 1, batch_first},
          input, {hx}, params);
  return {results[0], results[1]};
}

Tensors one_step(const Ops& ops, Cell cell, const Weights& weights, const Tensor& input,
                 const Tensors& state) {
  for (const Tensor& each : state) {
    if (input.dim() != 2 || each.dim() != 2 || each.sym_size(0) != input.sym_size(0)) {
      fail(OY_INVALID_ARGUMENT,
           "the input has shape {} and a state {}, but they must be matrices with as many rows",
           input.sym_sizes(), each.sym_sizes());
    }
  }
  return cell(ops, weighted(ops, input, weights.input, weights.input_bias),
              weighted(ops, state[0], weights.hidden, weights.hidden_bias), state);
}

Pair lstm_step(const Ops& ops, const Tensor& input, const Tensors& hx, const Tensor& w_ih,
               const Tensor& w_hh, const OptionalTensor& b_ih, const OptionalTensor& b_hh) {
  check_two_states(hx);
  const Tensors state = one_step(ops, lstm_cell, {w_ih, w_hh, b_ih, b_hh}, input, hx);
  return {state[0], state[1]};
}

template <Cell kCell>
Tensor step(const Ops& ops, const Tensor& input, const Tensor& hx, const Tensor& w_ih,
            const Tensor& w_hh, const OptionalTensor& b_ih, const OptionalTensor& b_hh) {
  return one_step(ops, kCell, {w_ih, w_hh, b_ih, b_hh}, input, {hx})[0];
}

}  // namespace

void define_recurrent(const Definer& define) {
  define.implicit(
      "lstm.input(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, "
      "float dropout, bool train, bool bidirectional, bool batch_first) "
      "-> (Tensor, Tensor, Tensor)",
      lstm, kSeeded);
  define.implicit(
      "gru.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
      "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
      with_one_state<gru_cell>, kSeeded);
  define.implicit(
      "rnn_tanh.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
      "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
      with_one_state<plain_cell<&Ops::tanh>>, kSeeded);
  define.implicit(
      "rnn_relu.input(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, "
      "float dropout, bool train, bool bidirectional, bool batch_first) -> (Tensor, Tensor)",
      with_one_state<plain_cell<&Ops::relu>>, kSeeded);

  define.implicit(
      "lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
      "Tensor? b_hh=None) -> (Tensor, Tensor)",
      lstm_step);
  define.implicit(
      "gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
      "Tensor? b_hh=None)",
      step<gru_cell>);
  define.implicit(
      "rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
      "Tensor? b_hh=None)",
      step<plain_cell<&Ops::tanh>>);
  define.implicit(
      "rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
      "Tensor? b_hh=None)",
      step<plain_cell<&Ops::relu>>);
}

}  // namespace opyard::aten
