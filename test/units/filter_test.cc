#include "shm/filter/filter.h"

#include <fnmatch.h>

#include <array>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <random>

#include "shm/filter/glob.h"
#include "shm/filter/parser.h"
#include "test/support/text.h"

namespace shmtrace::test {
namespace {

using namespace shm;

struct Field {
  FieldType type{};
  FieldValue value;
};
using Fields = std::map<std::string, Field, std::less<>>;

Field scalar(FieldType type, uint64_t raw) { return {type, {.bits = extend_scalar(type, raw)}}; }
Field i64(int64_t value) { return scalar(FieldType::kI64, uint64_t(value)); }
Field u64(uint64_t value) { return scalar(FieldType::kU64, value); }
Field f32(float value) { return scalar(FieldType::kF32, std::bit_cast<uint32_t>(value)); }
Field f64(double value) { return scalar(FieldType::kF64, std::bit_cast<uint64_t>(value)); }
Field text(const char* value) {
  return {FieldType::kString, {.data = value, .size = value == nullptr ? 0 : uint32_t(std::strlen(value))}};
}

struct Source {
  FieldType type(size_t i) const { return fields.at(i).type; }
  FieldValue value(size_t i) const { return fields.at(i).value; }
  static int32_t tid() { return 4242; }
  static int32_t pid() { return 4200; }
  static int32_t cpu() { return 3; }
  std::string_view thread_name() {
    ++name_reads;
    return "worker-3";
  }

