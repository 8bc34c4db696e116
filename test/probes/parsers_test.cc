// The text of --probe and --usdt, and a module's USDT notes.
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "collector/patch/probe_spec.h"
#include "collector/patch/usdt_notes.h"
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

using collector::parse_probe;
using collector::parse_usdt;
using shm::FieldType;
using shm::Operand;

TEST(ProbeSpec, HasArgumentsAndAResult) {
  const auto spec = parse_probe(" ns::open (_, path : str,scale:f64) -> i32");
  EXPECT_EQ(spec.target, "ns::open");
  ASSERT_EQ(spec.arguments.value().size(), 3U);
  EXPECT_EQ(spec.arguments->at(0).name, "");
  EXPECT_EQ(spec.arguments->at(1).name, "path");
  EXPECT_EQ(spec.arguments->at(1).type, FieldType::kString);
  EXPECT_EQ(spec.arguments->at(2).type, FieldType::kF64);
  EXPECT_EQ(spec.result, FieldType::kI32);
  EXPECT_FALSE(parse_probe("f() -> void").result);
  EXPECT_EQ(parse_probe("f -> ptr").result, FieldType::kPointer);
}

TEST(ProbeSpec, KeepsThePunctuationOfACxxName) {
  for (const std::string name : {"Less::operator()", "Ptr::operator->", "(anonymous namespace)::f",
                                 "sort<int, void (*)(int)>", "cooperator"}) {
    EXPECT_EQ(parse_probe(name).target, name);
    EXPECT_FALSE(parse_probe(name).arguments);
    EXPECT_EQ(parse_probe(name + "(n: u8) -> u8").target, name);
  }
}

TEST(ProbeSpec, UsdtNeedsNeitherProviderNorTypes) {
  EXPECT_EQ(parse_usdt("db:*").target, "db:*");
  const auto spec = parse_usdt("query(sql)");
  EXPECT_EQ(spec.target, "*:query");
  EXPECT_FALSE(spec.arguments.value().at(0).type);
}

TEST(ProbeSpec, ErrorsSayWhatIsWrong) {
  std::string many = "f(a0: i8";
  for (int i = 1; i <= 16; ++i) many += ", a" + std::to_string(i) + ": i8";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the name is missing"},
      {"f(n: int)", "'int' is not a type"},
      {"f() ->", "'' is not a type"},
      {"f(n)", "'n' needs a type"},
      {"f(n: i8,)", "'' is not an argument"},
      {"f(char* s)", "'char* s' is not an argument"},
      {"f(n: i8", "parentheses do not match"},
      {"f(n: i8, n: i8)", "two arguments are named 'n'"},
      {"f(ret: i8) -> i8", "'ret' is the name of the result"},
      {many + ")", "at most 16 arguments"}};
  for (const auto& each : cases)
    EXPECT_TRUE(contains(error_of([&] { parse_probe(each.first); }), each.second));
  EXPECT_TRUE(
      contains(error_of([] { parse_usdt("a:b -> i32"); }), "--usdt 'a:b -> i32': a USDT probe has no"));
}

TEST(UsdtNotes, AgreeWithReadelf) {
  const auto sites = collector::read_usdt_sites(*trace::ElfFile::open(program("notes")), nullptr);
  const std::string listing = run_ok({"readelf", "-n", program("notes")}).out;
  ASSERT_EQ(sites.size(), 2U);
  const auto number_after = [&](const std::string& label) {
    return std::stoull(listing.substr(listing.find(label) + label.size()), nullptr, 16);
  };
  EXPECT_EQ(sites[0].provider + ":" + sites[0].name, "shop:sale");
  EXPECT_EQ(sites[0].address, number_after("Location: "));
  EXPECT_EQ(sites[0].semaphore, number_after("Semaphore: "));
  std::vector<FieldType> types;
  for (const auto& argument : sites[0].arguments) {
    types.push_back(argument.type);
    EXPECT_NE(argument.operand.place, Operand::kNowhere) << argument.text;
  }
  EXPECT_EQ(types, (std::vector{FieldType::kI32, FieldType::kU64, FieldType::kU8}));
}

TEST(UsdtNotes, EveryFormOfArgumentIsUnderstoodOrMarked) {
  const auto file = trace::ElfFile::open(program("notes"));
  int64_t stock = 0;
  file->for_each_symbol([&](const trace::ElfSymbol& symbol) {
    if (symbol.name == "stock") stock = static_cast<int64_t>(symbol.address);
  });
  using enum Operand::Place;
  constexpr int kNone = Operand::kNoRegister;
  using Row = std::tuple<int, int64_t, int, int, int, int, int>;  // As Operand's members, place first.
  const std::vector<Row> expected = {{kConstant, -7, kNone, kNone, 1, 4, 1},
                                     {kRegister, 0, 9, kNone, 1, 2, 0},
                                     {kRegister, 8, 1, kNone, 1, 1, 0},
                                     {kVector, 0, 3, kNone, 1, 8, 0},
                                     {kMemory, -16, 5, kNone, 1, 8, 1},
                                     {kMemory, 8, 0, 12, 4, 4, 0},
                                     {kMemory, 0, kNone, 1, 8, 4, 0},
                                     {kModule, stock + 8, kNone, kNone, 1, 4, 1},
                                     {kModule, stock + 4, kNone, kNone, 1, 4, 1},
                                     {kModule, stock, kNone, 2, 4, 4, 0},
                                     {kRegister, 0, 6, kNone, 1, 8, 0}};
  const auto arguments = collector::read_usdt_sites(*file, nullptr).at(1).arguments;
  ASSERT_EQ(arguments.size(), expected.size() + 4);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Operand& it = arguments[i].operand;
    if (i < expected.size()) {
      EXPECT_EQ(Row(it.place, it.value, it.base, it.index, it.scale, it.size, it.is_signed), expected[i])
          << arguments[i].text;
    } else {
      EXPECT_EQ(it.place, kNowhere) << arguments[i].text;
    }
  }
}

}  // namespace
}  // namespace shmtrace::test
