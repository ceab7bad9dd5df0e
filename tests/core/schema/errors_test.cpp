#include "tests/support/errors.hpp"

#include "core/schema/schema.hpp"

namespace opyard::core {
namespace {

std::string message_for(const std::string& text) {
  try {
    return "accepted " + to_string(parse_schema(text));
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), OY_INVALID_ARGUMENT);
    return error.what();
  }
}

// The "@" marks where the error must point.
void expect_error(std::string text, const std::string& part) {
  const size_t mark = text.find('@');
  const std::string message = message_for(text.erase(mark, 1));
  EXPECT_THAT(message, testing::StartsWith("column " + std::to_string(mark + 1) + ": "));
  EXPECT_THAT(message.substr(0, message.find('\n')), testing::HasSubstr(part));
}

void expect_argument_error(const std::string& text, const std::string& part) {
  expect_error("f(" + text + ") -> ()", part);
}

std::string repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST(SchemaError, ShowsTheLineAndCountsCharacters) {
  EXPECT_EQ(message_for("f(str s='é€',\tdouble x) -> ()\r\n"),
            "column 15: unknown type \"double\". Did you mean \"float\"?\n"
            "  f(str s='é€', double x) -> ()\n"
            "                ^");
  EXPECT_EQ(message_for("f(int a,\r\n  int a,\r\n  int b) -> ()"),
            "line 2, column 7: two arguments are named \"a\". Rename one.\n"
            "    int a,\n"
            "        ^");
  EXPECT_THAT(message_for("f(int a\n\n"), testing::StartsWith("column 8: "));
  EXPECT_THAT(message_for("f()\n-> ()"), test::HasAll("line 1, column 4: ", "only inside"));
}

TEST(SchemaError, CutsALongLineAndHidesControlCharacters) {
  const std::string space(5000, ' ');
  const std::string shown(100, ' ');
  EXPECT_EQ(message_for("f(" + space + "\x1b" + space + ") -> ()"),
            "column 5003: expected a type such as Tensor or int, found the byte 0x1b.\n  ..." +
                shown + "?" + shown.substr(1) + "...\n     " + shown + "^");
}

TEST(SchemaError, Names) {
  expect_error("@", "expected an operator name");
  expect_error("a::@(int x) -> ()", "name after \"::\"");
  expect_error("a::b@::f() -> ()", "do not nest");
  expect_error("a::@2f() -> ()", "cannot start with a digit");
  expect_error("my@-op() -> ()", "letters, digits and underscores");
  expect_error("f.@default() -> ()", "Remove \".default\"");
  expect_error("f.@__x() -> ()", "two underscores");
  expect_error("f.@() -> ()", "an overload name");
  expect_error("a::f@", "and the arguments");
  expect_argument_error("int @in", "reserved word");
  expect_argument_error("int @NoneType", "reserved word");
  expect_argument_error("Tensor @α", "only ASCII");
  expect_argument_error("Tensor@", "a name after the type");
  expect_error("f() -> (int a, int @a)", "two results are named \"a\"");
}

TEST(SchemaError, Punctuation) {
  expect_error("f(int x)@", "\"-> ()\"");
  expect_error("f(int x) @=> int", "found \"=>\"");
  expect_error("f(int x) @→ int", "Write the arrow as \"->\"");
  expect_error("f(int x) @- > int", "no space");
  expect_error("f(int x)@) -> int", "extra parenthesis");
  expect_error("f(int x @-> int", "or \")\"");
  expect_error("f() ->@", "expected the results");
  expect_error("f() -> int@;", "no semicolon");
  expect_error("f() -> int@, int", "in parentheses");
  expect_error("f() -> int n@=1", "a result cannot have a default");
  expect_argument_error("int x,@", "extra comma");
  expect_argument_error("int x @int y", "comma missing");
  expect_argument_error("int@\u00a0x", "no-break space");
  expect_argument_error("...@, int x", "Nothing can follow");
  expect_argument_error("int x=@1, ...", "take no defaults");
  expect_argument_error("int a=1, @int b", "\"b\" has no default");
}

TEST(SchemaError, TranslatesTypesFromPythonAndCxx) {
  for (const auto& [theirs, ours] : std::vector<std::pair<std::string, std::string>>{
           {"int64_t", "int"},
           {"std::string", "str"},
           {"tensor", "Tensor"},
           {"Tesnor", "Tensor"},
           {"Symint", "SymInt"},
           {"torch.Tensor", "Tensor"},
           {"const at::Tensor&", "Tensor"},
           {"Optional[Tensor]", "Tensor?"},
           {"List[int]", "int[]"},
           {"list[Optional[Tensor]]", "Tensor?[]"},
           {"Tuple[int, str]", "(int, str)"},
           {"std::optional<std::vector<double>>", "float[]?"}}) {
    expect_argument_error("@" + theirs + " x", "Did you mean \"" + ours + "\"?");
    expect_argument_error("@" + theirs + " x", "unknown type \"" + theirs + "\"");
    expect_argument_error("@x: " + theirs, "Write \"" + ours + " x\"");
  }
  expect_argument_error("@dtype: ScalarType", "Write \"ScalarType dtype\"");
  expect_argument_error("@weights", "\"Tensor weights\"");
  expect_argument_error("@Widget w", "The usual ones are Tensor");
  expect_argument_error("@Dict(str, int) d", "TorchScript");
  expect_argument_error("Tensor@& x", "no references");
}

