// What markers record, across compilers, languages, options and linkers.

#include <algorithm>
#include <set>

#include "test/markers/toolchain.h"

namespace shmtrace::test {
namespace {

// Events are compared as "kind name {fields}".
const Args kSharedFields = {
    "event number:none {}",
    "event number:16_bytes {i8: -128, i64: -9223372036854775808, i16: -32768, f32: 1.5, u8: 255}",
    "event number:17_bytes {i8: -128, i64: -9223372036854775808, f64: -2.25}",
    ("event number:32_bytes {i8: -128, u64: 18446744073709551615, i32: -2147483648, f64: -2.25, i16: -32768, "
     "i64: -9223372036854775808, yes: true}"),
    ("event number:33_bytes {i8: -128, u64: 18446744073709551615, i64: -9223372036854775808, f64: -2.25, "
     "wide: 0.125}"),
    ("event number:16_fields {i8: -128, i16: -32768, i32: -2147483648, i64: -9223372036854775808, u8: 255, "
     "u16: 65535, u32: 4294967295, u64: 18446744073709551615, f32: 1.5, f64: -2.25, wide: 0.125, yes: true, "
     "letter: 65, colour: -1, shared: 9, last: -1}"),
    "event member:bits {bits_low: 5, bits_sign: -1, bits_shared: 300, bits_set: true}",
    R"(event member:packed {packed_tag: "abc", packed_wide: -3, packed_real: 0.5})",
    "event pointer:kinds {any: 16, raw: 32, opaque: 48, function: 64}",
    (R"(event string:kinds {packet_full: "full", buffer: "short", changing: "short", fixed: "fixed", )"
     R"(none: null, empty: ""})"),
    R"(event string:bounded {part: "fix", all: "fixed", negative: "", none: null})",
    "event array:bytes {head: [0, 1, 255], negative: []}",
    "event array:counted {two: [-1, 2], reals: [0.5, -1.5], negative: []}",
    "event array:whole {shorts: [-1, 2, -3], reals: [0.5, -1.5], data: [0, 1, 255]}",
    "event name:derived {p_len: 4, errno: 5, LIMIT: 12, minor: 2, n: 3, arg6: 2}",
    "event name:clashing {n: 3, n_2: 3, n_3: 4}",
    "event name:given {errno: 8, struct: 3, size: 5}",
    "begin span:outer {depth: 3}",
    R"(begin span:inner {path: "/etc"})",
    R"(begin span:manual {path: "/etc"})",
    "end span:manual {depth: 3}",
    "begin span:bare {}",
    "end span:bare {}",
    "begin span:block {}",
    "end span:block {}",
    "end span:inner {}",
    "end span:outer {}",
    "counter other:count {fd: 3}",
    "counter other:load {load: 0.75}",
    "printf other:plain {}",
    R"(printf other:log {fd: 3, peer: "db1", load: 0.75})",
    R"(state other:open {fd: 3, peer: "db1"})",
    "state_clear other:open {fd: 3}",
};

const Args kCFields = {
    R"(event c:flexible {message_text: "flexible"})",
    R"(event c:atomic {hits: 3, shared: "atomic"})",
    R"(event c:temporary {text: "brief", list: [1, 2, 3]})",
    R"(event c:variable_length {text: "first"})",
    "event c:evaluated {row: 1}",
    "begin c:loop {i: 0}",
    "end c:loop {}",
    "begin c:loop {i: 1}",
    "end c:loop {}",
    "begin c:inline {n: 2}",
    "end c:inline {}",
};

const Args kCxxFields = {
    "event cxx:values {mode: 200, offset: -5, null: 0, limit: 11}",
    R"(event cxx:strings {text: "text", view: "ex", empty: ""})",
    R"(event cxx:bindings {first: 1, second: "two", reference: 1})",
    R"(event cxx:temporaries {a: "aaaaaaaaaaaaaaaaaaaa", b: "bbbbbbbbbbbbbbbbbbbb", c: "cc"})",
    "event cxx:commas {same: true, called: 4}",
    R"(printf cxx:log {text: "text", view: "ex", mode: 200})",
    "begin cxx:template {value: 1}",
    "end cxx:template {}",
    R"(begin cxx:template {value: "text"})",
    "end cxx:template {}",
    "event cxx:generic_lambda {value: 2.5}",
    R"(event cxx:generic_lambda {value: "three"})",
    "event cxx:constructor {item_: 4}",
    "event cxx:destructor {this_item_: 4}",
    R"(event cxx:lambda {text: "text"})",
    "begin cxx:unwound {}",
    "end cxx:unwound {}",
    "event cxx:caught {thrown: 1}",
};

// Value::text() gives a float six decimals, which the tables above leave out.
std::string line_of(const std::string& kind, const std::string& name, const Value& fields) {
  std::string text = fields.text();
  for (size_t at = 0; (at = text.find('.', at)) != std::string::npos; ++at) {
    const size_t end = text.find_first_not_of("0123456789", at + 1);
    const size_t kept = text.find_last_not_of('0', end - 1) + 1;
    text.erase(kept, end - kept);
  }
  return kind + " " + name + " " + text;
}

// Folds away the fields that CTF needs to describe another's length or nullness.
Value own_fields(const Value& fields) {
  Args keys;
  std::vector<Value> items;
  for (const std::string& key : fields.keys()) {
    if (key.ends_with("_length") || key.ends_with("_is_null")) continue;
    const bool is_null = fields.has(key + "_is_null") && fields[key + "_is_null"].integer() != 0;
    keys.push_back(key);
    items.push_back(is_null ? Value() : fields[key]);
  }
  return Value::of_object(keys, items);
}

Args babeltrace_lines(const Trace& trace) {
  Args lines;
  for (const TraceEvent& event : trace.events) {
    if (event.name.starts_with("shmtrace:") || event.name == "function:call") continue;
    std::string kind = "event";
    for (const char* other : {"begin", "end", "counter", "printf", "state", "state_clear"}) {
      if (event.has_context(other)) kind = other;
    }
    lines.push_back(line_of(kind, event.name, own_fields(event.fields())));
  }
  return lines;
}

// CTF has no bool.
Args with_bools_as_numbers(Args lines) {
  for (std::string& line : lines) {
    for (size_t at = 0; (at = line.find(": true")) != std::string::npos;) line.replace(at, 6, ": 1");
  }
  return lines;
}

class MarkerTest : public ToolchainTest {
 protected:
  static std::vector<Value> printed(const Recording& recording) {
    std::vector<Value> rows = shmtrace_json({"print", recording.directory});
    std::erase_if(rows, [](const Value& row) {
      const std::string& kind = row["kind"].string();
      return row["name"].string().starts_with("shmtrace:") || kind == "entry" || kind == "exit";
    });
    return rows;
  }

