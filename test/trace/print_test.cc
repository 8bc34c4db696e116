// Events as text and as JSON Lines.
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <limits>
#include <random>
#include <set>

#include "base/escape.h"
#include "base/json_line.h"
#include "ctl/print/event_printer.h"
#include "test/trace/trace_fixture.h"

namespace shmtrace::test {
namespace {

using namespace std::string_view_literals;
using ctl::EventPrinter;

struct Field {
  FieldType type;
  FieldValue value;
};

Field integer(int number) { return {FieldType::kI32, number_value(number)}; }
Field real(double number) { return {FieldType::kF64, {.bits = std::bit_cast<uint64_t>(number)}}; }
Field text(std::string_view bytes, uint64_t cut_from = 0) {
  return {FieldType::kString, text_value(bytes, cut_from)};
}

std::string printed(bool json, const std::function<void(EventPrinter&)>& print) {
  char* data = nullptr;
  size_t size = 0;
  FILE* file = open_memstream(&data, &size);
  {
    EventPrinter printer(file, json);
    print(printer);
  }
  std::fclose(file);
  std::string out(data, size);
  std::free(data);
  return out;
}

/// One event, whose fields are called a, b, c...
std::string line(bool json, EventClass type, const std::vector<Field>& fields) {
  std::vector<FieldValue> values;
  for (const Field& field : fields) {
    type.fields.push_back({std::string(1, char('a' + values.size())), field.type});
    values.push_back(field.value);
  }
  return printed(json, [&](EventPrinter& printer) {
    printer.print({{10, 11, 1}, 5'000'000'007, &type, values});
  });
}

std::string message(const std::string& format, const std::vector<Field>& fields) {
  return parse_json(line(true, event_class("p:p", {}, MarkerKind::kPrintf, format), fields))["message"]
      .string();
}

std::vector<Field> every_sort_of_field() {
  return {{FieldType::kI64, number_value(INT64_MIN)},
          {FieldType::kU64, number_value(-1)},
          {FieldType::kBool, number_value(1)},
          {FieldType::kPointer, number_value(0xabc)},
          {FieldType::kF32, {.bits = std::bit_cast<uint32_t>(0.1F)}},
          real(std::numeric_limits<double>::quiet_NaN()),
          real(-std::numeric_limits<double>::infinity()),
          text("x\0\"y"sv, 70'000),
          {FieldType::kString, {}},
          {FieldType::kBytes, text_value("\x01\xff")},
          {shm::array_of(FieldType::kI16), text_value("\xff\xff\x02\x00"sv)}};
}

TEST(PrintTest, JsonHasEverySortOfValueExactly) {
  EXPECT_EQ(line(true, event_class("t:t"), every_sort_of_field()),
            R"({"time":5000000007,"pid":10,"tid":11,"kind":"event","name":"t:t","fields":{)"
            R"("a":-9223372036854775808,"b":18446744073709551615,"c":true,"d":2748,"e":0.1,"f":"NaN",)"
            R"("g":"-Infinity","h":"x\u0000\"y","i":null,"j":[1,255],"k":[-1,2]},"cut":{"h":70000}})"
            "\n");
}

TEST(PrintTest, TextHasEverySortOfValueAndShowsCuts) {
  EXPECT_TRUE(contains(line(false, event_class("t:t"), every_sort_of_field()),
                       R"( a=-9223372036854775808 b=18446744073709551615 c=true d=0xabc e=0.1 f=nan g=-inf)"
                       R"( h="x\x00\"y"...(cut from 70000 bytes) i=null j=<01 ff> k=[-1, 2])"
                       "\n"));
  EXPECT_TRUE(contains(line(false, event_class("t:t", {}, MarkerKind::kPrintf, "is %s\n"), {text("lo", 99)}),
                       R"( is lo\n ...(cut from 99 bytes))"));
}

TEST(PrintTest, EventsOfIntegersAloneHaveEveryDigit) {
  for (uint64_t power = 1, round = 0; round < 20; power *= 10, ++round) {
    for (const uint64_t bits : {power - 1, power, 0 - power, uint64_t{1} << 63}) {
      const std::vector<Field> fields = {{FieldType::kU64, {.bits = bits}},
                                         {FieldType::kI64, {.bits = bits}}};
      EXPECT_TRUE(
          line(false, event_class("t:t"), fields)
              .ends_with(" a=" + std::to_string(bits) + " b=" + std::to_string(int64_t(bits)) + "\n"));
    }
  }
}

TEST(PrintTest, JsonNamesEachKindAndGaps) {
  const std::vector<std::string> kinds = {"event",  "begin", "end",        "counter",
                                          "printf", "state", "state_clear"};
  for (size_t i = 0; i < kinds.size(); ++i) {
    EXPECT_EQ(parse_json(line(true, event_class("k:k", {}, MarkerKind(i)), {}))["kind"].string(), kinds[i]);
  }
  EXPECT_EQ(printed(true,
                    [](EventPrinter& printer) {
                      printer.print(trace::Gap{{1, 2, 3}, 4, 9, 7, "ring_full"});
                    }),
            R"({"time":4,"pid":1,"tid":2,"kind":"lost","name":"shmtrace:lost","fields":{},"count":7,)"
            R"("cause":"ring_full","end_time":9})"
            "\n");
}

TEST(PrintTest, SpansAreIndentedPerThreadWithTheirDurations) {
  std::set<EventClass> classes;
  const std::string out = printed(false, [&](EventPrinter& printer) {
    const auto print = [&](uint64_t time, int32_t tid, MarkerKind kind, const char* name) {
      const EventClass& type = *classes.insert(event_class(name, {}, kind)).first;
      printer.print({{10, tid, 1}, time, &type, {}});
    };
    print(0, 11, MarkerKind::kBegin, "s:outer");
    print(100, 11, MarkerKind::kBegin, "s:inner");
    print(200, 1200, MarkerKind::kBegin, "s:inner");
    print(300, 11, MarkerKind::kEvent, "e:e");
    print(1150, 11, MarkerKind::kEnd, "s:inner");
    print(1200, 11, MarkerKind::kEnd, "s:never_begun");
    printer.print(trace::Gap{{10, 1200, 1}, 1300, 1400, 2, "ring_full"});
    print(1500, 1200, MarkerKind::kEnd, "s:inner");
    print(12'345'000'000, 11, MarkerKind::kEnd, "s:outer");
  });
  EXPECT_EQ("\n" + out, R"(
      0.000000000      10      11             s:outer {
      0.000000100      10      11               s:inner {
      0.000000200      10    1200             s:inner {
      0.000000300      10      11                 e:e
      0.000001150      10      11   1.050 us    } s:inner
      0.000001200      10      11               } s:never_begun
      0.000001300      10    1200     100 ns  shmtrace:lost                count=2 cause=ring_full
      0.000001500      10    1200             } s:inner
     12.345000000      10      11  12.345 s   } s:outer
)");
}

TEST(PrintTest, WidestNumbersAndEndlessSpansStayOnShortLines) {
  const EventClass begin = event_class("s:s", {}, MarkerKind::kBegin);
  const std::vector<std::string> lines = split_lines(printed(false, [&](EventPrinter& printer) {
    for (int i = 0; i < 5000; ++i) printer.print({{1, 1, 1}, 0, &begin, {}});
    printer.print(trace::Gap{{INT32_MIN, INT32_MAX, 1}, 10'000'000'000'000'000'000U, UINT64_MAX, 1, "x"});
  }));
  EXPECT_LT(lines.at(4999).size(), 120U);
  EXPECT_TRUE(lines.at(5000).starts_with("10000000000.000000000 -2147483648 2147483647 8446744073.709 s "));
}

TEST(PrintTest, EscapingKeepsTextAndDisarmsTheRest) {
  EXPECT_EQ(base::escape_text("é€😀 \"q\" \\ \t\x1b[2J\x7f"), R"(é€😀 "q" \\ \t\x1b[2J\x7f)");
  EXPECT_EQ(base::escape_text("\xc2\x9b \xe2\x80\xae"), "\\u009b \\u202e");
  EXPECT_EQ(base::escape_text("\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82"),
            R"(\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82)");
  std::string out;
  base::JsonLine(out).add("k\n", "é\xff{").open("o").add("n", 0).close().add("b", false).end();
  EXPECT_EQ(out, "{\"k\\n\":\"é\\ufffd{\",\"o\":{\"n\":0},\"b\":false}\n");
}

TEST(PrintTest, RandomNamesFormatsAndStringsGiveOneSafeLine) {
  std::mt19937_64 random(1);
  const auto random_text = [&] {
    constexpr std::string_view kLikely = "%%%%*$.-0129hlsdnfcpx\"\\\n\x1b\xc2\x9b\xe2\x80\xf0";
    std::string bytes;
    for (uint64_t i = random() % 16; i > 0; --i)
      bytes += random() % 5 == 0 ? char(random()) : kLikely[random() % kLikely.size()];
    return bytes;
  };
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    const EventClass type = event_class(random_text(), {}, MarkerKind(round % 2 * 4), random_text());
    const std::string bytes = random_text();
    const std::vector<Field> fields = {integer(int(random())), text(bytes), real(1e308)};
    const std::string plain = line(false, type, fields);
    for (const char c : plain.substr(0, plain.size() - 1))
      EXPECT_TRUE(uint8_t(c) >= ' ' && c != '\x7f') << plain;
    EXPECT_FALSE(contains(plain, "\xc2\x9b"));
    EXPECT_EQ(parse_json_lines(line(true, type, fields)).size(), 1U);
  }
}

