#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <opyard/cxx/tensor.hpp>

#include "core/ir/literals.hpp"
#include "core/ir/pattern.hpp"
#include "core/schema/grammar.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

using graph::Node;
using graph::Operand;
using graph::ValueId;

// Matching backtracks over the calls.
constexpr size_t kMaxCalls = 256;
constexpr size_t kMaxValues = 4096;

class FragmentParser {
 public:
  explicit FragmentParser(std::string_view text) : scanner_(text), fragment_{std::string(text)} {}

  Fragment run() && {
    while (is_assignment()) {
      read_assignment();
      if (scanner_.at_end()) scanner_.expected("a last line", "Add one such as \"return y\".");
      if (!skip_line_ends()) scanner_.expected("the end of the line");
    }
    if (scanner_.peek_word() == "return") scanner_.take_word();
    do {
      read_output();
    } while (scanner_.accept(','));
    skip_line_ends();
    if (!scanner_.at_end()) {
      scanner_.expected("the end of the text", "Each line but the last is \"name = call\".");
    }
    require_all_used();
    return std::move(fragment_);
  }

 private:
  std::vector<Node>& calls() { return fragment_.graph.body.nodes; }

  bool skip_line_ends() {
    bool skipped = false;
    while (scanner_.accept('\n') || scanner_.accept(';')) skipped = true;
    return skipped;
  }

  bool is_assignment() const {
    const std::string_view rest = scanner_.rest();
    const size_t sign = rest.find_first_of("=(\n;#");
    return sign != std::string_view::npos && rest[sign] == '=';
  }

  ValueId add_value(std::string_view name) {
    if (fragment_.graph.values.size() == kMaxValues) {
      scanner_.fail_at(scanner_.position(),
                       fmt::format("a pattern can have at most {} values.", kMaxValues));
    }
    fragment_.graph.values.push_back({std::string(name)});
    return static_cast<ValueId>(fragment_.graph.values.size() - 1);
  }