  static void expect_events(const Recording& recording, const Args& expected) {
    Args lines;
    for (const Value& row : printed(recording)) {
      lines.push_back(line_of(row["kind"].string(), row["name"].string(), row["fields"]));
    }
    expect_lines(lines, expected);
    expect_lines(babeltrace_lines(recording.trace()), with_bools_as_numbers(expected));
  }

  /// GoogleTest shows a diff of texts, but not of vectors.
  static void expect_lines(const Args& actual, const Args& expected) {
    const auto joined = [](const Args& lines) {
      std::string text;
      for (const std::string& line : lines) text += line + "\n";
      return text;
    };
    EXPECT_EQ(joined(actual), joined(expected));
  }

  Recording record_limits() {
    return record_ok({}, {build("gcc -O2 -D_GNU_SOURCE", source("limits.c"), shared_runtime())});
  }
};

struct Build {
  const char* name;
  const char* compiler;
  bool is_static = false;
};

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest chooses the name.
void PrintTo(const Build& build, std::ostream* stream) { *stream << build.compiler; }

class BuildTest : public MarkerTest, public ::testing::WithParamInterface<Build> {
 public:
  static std::string name(const ::testing::TestParamInfo<Build>& info) { return info.param.name; }

 protected:
  static Args runtime() { return GetParam().is_static ? static_runtime() : shared_runtime(); }
};

using MarkerFieldTest = BuildTest;

TEST_P(MarkerFieldTest, EveryTypeKeepsItsValueAndName) {
  const std::string compiler = GetParam().compiler;
  expect_events(record_ok({}, {build(compiler, source("fields.c"), runtime())}), kSharedFields);
  const std::string own = build(compiler, source(is_cxx(compiler) ? "cxx_only.cc" : "c_only.c"), runtime());
  expect_events(record_ok({}, {own}), is_cxx(compiler) ? kCxxFields : kCFields);
}

INSTANTIATE_TEST_SUITE_P(
    Builds, MarkerFieldTest,
    ::testing::Values(Build{"GccUnoptimised", "gcc -O0 -fPIC -finstrument-functions"},
                      Build{"GccFixedAddress", "gcc -O3 -fno-pie -no-pie", true},
                      Build{"ClangSanitised",
                            "clang -O0 -fsanitize=address,undefined -fno-sanitize-recover=all"},
                      Build{"ClangLinkTimeOptimised", "clang -O2 -flto -fuse-ld=lld", true},
                      Build{"GxxSanitised", "g++ -O0 -fsanitize=address,undefined -fno-sanitize-recover=all"},
                      Build{"Gxx20", "g++ -std=c++20 -O2 -fPIC"},
                      Build{"ClangxxThreadSanitised", "clang++ -O1 -fsanitize=thread"},
                      Build{"Clangxx20", "clang++ -std=c++20 -Os -fuse-ld=gold", true}),
    BuildTest::name);

class MarkerPlacementTest : public BuildTest {
 protected:
  /// The command that runs a program made of a main file, a static library, a shared library and a plugin.
  Args build_parts() {
    const std::string compiler = std::string(GetParam().compiler) + " -ffunction-sections -fdata-sections";
    const std::string part = source("placed_part.c");
    const Args module = concat(split_words("-fPIC -shared -Wl,--gc-sections"), shared_runtime());
    const std::string object =
        build(compiler + " -Wno-unused-command-line-argument -DPART=1", part, {"-c"}, "part.o");
    run_ok({compiler.starts_with("clang") ? "ar" : "gcc-ar", "rcs", scratch("libpart.a"), object});
    const std::string library = build(compiler + " -DPART=2", part, module, "libpart.so");
    const std::string plugin = build(compiler + " -DPART=3 -fvisibility=hidden", part, module, "plugin.so");
    const Args libraries = concat({scratch("libpart.a"), library, "-Wl,--gc-sections"}, runtime());
    return {build(compiler, source("placed_main.c"), libraries), plugin};
  }
};

TEST_P(MarkerPlacementTest, MarkersInEveryPartAreListedBeforeTheyFireAndThenRecorded) {
  Process recorder = start_shmtrace(concat({"record", "-o", scratch("trace"), "--"}, build_parts()));
  recorder.expect_line("ready");
  std::multiset<std::string> listed;
  for (const Value& row : shmtrace_json({"list"})) {
    const std::string& name = row["name"].string();
    if (name.starts_with("part:") || name.starts_with("header:")) listed.insert(name);
  }
  EXPECT_EQ(listed, (std::multiset<std::string>{"header:inlined", "header:shared_copy", "part:archive",
                                                "part:library", "part:main", "part:plugin"}));

  const Result result = recorder.finish();
  ASSERT_EQ(result.status, 0) << result;
  Args expected;
  for (const std::string part : {"main", "archive", "library", "plugin"}) {
    const std::string fields = "{from: \"" + part + "\"}";
    expected = concat(expected, {"event part:" + part + " {}", "begin header:inlined " + fields,
                                 "event header:shared_copy " + fields, "end header:inlined {}"});
  }
  expect_events({result, scratch("trace")}, expected);
}

INSTANTIATE_TEST_SUITE_P(Builds, MarkerPlacementTest,
                         ::testing::Values(Build{"GccGoldLto", "gcc -O2 -fuse-ld=gold -flto"},
                                           Build{"GccBfdStatic", "gcc -O1 -fuse-ld=bfd", true},
                                           Build{"GxxBfdLto", "g++ -O3 -fuse-ld=bfd -flto"},
                                           Build{"GxxLld", "g++ -O0 -fuse-ld=lld"},
                                           Build{"ClangBfd", "clang -O2 -fuse-ld=bfd"},
                                           Build{"ClangxxGold", "clang++ -O0 -fuse-ld=gold"},
                                           Build{"ClangxxLldThinLto", "clang++ -O2 -fuse-ld=lld -flto=thin"}),
                         BuildTest::name);

TEST_F(MarkerTest, FieldsAreEvaluatedOnceWhenOnAndOnlyStateRecordsWhenOff) {
  const std::string off = "event=0 sized=0 scope=0 span=0 counter=0 printf=0 state=3 early=0 enabled=0\n";
  const std::string on = "event=3 sized=7 scope=1 span=2 counter=1 printf=2 state=3 early=1 enabled=1\n";
  for (const std::string& compiler : kCompilers) {
    SCOPED_TRACE(compiler);
    const std::string program = build(compiler + " -O1", source("evaluation.c"), shared_runtime());
    EXPECT_EQ(run_ok({program}).out, off);
    EXPECT_EQ(run_ok({program}, {.env = {"SHMTRACE_OFF=1"}}).out, off);
    EXPECT_EQ(record_ok({"-e", "count:state"}, {program}).out, off);
    const Recording recording = record_ok({}, {program});
    EXPECT_EQ(recording.out, on);
    const Trace trace = recording.trace();
    EXPECT_EQ(trace.only("count:order").fields().text(), "{a: 1, b: 2, c: 3}");
    EXPECT_EQ(trace.only("count:early").integer("n"), 1);
  }
}

TEST_F(MarkerTest, AFullyStaticProgramIsTraced) {
  const std::string program = build("gcc -O1 -static", source("c_only.c"), pkg_config("--static --libs"));
  expect_events(record_ok({}, {program}), kCFields);
}

TEST_F(MarkerTest, AnAArch64ProgramRecordsTheSameFields) {
  // Static, because the sysroot that qemu needs for a dynamic program would hide SHMTRACE_DIR.
  const Args runtime = {"-static", runfile("test/markers/aarch64_runtime.o")};
  for (const char* compiler :
       {"aarch64-linux-gnu-gcc -O0", "aarch64-linux-gnu-g++ -O2 -fPIC",
        "clang -O2 --target=aarch64-linux-gnu", "clang++ -O0 -fPIC --target=aarch64-linux-gnu"}) {
    SCOPED_TRACE(compiler);
    expect_events(record_ok({}, {"qemu-aarch64", build(compiler, source("fields.c"), runtime)}),
                  kSharedFields);
  }
}

TEST_F(MarkerTest, StringsAndBlobsOfEveryShortLengthAndAlignmentAreWhole) {
  const Trace trace =
      record_ok({}, {build("gcc -O2 -D_GNU_SOURCE", source("lengths.c"), shared_runtime())}).trace();
  const TraceEvents texts = trace.named("lengths:text");
  const TraceEvents blobs = trace.named("lengths:bytes");
  ASSERT_EQ(texts.size(), 1600U);
  ASSERT_EQ(blobs.size(), 1600U);
  std::string expected;
  for (size_t i = 0; i < texts.size(); ++i) {
    if (expected.size() < i / 16) expected += char('a' + expected.size() % 26);
    ASSERT_EQ(texts[i].string("text"), expected);
    ASSERT_EQ(blobs[i].field("bytes").integers(), std::vector<int64_t>(expected.begin(), expected.end()));
    ASSERT_EQ(texts[i].integer("gap"), int64_t(i % 16));
    ASSERT_EQ(blobs[i].integer("gap"), int64_t(i % 16));
  }
}

TEST_F(MarkerTest, AnyLiteralNamesAMarker) {
  std::string longest;
  while (longest.size() < 1024) longest += "n:am";
  const Args expected = {R"(odd:%0 %[x] {a|b} "q" \ ; # /* * ? */)", "größe:名前", "no group", longest};
  const Recording recording = record_limits();
  const Args names = recording.trace().names();
  const std::vector<Value> rows = printed(recording);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_EQ(names.at(i), expected[i]);
    EXPECT_EQ(rows.at(i)["name"].string(), expected[i]);
  }
}

TEST_F(MarkerTest, FieldsAreNamedThroughMacrosAndLongNamesAreCut) {
  const Trace trace = record_limits().trace();
  EXPECT_EQ(trace.only("macro:two_in_one").fields().text(), "{width: 3, height: 4}");
  EXPECT_EQ(trace.only("macro:forwarded").fields().text(), "{width: 3, area: 12}");
  EXPECT_EQ(trace.only("long:field").fields().keys(),
            Args{"a_name_of_more_than_sixty_four_characters_is_cut_at_that_very_le"});
}

TEST_F(MarkerTest, AValueOver64KiBIsCutAndMarked) {
  const Recording recording = record_limits();
  const Trace trace = recording.trace();
  EXPECT_EQ(trace.only("large:fits").string("value"), std::string(65536, 'x'));
  EXPECT_FALSE(trace.only("large:fits").has_field("value_cut_from"));
  EXPECT_EQ(trace.only("large:string").string("value"), std::string(65536, 'x'));
  EXPECT_EQ(trace.only("large:bytes").field("value").size(), 65536);
  EXPECT_EQ(trace.only("large:array").field("value").size(), 16384);
  const std::vector<Value> rows = printed(recording);
  const std::pair<const char*, int64_t> sizes[] = {
      {"large:string", 65537}, {"large:bytes", 65537}, {"large:array", 65540}};
  for (const auto& [name, size] : sizes) {
    EXPECT_EQ(trace.only(name).integer("value_cut_from"), size);
    EXPECT_EQ(rows_with(rows, "name", name).at(0)["cut"]["value"].integer(), size);
  }
}

TEST_F(MarkerTest, NothingIsReadPastAnArrayABoundOrAPrecision) {
  const Recording recording = record_limits();
  EXPECT_EQ(recording.trace().only("edge:event").fields().text(), R"({array: "edge", bounded: "edge"})");
  EXPECT_EQ(rows_with(printed(recording), "name", "edge:printf").at(0)["message"].string(),
            "edge edge edge ed 0x10");
}

}  // namespace
}  // namespace shmtrace::test
