// The parts that analyses and formats are built on, and the check that keeps modules apart.
#include "base/rows.h"
#include "test/support/support.h"
#include "trace/model/call_tree.h"

namespace shmtrace::test {
namespace {

using StructureTest = IsolatedTest;

TEST_F(StructureTest, TheLintNamesModulesThatIncludeEachOther) {
  const auto check = [&] {
    return run({runfile(".ci/include-cycles"), "a.h", "a.cc", "b.h", "c.cc"}, {.directory = scratch()});
  };
  write_file(scratch("a.h"), "");
  write_file(scratch("a.cc"), "#include \"a.h\"\n#include \"b.h\"\n");
  write_file(scratch("b.h"), "#include \"c.h\"\n");
  write_file(scratch("c.cc"), "#include \"c.h\"\n");
  EXPECT_EQ(check().status, 0);
  write_file(scratch("c.cc"), "#include \"a.h\"\n");
  const Result cycle = check();
  EXPECT_EQ(cycle.status, 1);
  for (const char* module : {": a\n", ": b\n", ": c\n"}) EXPECT_TRUE(contains(cycle.err, module));
}

TEST_F(StructureTest, OneSetOfRowsGivesATableAndJson) {
  const auto output = [](bool json) {
    base::Rows rows(json);
    rows.paragraph("heading\n");
    base::Rows::Section& section = rows.section({{"TIME", "ns", base::Unit::kDuration}, {"NAME", "name"}});
    const std::vector<uint64_t> times = {1500, 7};
    for (const uint64_t ns : section.first(times, 1))
      section.row().add("name", "a\n").add("ns", ns).detail().show("name", "  below");
    return rows.output();
  };
  EXPECT_EQ(output(false), "heading\n\n  TIME  NAME\n1.5 us  a\\n\n          below\n        (1 more)\n");
  EXPECT_EQ(output(true), "{\"name\":\"a\\n\",\"ns\":1500}\n{\"name\":\"a\\n\",\"ns\":7}\n");
}

TEST_F(StructureTest, ASliceKeepsTheFieldsOfItsBeginning) {
  const trace::EventClass begin{"s", shm::MarkerKind::kBegin, {{"path", shm::FieldType::kString}}, ""};
  const trace::EventClass end{"s", shm::MarkerKind::kEnd, {}, ""};
  trace::CallTree tree([](const trace::CallTree::Slice& /*unfinished*/) {});
  std::string buffer = "outer";
  const shm::FieldValue value{.data = buffer.data(), .size = 5};
  for (const char* next : {"inner", "spent"}) {
    const trace::Event event{{1, 1, 1}, 1, &begin, {&value, 1}};
    tree.add(event);
    tree.keep_fields(event);
    std::copy_n(next, 5, buffer.data());
  }
  for (const std::string_view expected : {"inner", "outer"}) {
    const shm::FieldValue& kept = tree.add({{1, 1, 1}, 2, &end, {}})->beginning->values[0];
    EXPECT_EQ(std::string_view(kept.data, kept.size), expected);
  }
}

}  // namespace
}  // namespace shmtrace::test