  std::array<Field, kMaxFilterFields> fields;
  int name_reads = 0;
};

Source bind_fields(const Filter& filter, const Fields& fields) {
  Source source;
  for (size_t i = 0; i < filter.field_count; ++i) {
    source.fields.at(i) = fields.at(std::string(filter.field_name(i)));
  }
  return source;
}

bool passes(const std::string& expression, const Fields& fields = {}) {
  const Filter filter = parse_filter(expression);
  Source source = bind_fields(filter, fields);
  return evaluate(filter, source);
}

bool passes(const std::string& expression, const Field& x) { return passes(expression, Fields{{"x", x}}); }

std::string refusal(const std::string& expression) {
  EXPECT_THROW(parse_filter(expression), std::invalid_argument);
  return error_of([&] { parse_filter(expression); });
}

std::string repeat(const std::string& part, size_t count) {
  std::string whole;
  while (count-- > 0) whole += part;
  return whole;
}

TEST(GlobTest, AgreesWithFnmatchOnRandomPatterns) {
  std::mt19937 random(1);
  int matches = 0;
  for (int round = 0; round < 50'000; ++round) {
    std::string pattern;
    std::string subject;
    for (size_t n = random() % 6; n > 0; --n) {
      pattern += std::array{"a", "b", "*", "*", "?", "\\*", "\\\\", "\\a"}[random() % 8];
    }
    for (size_t n = random() % 7; n > 0; --n) subject += "aaab*\\"[random() % 6];
    const bool expected = fnmatch(pattern.c_str(), subject.c_str(), 0) == 0;
    ASSERT_EQ(glob_match(pattern, subject), expected) << pattern << " on " << subject;
    matches += expected ? 1 : 0;
  }
  EXPECT_GT(matches, 2000);
}

TEST(GlobTest, AQuestionMarkIsAWholeCharacterAndBracketsAreText) {
  EXPECT_TRUE(glob_match("gr??e", "größe"));
  EXPECT_FALSE(glob_match("*??", "€"));
  EXPECT_TRUE(glob_match("operator[]", "operator[]"));
  EXPECT_TRUE(glob_match("a\\", "a\\"));
}

TEST(GlobTest, ManyStarsDoNotTakeExponentialTime) {
  EXPECT_FALSE(glob_match(repeat("*a", 200) + "b", repeat("a", 60'000)));
}

TEST(FilterTest, AllZeroAcceptsEverything) {
  Source source;
  EXPECT_TRUE(evaluate(std::bit_cast<Filter>(std::array<char, sizeof(Filter)>{}), source));
}

TEST(FilterTest, MixedIntegersAndFloatsCompareExactly) {
  EXPECT_TRUE(passes("x > -1 && x == 0xFFFFFFFFFFFFFFFF && x < 18446744073709551616.0", u64(UINT64_MAX)));
  EXPECT_TRUE(passes("x < 0 && x != 0xffffffffffffffff && x == -0x1", i64(-1)));
  EXPECT_TRUE(passes("x == -9223372036854775808", i64(INT64_MIN)));
  EXPECT_TRUE(passes("x > 9007199254740992.0", i64((1L << 53) + 1)));
  EXPECT_TRUE(passes("x < 9007199254740993", f64(0x1p53)));
  EXPECT_TRUE(passes("x == 0 && x == -0 && x == 0.0 && !x", f64(-0.0)));
  EXPECT_TRUE(passes("x == true && x != false && x", scalar(FieldType::kBool, 1)));
}

TEST(FilterTest, AFloatFieldIsComparedWithTheFloatNearestToTheLiteral) {
  EXPECT_TRUE(passes("x == 0.1 && x <= .1 && !(x > 1e-1)", f32(0.1F)));
  EXPECT_FALSE(passes("x == 0.1", f64(0.1F)));
  EXPECT_TRUE(passes("x < 1e-60", f32(0)));
  EXPECT_TRUE(passes("x > 1e+60", f32(INFINITY)));
}

TEST(FilterTest, NanEqualsNothingAndRaisesNoFloatingPointFlag) {
  const Filter filter = parse_filter("x != x && x != 1.5 && !(x < 1 || x >= 1.5) && y != 0.5");
  Source source =
      bind_fields(filter, {{"x", f64(std::numeric_limits<double>::signaling_NaN())}, {"y", u64(~0UL)}});
  std::feclearexcept(FE_ALL_EXCEPT);
  const bool passed = evaluate(filter, source);
  EXPECT_EQ(std::fetestexcept(FE_ALL_EXCEPT), 0);
  EXPECT_TRUE(passed);
}

TEST(FilterTest, StringLiteralsAreGlobs) {
  EXPECT_TRUE(passes(R"(x == "/usr/*.h" && '*/?.h' == x && x != "/usr")", text("/usr/a.h")));
  EXPECT_TRUE(passes(R"(x == 'it\'s "\*"\\\n')", text("it's \"*\"\\\n")));
  EXPECT_FALSE(passes(R"(x == "\*")", text("a")));
}

TEST(FilterTest, AStringFieldIsNeverTakenAsAGlob) {
  EXPECT_FALSE(passes("a == b || b == a", {{"a", text("abc")}, {"b", text("a*")}}));
  EXPECT_TRUE(passes("a == b && a == $thread", {{"a", text("worker-3")}, {"b", text("worker-3")}}));
  EXPECT_TRUE(passes("a != b && b != a", {{"a", text("0")}, {"b", i64(0)}}));
}

TEST(FilterTest, ANullStringEqualsNothing) {
  EXPECT_TRUE(passes("x != '*' && x != '' && x != x && !x", text(nullptr)));
  EXPECT_TRUE(passes("x == '*' && x == '' && x == x && !x", text("")));
  EXPECT_TRUE(passes("x", text("0")));
}

TEST(FilterTest, TheThreadsNameIsReadOnlyIfItDecides) {
  EXPECT_TRUE(passes("$tid == 4242 && 4243 > $tid && $thread == 'worker-*'"));
  const Filter filter = parse_filter("x > 1 && $thread == 'main'");
  for (const int x : {1, 2}) {
    Source source = bind_fields(filter, {{"x", i64(x)}});
    EXPECT_FALSE(evaluate(filter, source));
    EXPECT_EQ(source.name_reads, x - 1);
  }
}

TEST(FilterTest, EachFieldIsListedOnceWithTheTypesThatSuitIt) {
  const Filter filter = parse_filter("n > 1 && path == '*.c' && any && n < 9");
  ASSERT_EQ(filter.field_count, 3);
  EXPECT_EQ(filter.field_name(1), "path");
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(filter.can_compare(i, FieldType::kPointer), i == 0 || i == 2);
    EXPECT_EQ(filter.can_compare(i, FieldType::kString), i == 1 || i == 2);
    EXPECT_FALSE(filter.can_compare(i, FieldType::kBytes));
    EXPECT_FALSE(filter.can_compare(i, array_of(FieldType::kU8)));
  }
}

TEST(FilterTest, AnErrorPointsAtItsColumn) {
  EXPECT_EQ(refusal("s == 'é'\t&& n = 3"),
            "bad filter at column 15: '=' is not an operator; did you mean '=='?\n"
            "  s == 'é' && n = 3\n"
            "                ^");
  const std::vector<std::string> lines =
      split_lines(refusal(repeat("a && ", 40) + "#" + repeat(" && a", 40)));
  EXPECT_LT(lines.at(1).size(), 81U);
  EXPECT_EQ(lines.at(1).find('#'), lines.at(2).find('^'));
}

TEST(FilterTest, EachMistakeIsExplained) {
  const std::map<std::string, std::string> mistakes = {
      {"", "1: expected a field"},
      {"a >", "4: expected a field"},
      {"a b", "3: expected '&&', '||' or the end"},
      {"1 < a < 3", "7: expected '&&', '||' or the end"},
      {"(a b)", "4: expected '&&', '||' or ')'"},
      {"a && (b", "6: this '(' is never closed"},
      {"a)", "2: this ')' closes nothing"},
      {"a + 1", "3: expected '&&', '||' or the end of the filter; there is no arithmetic"},
      {"a * 2", "3: unexpected character"},
      {"a[0]", "2: a filter cannot read the elements"},
      {"a & 1.5", "5: bit operators take only integers"},
      {"a | 'b'", "5: bit operators take only integers"},
      {"-'b' == a", "1: this operator takes a number"},
      {"a << 64", "6: a shift takes from 0 to 63 bits"},
      {"(a < 1) == b", "4: expected a bit operator or ')'"},
      {"a|(a|(a|(a|(a|(a|(a|(a|a)))))))", "1: a comparison holds at most 8 values"},
      {"$ctx.ip == 1", "1: there is no '$ctx.ip'"},
      {"a > 1lul", "5: '1lul' is not a number"},
      {"a == 'b\\'", "6: this string has no closing quote"},
      {"a < 'b'", "3: strings take only == and !="},
      {"$tid == 'b'", "6: a number cannot be compared with a string"},
      {"$pid == 1", "1: there is no '$pid'"},
      {"'a' == 'b'", "1: both sides are constants"},
      {"1", "2: expected one of =="},
      {"a == 1 || a == 'b'", "11: 'a' is used both as a number and as a string"},
      {"a > 10ms", "5: '10ms' is not a number"},
      {"a > 0x", "5: '0x' is not a number"},
      {"a > 1.2.3", "5: '1.2.3' is not a number"},
      {"a > 089", "5: '089' is not a number; a leading zero means octal"},
      {"a > 18446744073709551616", "5: '18446744073709551616' does not fit"},
      {"a > -9223372036854775809", "5: '-9223372036854775809' does not fit"},
      {"a > 1e999", "5: '1e999' is out of the range"},
  };
  for (const auto& [expression, message] : mistakes) {
    EXPECT_TRUE(contains(refusal(expression), "at column " + message));
  }
}

TEST(FilterTest, EachLimitCanBeReachedButNotPassed) {
  const std::string letters = repeat("a", 2048 - 5);
  EXPECT_TRUE(passes("x=='" + letters + "'", text(letters.c_str())));
  EXPECT_TRUE(contains(refusal("x=='" + letters + "a'"), "at most 2048 bytes"));
  EXPECT_TRUE(passes(repeat("x == 0 || ", 63) + "x == 1", i64(1)));
  EXPECT_TRUE(contains(refusal(repeat("x == 0 || ", 64) + "x == 1"), "at most 64 comparisons"));
  EXPECT_TRUE(passes(repeat("!(", 16) + "x" + repeat(")", 16), i64(1)));
  EXPECT_TRUE(contains(refusal(repeat("!(", 16) + "!x" + repeat(")", 16)), "at most 32 deep"));
  const std::string twelve = "a||b||c||d||e||f||g||h||i||j||k||l";
  EXPECT_EQ(parse_filter(twelve + "||a").field_count, 12);
  EXPECT_TRUE(contains(refusal(twelve + "||m"), "at most 12 fields"));
}

TEST(FilterTest, TakesLttngsOperatorsIntegersAndContexts) {
  for (const char* holds : {"x & 4",
                            "x & 6 == 4",
                            "!(x & 2)",
                            "(x | 2) == 14",
                            "x ^ 5 == 9",
                            "1 | x & 4 ^ 2 == 7",
                            "x >> 1 & 3 == 2",
                            "1 << x == 4096",
                            "x == 3 << 2",
                            "~x == -13",
                            "-x == -12",
                            "- -x == +12",
                            "x > -(13)",
                            "-x < -11.5",
                            "((x)) == 12",
                            "x == 014",
                            "x == 0b1100",
                            "x == 12u",
                            "x == 0xCULL",
                            "x == 12Lu",
                            "x > 0",
                            "x > 00",
                            "x > 0L",
                            "12 == (x & ~1)",
                            "-x >> 60 == 15",
                            "x << 60 == 0xc000000000000000",
                            "x & x == x",
                            "$ctx.vpid == 4200 && $ctx.vtid == $tid",
                            "$ctx.procname == 'worker-*'",
                            "1 << $ctx.cpu_id == 8",
                            "x > $ctx.cpu_id"}) {
    EXPECT_TRUE(passes(holds, i64(12))) << holds;
    EXPECT_FALSE(passes(std::string("!(") + holds + ")", i64(12))) << holds;
  }
  EXPECT_TRUE(passes("x == ~0", u64(UINT64_MAX)));
  EXPECT_TRUE(passes("-x == 0.1 && x == -(0.1)", f32(-0.1F)));
  EXPECT_FALSE(passes("1 << x != 0 || x == 64", i64(64)));
  EXPECT_FALSE(passes("!(1 >> x == 7)", i64(-1)));
  EXPECT_TRUE(parse_filter("-x > 1").can_compare(0, FieldType::kF64));
  EXPECT_FALSE(parse_filter("-x & 1 && x > 1").can_compare(0, FieldType::kF64));
  EXPECT_EQ(parse_filter("x == 1 << 4 && $ctx.vtid > 010").uses, 0);
  EXPECT_TRUE(contains(refusal("x" + repeat("|1", 1023)), "a compiled filter has at most"));
}

TEST(FilterTest, NamesWhatLttngWouldReadAnotherWay) {
  for (const char* differs : {"!a == 1", "!!a < 1", "!a & 1", "b && !(a) == 1", "s == 'a?'"})
    EXPECT_EQ(differences_from_lttng(differs).size(), 1U) << differs;
  for (const char* same : {"", "!(a == 1)", "!a && b == 1", "!(a & 1)", R"(s == 'a\?*')"})
    EXPECT_EQ(differences_from_lttng(same).size(), 0U) << same;
}

/// Makes random expressions and works out their answers in long double, which holds every operand exactly.
class Oracle {
 public:
  static_assert(std::numeric_limits<long double>::digits >= 64);

  struct Claim {
    std::string text;
    bool holds;
    int binding = 2;  ///< 0 for `||`, 1 for `&&`.
  };

  explicit Oracle(unsigned seed) : random_(seed) {
    for (const char* name : {"a", "b", "c", "d"}) fields_[name] = make_field();
  }

  const Fields& fields() const { return fields_; }

  Claim expression(int depth) {
    const uint64_t shape = depth == 0 ? 3 : random_() % 4;
    if (shape == 3) return comparison();
    const Claim left = expression(depth - 1);
    if (shape == 2) return {"!" + grouped(left, 2), !left.holds};
    const Claim right = expression(depth - 1);
    if (shape == 1) return {grouped(left, 1) + "&&" + grouped(right, 1), left.holds && right.holds, 1};
    return {grouped(left, 0) + " || " + grouped(right, 0), left.holds || right.holds, 0};
  }

 private:
  struct Operand {
    std::string text;
    long double value;
  };

  std::string grouped(const Claim& claim, int binding) {
    return claim.binding < binding || random_() % 8 == 0 ? "(" + claim.text + ")" : claim.text;
  }

  /// Near a power of two, where conversions go wrong.
  uint64_t edge() {
    const uint64_t near =
        (uint64_t{1} << std::array{0, 7, 24, 31, 53, 63}[random_() % 6]) + random_() % 3 - 1;
    return random_() % 2 == 0 ? near : 0 - near;
  }

  double real() {
    const double scale = std::array{1.0, 1.0, 1.0, 0.5, 0.1, 2.0, 1e-42, 1e-315, 1e30}[random_() % 9];
    return double(int64_t(edge())) * scale;
  }

  Field make_field() {
    const auto type = FieldType(1 + random_() % 12);
    if (!is_float(type)) return scalar(type, edge());
    const double value = random_() % 8 == 0 ? std::array{NAN, INFINITY, -INFINITY}[random_() % 3] : real();
    return type == FieldType::kF32 ? f32(float(value)) : f64(value);
  }

  Operand field() {
    const std::string name(1, "abcd"[random_() % 4]);
    const auto& [type, value] = fields_[name];
    if (type == FieldType::kF32) return {name, std::bit_cast<float>(uint32_t(value.bits))};
    if (type == FieldType::kF64) return {name, std::bit_cast<double>(value.bits)};
    if (is_signed(type)) return {name, static_cast<long double>(int64_t(value.bits))};
    return {name, static_cast<long double>(value.bits)};
  }

  Operand operand_against(FieldType type) {
    const uint64_t shape = random_() % 4;
    const uint64_t bits = edge();
    if (shape == 0) return field();
    if (shape == 1) return {std::to_string(bits), static_cast<long double>(bits)};
    if (shape == 2) return {std::to_string(int64_t(bits)), static_cast<long double>(int64_t(bits))};
    std::array<char, 40> literal{};
    std::snprintf(literal.data(), literal.size(), "%.17e", real());
    const float narrow = std::strtof(literal.data(), nullptr);
    const bool narrowed = type == FieldType::kF32 && narrow != 0 && std::isfinite(narrow);
    return {literal.data(), narrowed ? narrow : std::strtod(literal.data(), nullptr)};
  }

  Claim comparison() {
    Operand left = field();
    const uint64_t shape = random_() % 7;
    if (shape == 6) return {left.text, left.value != 0};
    Operand right = operand_against(fields_[left.text].type);
    if (random_() % 2 == 0) std::swap(left, right);
    const long double x = left.value;
    const long double y = right.value;
    return {left.text + std::array{"==", " != ", "<", " <= ", " > ", ">="}[shape] + right.text,
            std::array{x == y, x != y, (x < y), x <= y, (x > y), x >= y}[shape]};
  }

  std::mt19937_64 random_;
  Fields fields_;
};

TEST(FilterTest, RandomExpressionsAgreeWithAnOracle) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    Oracle oracle(seed);
    for (int round = 0; round < 40; ++round) {
      const Oracle::Claim claim = oracle.expression(round % 5);
      ASSERT_EQ(passes(claim.text, oracle.fields()), claim.holds) << "seed " << seed << ": " << claim.text;
    }
  }
}

TEST(FilterTest, ADamagedFilterStaysInBoundsAndEnds) {
  const Filter sound =
      parse_filter("a > 1 && (s == 'x*' || a == s || $thread != s) && !a && (a << a | 300) > -a");
  Source source = bind_fields(sound, {{"a", i64(2)}, {"s", text("xyz")}});
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    auto bytes = std::bit_cast<std::array<uint8_t, sizeof(Filter)>>(sound);
    for (int n = 0; n < 20; ++n) bytes[random() % 200] = uint8_t(random() % (n % 2 == 0 ? 20 : 256));
    const auto damaged = std::bit_cast<Filter>(bytes);
    source.name_reads = 0;
    ASSERT_NO_THROW(evaluate(damaged, source));
    ASSERT_LE(source.name_reads, 2 * int{kMaxFilterComparisons});
    const std::string_view name = damaged.field_name(random() % 16);
    ASSERT_TRUE(name.empty() || name.end() <= std::end(damaged.text));
  }
}

}  // namespace
}  // namespace shmtrace::test