TEST(SchemaError, TypesAndAnnotations) {
  expect_argument_error("int[@n] k", "or a length");
  expect_argument_error("int[2 @k", "close the list");
  expect_argument_error("int[2]@[3] k", "only the outermost");
  expect_argument_error("None@? x", "cannot be optional");
  expect_argument_error("(int @a, int b) t", "no names");
  expect_argument_error("Tensor(@!) x", "Tensor(a!)");
  expect_argument_error("Tensor(a! @x", "close the alias");
  expect_argument_error("Tensor?@(a!) x", "before the \"?\"");
  expect_argument_error("(Tensor@(a), int) t", "cannot be annotated");
}

TEST(SchemaError, DefaultsMustFitTheirType) {
  expect_argument_error("int n=@1.5", "a whole number");
  expect_argument_error("int n=@1e3", "a whole number");
  expect_argument_error("int n=@'1'", "a whole number");
  expect_argument_error("int n=@", "a whole number");
  expect_argument_error("int n=@+1", "Remove the sign");
  expect_argument_error("int n=@mean", "\"Mean\"?");
  expect_argument_error("float x=@True", "a finite number");
  expect_argument_error("float x=-@inf", "a finite number");
  expect_argument_error("complex x=@1", "imaginary");
  expect_argument_error("bool b=@true", "\"True\"?");
  expect_argument_error("bool b=@0", "\"False\"?");
  expect_argument_error("int? n=@nullptr", "\"None\"?");
  expect_argument_error("Tensor x=@None", "\"Tensor? x=None\"");
  expect_argument_error("Tensor? x=@0", "Write None");
  expect_argument_error("Tensor[] x=@[]", "\"Tensor[]? x=None\"");
  expect_argument_error("int[]? k=@[1]", "Write None");
  expect_argument_error("int[] k=@1", "square brackets");
  expect_argument_error("int[2] k=@(1, 1)", "square brackets");
  expect_argument_error("int[] k=[1, @0.5]", "a whole number");
  expect_argument_error("int[] k=[1,@]", "Remove the comma");
  expect_argument_error("int[] k=[1 @2]", "in the list");
  expect_argument_error("ScalarType t=@strided", "long, float");
  expect_argument_error("Layout l=@-1", "number for a layout");
  expect_argument_error("str s=@mean", "quotation marks");
  expect_argument_error("str s=@“a”", "straight quotation marks");
  expect_argument_error("Device d=@'cuda:x'", "not a device");
}

TEST(SchemaError, MalformedLiterals) {
  for (const std::string number : {"0x10", "1_000", "1.5f", "1.2.3", "1e", "."}) {
    expect_argument_error("int n=@" + number, "not a decimal number");
    expect_argument_error("float n=@" + number, "not a decimal number");
  }
  expect_argument_error("int n=@9223372036854775808", "out of range for a 64-bit int");
  expect_argument_error("float x=@-1e999", "out of range for a 64-bit float");
  expect_argument_error("float x=@1e-320", "out of range");
  expect_argument_error("str s=@'abc", "never ends");
  for (const std::string escape : {"\\d", "\\x41", "\\0", "\\400"}) {
    expect_argument_error("str s='a@" + escape + "'", "unknown escape");
  }
  expect_error("f(str s='@\\", "unknown escape");
}

TEST(SchemaError, SizesAreBounded) {
  expect_argument_error("int[@1025] k=1", "at most 1024");
  expect_argument_error("int[@99999999999999999999] k=1", "at most 1024");
  expect_argument_error("int" + repeat("[]", 32) + "@" + repeat("[]", 100000) + " x", "32 deep");
  expect_argument_error(repeat("(", 32) + "@" + repeat("(", 100000), "32 deep");
  expect_argument_error("@" + repeat("List[", 100000), "unknown type");
  expect_error("f() -> (" + repeat("int, ", 1024) + "@int)", "at most 1024");
  EXPECT_THAT(message_for(std::string(1 << 20, 'f') + "() -> ()"),
              testing::HasSubstr("has 1048584 bytes, and the limit is 1048576"));
  EXPECT_THAT(message_for("f(int" + repeat("[]", 31) + "[1024] x) -> ()"),
              testing::StartsWith("accepted"));
}

}  // namespace
}  // namespace opyard::core