TEST(PrintTest, MessageIsWhatPrintfWouldWrite) {
  EXPECT_EQ(message("retry %d of %s: 100%%", {integer(-3), text("url")}), "retry -3 of url: 100%");
  EXPECT_EQ(message("%05d|%-4d|%+d|%#x|%o", {integer(42), integer(7), integer(7), integer(255), integer(8)}),
            "00042|7   |+7|0xff|10");
  EXPECT_EQ(message("%u %hhx %hd %c", {integer(-1), integer(-1), integer(65535), integer('x')}),
            "4294967295 ff -1 x");
  EXPECT_EQ(message("%zu %p", {{FieldType::kU64, number_value(-1)}, {FieldType::kPointer, number_value(16)}}),
            "18446744073709551615 0x10");
  EXPECT_EQ(message("%.2f %8.1e %g", {real(3.14159), real(1500), real(0.5)}), "3.14  1.5e+03 0.5");
  EXPECT_EQ(message("%*d|%.*s|%-3s|", {integer(-3), integer(1), integer(2), text("abc"), text("z")}),
            "1  |ab|z  |");
  EXPECT_EQ(message("%2$s %1$d %3$s", {integer(1), text("b"), {FieldType::kString, {}}}), "b 1 (null)");
}

TEST(PrintTest, HostileFormatDoesNoHarm) {
  EXPECT_EQ(message("%n %d", {integer(1), integer(2)}), "%n 2");
  EXPECT_EQ(message("%s %d %f %d", {integer(16), text("x"), integer(3), real(1.5)}), "16 x 3 1.5");
  EXPECT_EQ(message("%d %s %9$d %y %", {integer(1)}), "1 %s %9$d %y %");
  EXPECT_EQ(message("%99999999999999999999d", {integer(1)}).size(), 512U);
  EXPECT_EQ(message("%*s", {integer(INT32_MIN), text("x")}).size(), 512U);
  EXPECT_EQ(message("%.999999f", {real(1e308)}).size(), 309U + 1 + 512);
}

TEST(PrintTest, FlushReportsAFullDisk) {
  FILE* full = std::fopen("/dev/full", "we");
  ASSERT_NE(full, nullptr);
  EventPrinter printer(full, true);
  printer.print(trace::Gap{});
  EXPECT_TRUE(contains(error_of([&] { printer.flush(); }), "No space left on device"));
  std::fclose(full);
}

}  // namespace
}  // namespace shmtrace::test
