// Turns the text of a kernel into a Program. Every call is inlined, so nothing needs a stack.
#include <algorithm>
#include <map>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/instructions/decoders.hpp"
#include "tests/plugins/cuda/stand_in/ptx/symbols.hpp"

namespace opyard::ptx {
namespace {

// Labels that no PTX can spell.
constexpr std::string_view kFunctionEnd = "(end of the function)";
constexpr std::string_view kPastGuarded = "(past the guarded instruction)";

std::vector<std::string_view> names_until(Tokens& tokens, std::string_view end) {
  std::vector<std::string_view> names;
  while (!tokens.take(end)) {
    if (!names.empty()) tokens.expect(",");
    names.push_back(tokens.next());
  }
  return names;
}

class Assembler {
 public:
  Assembler(const Module& module, Program& program)
      : module_(module), program_(program), symbols_(module, program) {}

  void kernel(Tokens tokens) {
    source_ = tokens.peek().data();
    open_scope();
    tokens.skip_past("(");
    while (!tokens.take(")")) {
      tokens.skip_past(".param");
      symbols_.declare_kernel_parameter(tokens);
    }
    while (!tokens.take("{")) {
      const std::string_view word = tokens.next();
      if (word != ".maxntid" && word != ".reqntid") continue;
      program_.most_threads = tokens.number();
      while (tokens.take(",")) program_.most_threads *= tokens.number();
    }
    body(tokens);
    emit({.flow = Flow::Exit});
    close_scope();
  }

  const char* source() const { return source_; }

 private:
  struct Jump {
    size_t instruction;
    size_t target;
    std::string_view label;
  };

  struct Labels {
    std::unordered_map<std::string_view, uint32_t> places;
    std::vector<Jump> jumps;
  };

  void open_scope() {
    symbols_.open_scope();
    labels_.emplace_back();
  }

  // Jumps to a label that this scope lacks are left to the one around it.
  void close_scope() {
    symbols_.close_scope();
    const Labels inner = std::move(labels_.back());
    labels_.pop_back();
    for (const Jump& jump : inner.jumps) {
      if (const auto found = inner.places.find(jump.label); found != inner.places.end()) {
        program_.code[jump.instruction].targets[jump.target] = found->second;
      } else if (labels_.empty()) {
        unsupported(fmt::format("the label {}", jump.label));
      } else {
        labels_.back().jumps.push_back(jump);
      }
    }
  }

  void place(std::string_view label) {
    labels_.back().places[label] = static_cast<uint32_t>(program_.code.size());
  }

  void emit(Instruction instruction) {
    instruction.source = source_;
    program_.code.push_back(std::move(instruction));
  }

  void branch(std::optional<Operand> guard, const std::vector<std::string_view>& labels,
              std::optional<Operand> choice = {}) {
    for (size_t target = 0; target < labels.size(); ++target) {
      labels_.back().jumps.push_back({program_.code.size(), target, labels[target]});
    }
    emit({.flow = Flow::Branch,
          .guard = guard,
          .subject = choice,
          .targets = std::vector<uint32_t>(labels.size())});
  }

  // Lanes that fail the guard branch around all that `emit_all` emits.
  template <class Emit>
  void guarded(std::optional<Operand> guard, Emit emit_all) {
    if (!guard) return emit_all();
    open_scope();
    guard->is_negated = !guard->is_negated;
    branch(guard, {kPastGuarded});
    emit_all();
    place(kPastGuarded);
    close_scope();
  }

  // Reads up to the closing brace.
  void body(Tokens& tokens) {
    while (!tokens.take("}")) {
      source_ = tokens.peek().data();
      if (tokens.take("{")) {
        open_scope();
        body(tokens);
        close_scope();
      } else if (tokens.peek().starts_with('.')) {
        directive(tokens);
      } else if (!tokens.take(";")) {
        labelled_or_instruction(tokens);
      }
    }
  }

  void directive(Tokens& tokens) {
    if (tokens.take(".reg")) return symbols_.declare_registers(tokens);
    if (tokens.take(".local")) return symbols_.declare_local(tokens, Symbol::Variable);
    if (tokens.take(".param")) return symbols_.declare_local(tokens, Symbol::CallParameter);
    if (tokens.take(".shared")) return symbols_.declare_shared(tokens);
    if (tokens.take(".pragma")) return tokens.skip_past(";");
    if (tokens.peek().starts_with(".reg.")) return split_declaration(tokens);
    unsupported(fmt::format("the directive {}", tokens.peek()));
  }

  // NVIDIA's headers also write `.reg.b16 low, high;`.
  void split_declaration(Tokens& tokens) {
    const char* type = tokens.peek().data() + std::string_view(".reg").size();
    tokens.skip_past(";");
    Tokens rest({type, tokens.peek().begin()});
    symbols_.declare_registers(rest);
  }

