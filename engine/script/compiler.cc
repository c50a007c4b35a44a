#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/script/lexer.h"
#include "grove/engine/script/script.h"
#include "grove/engine/script/shortcut.h"

namespace grove::engine::internal {
namespace {

// Loosest first.
enum Level : uint8_t {
  kAssignment,
  kOr,
  kAnd,
  kComparison,
  kBitOr,
  kBitAnd,
  kSum,
  kProduct,
  kPrefix
};

struct Operator {
  std::string_view symbol;
  Level level;
  Op op;
};

constexpr auto kOperators = std::to_array<Operator>({
    {":=", kAssignment, Op::kDefine},
    {"=", kAssignment, Op::kAssign},
    {"+=", kAssignment, Op::kAdd},
    {"-=", kAssignment, Op::kSubtract},
    {"*=", kAssignment, Op::kMultiply},
    {"/=", kAssignment, Op::kDivide},
    {"||", kOr, Op::kOr},
    {"&&", kAnd, Op::kAnd},
    {"==", kComparison, Op::kEqual},
    {"!=", kComparison, Op::kNotEqual},
    {"<", kComparison, Op::kLess},
    {"<=", kComparison, Op::kLessEqual},
    {">", kComparison, Op::kGreater},
    {">=", kComparison, Op::kGreaterEqual},
    {"|", kBitOr, Op::kBitOr},
    {"^", kBitOr, Op::kBitXor},
    {"&", kBitAnd, Op::kBitAnd},
    {"+", kSum, Op::kAdd},
    {"-", kSum, Op::kSubtract},
    {"..", kSum, Op::kJoin},
    {"*", kProduct, Op::kMultiply},
    {"/", kProduct, Op::kDivide},
    {"-", kPrefix, Op::kNegate},
    {"!", kPrefix, Op::kNot},
    {"~", kPrefix, Op::kComplement},
});

const Operator* OperatorAt(const Token& token, Level level) {
  if (token.kind != Token::Kind::kSymbol) return nullptr;
  if (const char first = token.text.front(); first == '(' || first == ')' || first == ';')
    return nullptr;
  for (const Operator& candidate : kOperators) {
    if (candidate.level == level && candidate.symbol == token.text) return &candidate;
  }
  return nullptr;
}

// Recursive descent, straight to code. Each rule is given the first register that is free, and
// returns where its value will be. After an error, every token reads as the end.
class Compiler {
 public:
  Compiler(std::span<const Token> tokens,
           const std::function<KeyIndex(std::string_view)>& index_of_key)
      : rest_(tokens),
        index_of_key_(index_of_key),
        writes_(std::any_of(tokens.begin(), tokens.end(),
                            [](const Token& token) { return OperatorAt(token, kAssignment); })) {}

  std::variant<Script, ScriptError> Compile() && {
    script_.tokens = rest_.size();
    bool empty = true;
    while (Peek().kind != Token::Kind::kEnd) {
      if (Accept(";")) continue;
      // A statement that is only a name still reads it.
      if (script_.result.from == Operand::From::kKey) Move(script_.result, 0);
      script_.result = Assignment(0);
      empty = false;
    }
    if (empty) Fail("the script is empty");
    if (error_) return *std::move(error_);
    script_.simple = FindSimpleTest(script_);
    std::sort(script_.reads.begin(), script_.reads.end());
    script_.reads.erase(std::unique(script_.reads.begin(), script_.reads.end()),
                        script_.reads.end());
    return std::move(script_);
  }

 private:
  const Token& Peek() const { return rest_.front(); }

  const Token& Take() {
    const Token& token = Peek();
    if (rest_.size() > 1) rest_ = rest_.subspan(1);
    return token;
  }

  bool Accept(std::string_view symbol) {
    if (Peek().kind != Token::Kind::kSymbol || Peek().text != symbol) return false;
    Take();
    return true;
  }

  Operand Fail(std::string message) {
    if (!error_) error_ = ScriptError{Peek().column, std::move(message)};
    rest_ = rest_.last(1);
    return {};
  }

  Operand Expected(std::string_view what) {
    return Fail(Cat("expected ", what, ", but found ",
                    Peek().kind == Token::Kind::kEnd ? "the end" : Quote(Peek().text)));
  }

  Operand Emit(Op op, const Token& at, uint32_t free, Operand a, Operand b) {
    script_.code.push_back({op, at.column, free, a, b});
    script_.registers = std::max(script_.registers, free + 1);
    return {Operand::From::kRegister, free};
  }

  Operand Move(Operand value, uint32_t free) {
    if (value.from == Operand::From::kRegister && value.index == free) return value;
    return Emit(Op::kMove, Peek(), free, value, value);
  }

  size_t Jump(Op op, const Token& at, Operand test) {
    script_.code.push_back({op, at.column, 0, test, test});
    return script_.code.size() - 1;
  }

  void Land(size_t jump) { script_.code[jump].target = script_.code.size(); }

  Operand ReadKey(std::string_view name) {
    script_.reads.push_back(index_of_key_(name));
    return {Operand::From::kKey, script_.reads.back()};
  }