  Operand read_target(std::vector<std::pair<size_t, ValueId>>& defined) {
    if (scanner_.depth() == 0 && scanner_.accept('[')) {
      Operand list{.kind = Operand::Kind::List};
      do {
        list.items.push_back(read_target(defined));
      } while (scanner_.accept(','));
      if (!scanner_.accept(']')) scanner_.expected(R"("," or "]")");
      return list;
    }
    const size_t start = scanner_.position();
    const std::string_view name = scanner_.take_word();
    if (name.empty()) scanner_.expected("a name for the result");
    if (name == "_") return Operand::of(oy_value_none());
    if (graph::named_literal(name)) scanner_.fail_at(start, "this word is a value, not a name.");
    defined.emplace_back(start, add_value(name));
    return Operand::of(defined.back().second);
  }

  void read_assignment() {
    std::vector<std::pair<size_t, ValueId>> defined;
    std::vector<Operand> targets;
    do {
      targets.push_back(read_target(defined));
    } while (scanner_.accept(','));
    if (!scanner_.accept('=')) scanner_.expected(R"("," or "=")");
    if (!is_call()) scanner_.expected("a call", "Write one such as \"aten::relu(x)\".");
    read_call().results = std::move(targets);
    // Only now, so that "x = aten::relu(x)" means what it does in Python.
    for (const auto& [start, value] : defined) scope_[fragment_.graph.values[value].name] = value;
  }

  void read_output() {
    const size_t start = scanner_.position();
    const Operand output = read_operand();
    std::vector<Operand>& outputs = fragment_.graph.body.outputs;
    if (output.kind != Operand::Kind::Computed ||
        std::ranges::count(fragment_.parameters, output.value) > 0 ||
        std::ranges::count(outputs, output.value, &Operand::value) > 0) {
      scanner_.fail_at(start, "only the result of a call can be returned, and each only once.");
    }
    outputs.push_back(output);
  }

  bool is_call() const {
    Scanner ahead = scanner_;
    return !ahead.take_word().empty() && (ahead.peek() == ':' || ahead.peek() == '.');
  }

  Node& read_call() {
    const size_t start = scanner_.position();
    std::string name;
    while (!scanner_.peek_word().empty()) {
      name += scanner_.take_word();
      const char* separator = scanner_.accept("::") ? "::" : scanner_.accept('.') ? "." : "";
      if (*separator == '\0') break;
      name += separator;
    }
    Node node;
    try {
      node.op = graph::operator_name_of(name);
    } catch (const Error&) {
      scanner_.fail_at(start, "this is no operator's name. Write it like \"aten::add.Tensor\".");
    }
    if (!scanner_.accept('(')) scanner_.expected("\"(\" and the arguments");
    read_items(')', [&] { read_argument(node); });
    if (calls().size() == kMaxCalls) {
      scanner_.fail_at(start, fmt::format("a pattern can have at most {} calls.", kMaxCalls));
    }
    starts_.push_back(start);
    return calls().emplace_back(std::move(node));
  }

  template <class ReadItem>
  void read_items(char closer, const ReadItem& read_item) {
    while (!scanner_.accept(closer)) {
      read_item();
      if (scanner_.accept(',') || scanner_.peek() == closer) continue;
      scanner_.expected(fmt::format(R"("," or "{}")", closer),
                        "A pattern has no arithmetic: call an operator for that.");
    }
  }

  void read_argument(Node& node) {
    Scanner ahead = scanner_;
    std::string keyword(ahead.take_word());
    if (!keyword.empty() && ahead.accept('=')) {
      scanner_ = ahead;
    } else if (!node.arguments.empty() && !node.arguments.back().name.empty()) {
      scanner_.expected("a keyword", "Arguments by position come first.");
    } else {
      keyword.clear();
    }
    Operand operand = read_operand();
    node.arguments.push_back({std::move(keyword), std::move(operand)});
  }

  Operand read_operand() {
    if (scanner_.depth() > kMaxNesting) {
      scanner_.fail_at(
          scanner_.position(),
          fmt::format("this nests more than {} deep. Give the inner part a name.", kMaxNesting));
    }
    if (is_call()) {
      Node& call = read_call();
      call.results = {Operand::of(add_value(""))};
      return call.results[0];
    }
    if (scanner_.accept('[')) {
      std::vector<Operand> items;
      read_items(']', [&] { items.push_back(read_operand()); });
      return Operand::list_of(std::move(items));
    }
    if (scanner_.peek() == '"' || scanner_.peek() == '\'') {
      const std::string text = read_string();
      return Operand::of(oy_value_string(text.data(), static_cast<uint32_t>(text.size())));
    }
    if (scanner_.peek_word().empty()) return Operand::of(read_number());
    const size_t start = scanner_.position();
    const std::string word(scanner_.take_word());
    if (scanner_.accept('(')) return read_constructor(word, start);
    if (const std::optional<oy_value> literal = graph::named_literal(word)) {
      return Operand::of(*literal);
    }
    const auto [known, is_new] = scope_.try_emplace(word);
    if (is_new) known->second = fragment_.parameters.emplace_back(add_value(word));
    return Operand::of(known->second);
  }

  // `tensor(2.0)` and `device("cpu")`, as a printed program has them.
  Operand read_constructor(std::string_view word, size_t start) {
    if (word != "tensor" && word != "device") {
      scanner_.fail_at(start, fmt::format("this needs a namespace, as in \"aten::{}\".", word));
    }
    const Operand inside =
        word == "tensor" ? read_operand()
                         : Operand::of(oy_value_device(to_c(Device::parse(&kHost, read_string()))));
    if (!scanner_.accept(')')) scanner_.expected("\")\"");
    return inside;
  }

  std::string read_string() {
    Parameter text{.name = "text", .type = {TypeKind::String}};
    if (scanner_.peek() != '"' && scanner_.peek() != '\'') scanner_.expected("a string");
    parse_default(scanner_, text);
    return std::get<std::string>(text.default_value.value_or(Literal{}).value);
  }

  oy_value read_number() {
    const std::string_view text = scanner_.rest();
    double real = 0;
    int64_t whole = 0;
    const auto as_real = std::from_chars(text.begin(), text.end(), real);
    const auto as_whole = std::from_chars(text.begin(), text.end(), whole);
    if (as_real.ptr == text.data()) scanner_.expected("a name, a call or a value");
    const bool is_whole = as_whole.ptr == as_real.ptr;
    if ((is_whole ? as_whole : as_real).ec != std::errc()) {
      scanner_.fail_at(scanner_.position(), "this number does not fit in 64 bits.");
    }
    scanner_.advance(as_real.ptr - text.data());
    return is_whole ? oy_value_int(whole) : oy_value_float(real);
  }

  void require_all_used() {
    const std::vector<bool> used = graph::find_used(fragment_.graph);
    for (size_t i = 0; i < calls().size(); ++i) {
      bool is_used = false;
      graph::for_each_result(calls()[i], [&](ValueId value) { is_used |= used[value]; });
      if (!is_used) scanner_.fail_at(starts_[i], "nothing uses or returns what this call gives.");
    }
  }

  Scanner scanner_;
  Fragment fragment_;
  std::map<std::string, ValueId> scope_;
  std::vector<size_t> starts_;  // of each call in the text
};

}  // namespace

Fragment parse_fragment(std::string_view text) { return FragmentParser(text).run(); }

}  // namespace opyard::core