  void labelled_or_instruction(Tokens& tokens) {
    std::optional<Operand> guard;
    if (tokens.take("@")) guard = argument(tokens).parts.front();
    const std::string_view word = tokens.next();
    if (!tokens.take(":")) return instruction(word, guard, tokens);
    if (!tokens.take(".branchtargets")) return place(word);
    branch_tables_[word] = names_until(tokens, ";");
  }

  void instruction(std::string_view opcode, std::optional<Operand> guard, Tokens& tokens) {
    const std::string_view name = opcode.substr(0, opcode.find('.'));
    if (name == "bra") return branch(guard, {tokens.next()});
    if (name == "ret" && call_depth_ > 0) return branch(guard, {kFunctionEnd});
    if (name == "ret" || name == "exit") return emit({.flow = Flow::Exit, .guard = guard});
    if (name == "call") return guarded(guard, [&] { call(tokens); });
    if (name == "brx") {
      const Operand choice = argument(tokens).parts.front();
      tokens.expect(",");
      return branch(guard, branch_tables_.at(tokens.next()), choice);
    }
    std::vector<Argument> arguments;
    while (!tokens.take(";")) {
      if (!arguments.empty()) tokens.expect(",");
      arguments.push_back(argument(tokens));
    }
    Instruction decoded = decode(Statement(opcode, std::move(arguments)));
    if (decoded.flow != Flow::Next) return guarded(guard, [&] { emit(std::move(decoded)); });
    decoded.guard = guard;
    emit(std::move(decoded));
  }

  Argument argument(Tokens& tokens) {
    Argument result;
    if (tokens.take("{")) {
      do add_part(tokens, result);
      while (tokens.take(","));
      tokens.expect("}");
    } else if (tokens.take("[")) {
      add_part(tokens, result);
      if (tokens.take("+")) result.offset = tokens.number();
      tokens.expect("]");
    } else {
      do add_part(tokens, result);
      while (tokens.take("|"));
    }
    return result;
  }

  void add_part(Tokens& tokens, Argument& argument) {
    if (tokens.is_at_number()) return argument.parts.push_back(symbols_.constant(tokens.number()));
    const bool is_negated = tokens.take("!");
    Symbol symbol = symbols_.find(tokens.next());
    if (symbol.kind != Symbol::Register) {
      symbol.operand = symbols_.constant(symbol.address + (tokens.take("+") ? tokens.number() : 0));
    }
    symbol.operand.is_negated = is_negated;
    argument.parts.push_back(symbol.operand);
    argument.is_call_parameter = symbol.kind == Symbol::CallParameter;
  }

  // As in `call (result), function, (first, second)`.
  void call(Tokens& tokens) {
    std::vector<Symbol> given;
    const auto read_list = [&] {
      for (const std::string_view name : names_until(tokens, ")")) {
        given.push_back(symbols_.find(name));
      }
    };
    if (tokens.take("(")) {
      read_list();
      tokens.expect(",");
    }
    const std::string_view function = tokens.next();
    if (tokens.take(",") && tokens.take("(")) read_list();
    tokens.expect(";");
    const std::string_view definition = module_.definition(function);
    if (!definition.empty()) return inline_function(Tokens(definition), given);
    emit({.action = trap(fmt::format("it calls {}, which the module does not define", function))});
  }

  // Its parameters become other names for the caller's.
  void inline_function(Tokens tokens, const std::vector<Symbol>& given) {
    constexpr int kDeepest = 16;
    if (++call_depth_ > kDeepest) unsupported("recursion");
    open_scope();
    for (const Symbol& symbol : given) {
      tokens.skip_past(".param");
      symbols_.define(Declaration(tokens).name, symbol);
    }
    tokens.skip_past("{");
    body(tokens);
    place(kFunctionEnd);
    close_scope();
    --call_depth_;
  }

  const Module& module_;
  Program& program_;
  Symbols symbols_;
  std::vector<Labels> labels_;
  std::map<std::string_view, std::vector<std::string_view>> branch_tables_;
  int call_depth_ = 0;
  const char* source_ = nullptr;
};

}  // namespace

Program assemble(const Module& module, std::string_view kernel) {
  const std::string_view definition = module.definition(kernel);
  if (!definition.starts_with(".entry")) unsupported(fmt::format("the kernel {}", kernel));
  Program program{.name = std::string(kernel), .text = module.text()};
  Assembler assembler(module, program);
  try {
    assembler.kernel(Tokens(definition));
  } catch (const Fault& fault) {
    fail(fault.kind, 0, "{}, at {}", fault.what(), program.describe(assembler.source()));
  }
  return program;
}

}  // namespace opyard::ptx