  Operand Nested(Operand (Compiler::*rule)(uint32_t), uint32_t free) {
    if (nesting_ == kMaxScriptNesting) {
      return Fail(Cat("the script nests more than ", kMaxScriptNesting, " deep"));
    }
    ++nesting_;
    const Operand value = (this->*rule)(free);
    --nesting_;
    return value;
  }

  Operand Assignment(uint32_t free) {
    const Operator* assign =
        Peek().kind == Token::Kind::kName ? OperatorAt(rest_[1], kAssignment) : nullptr;
    if (assign == nullptr) {
      const Operand value = Choice(free);
      return OperatorAt(Peek(), kAssignment) ? Fail("only a name can be assigned to") : value;
    }
    const Token& name = Take();
    const Token& at = Take();
    Operand value = Nested(&Compiler::Assignment, free);
    if (assign->op != Op::kDefine && assign->op != Op::kAssign) {
      value = Emit(assign->op, at, free, ReadKey(name.text), value);
    }
    const KeyIndex key = index_of_key_(name.text);
    const Op store = assign->op == Op::kDefine ? Op::kDefine : Op::kAssign;
    script_.code.push_back({store, at.column, key, value, value});
    return Move({Operand::From::kKey, key}, free);
  }

  Operand Choice(uint32_t free) {
    const Operand test = Binary(kOr, free);
    const Token& at = Peek();
    if (!Accept("?")) return test;
    const size_t to_else = Jump(Op::kJumpUnless, at, test);
    const Operand result = Move(Nested(&Compiler::Assignment, free), free);
    const size_t to_end = Jump(Op::kJump, at, result);
    if (!Accept(":")) return Expected("\":\"");
    Land(to_else);
    Move(Nested(&Compiler::Choice, free), free);
    Land(to_end);
    return result;
  }

  Operand Binary(Level level, uint32_t free) {
    if (level == kPrefix) return Prefix(free);
    const auto tighter = static_cast<Level>(level + 1);
    Operand left = Binary(tighter, free);
    if (level == kComparison) return Comparisons(left, free);
    while (const Operator* binary = OperatorAt(Peek(), level)) {
      const Token& at = Take();
      left = Emit(binary->op, at, free, left, Binary(tighter, free + 1));
    }
    return left;
  }

  // `a < b < c` compares each pair of neighbours, up to the first that is false.
  Operand Comparisons(Operand left, uint32_t free) {
    Operand result = left;
    std::vector<size_t> exits;
    while (const Operator* comparison = OperatorAt(Peek(), kComparison)) {
      const Token& at = Take();
      const Operand right = Binary(kBitOr, free + 2);
      result = Emit(comparison->op, at, free, left, right);
      if (!OperatorAt(Peek(), kComparison)) break;
      exits.push_back(Jump(Op::kJumpUnless, at, result));
      left = Move(right, free + 1);
    }
    for (const size_t exit : exits) Land(exit);
    return result;
  }

  Operand Prefix(uint32_t free) {
    if (const Operator* prefix = OperatorAt(Peek(), kPrefix)) {
      const Token& at = Take();
      const Operand value = Nested(&Compiler::Prefix, free);
      return Emit(prefix->op, at, free, value, value);
    }
    if (Accept("(")) {
      const Operand value = Nested(&Compiler::Assignment, free);
      return Accept(")") ? value : Expected("\")\"");
    }
    if (Peek().kind == Token::Kind::kName) {
      // An assignment further on in the expression must not change what was read here.
      const Operand key = ReadKey(Take().text);
      return writes_ ? Move(key, free) : key;
    }
    if (Peek().kind != Token::Kind::kLiteral) return Expected("a value");
    script_.constants.push_back(Take().literal);
    return {Operand::From::kConstant, static_cast<uint32_t>(script_.constants.size() - 1)};
  }

  std::span<const Token> rest_;
  const std::function<KeyIndex(std::string_view)>& index_of_key_;
  const bool writes_;
  size_t nesting_ = 0;
  Script script_;
  std::optional<ScriptError> error_;
};

}  // namespace

std::variant<Script, ScriptError> CompileScript(
    std::string_view source, const std::function<KeyIndex(std::string_view)>& index_of_key,
    const std::function<std::optional<double>(std::string_view)>& find_enum) {
  if (source.size() > kMaxScriptBytes) {
    return ScriptError{1, Cat("a script has at most ", kMaxScriptBytes, " bytes")};
  }
  std::variant<std::vector<Token>, ScriptError> tokens = Tokenize(source);
  if (auto* error = std::get_if<ScriptError>(&tokens)) return std::move(*error);
  for (Token& token : std::get<std::vector<Token>>(tokens)) {
    if (token.kind != Token::Kind::kName) continue;
    if (const std::optional<double> constant = find_enum(token.text)) {
      token.kind = Token::Kind::kLiteral;
      token.literal = Value::Number(*constant);
    }
  }
  return Compiler(std::get<std::vector<Token>>(tokens), index_of_key).Compile();
}

}  // namespace grove::engine::internal
