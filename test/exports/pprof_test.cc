// The pprof export, read by gzip and protoc.

#include <map>

#include "test/exports/export_fixture.h"
#include "test/exports/proto_reader.h"

namespace shmtrace::test {
namespace {

class PprofTest : public ExportTest {
 protected:
  /// The types of the values, and then each sample, like "app: grow main = 2 111".
  Args profile(const Args& arguments) const {
    shmtrace_ok(concat({"export", "--force", "-o", scratch("a.pb.gz")}, arguments));
    run_ok({"gunzip", "-f", scratch("a.pb.gz")});
    const Message whole = decode_proto("pprof", "Profile", scratch("a.pb"));
    const std::vector<Message> strings = whole.all("string_table");
    EXPECT_EQ(strings.at(0).value, "");
    const auto text = [&](const Message& index) { return strings.at(std::stoul(index.value)).value; };
    std::map<std::string, std::string> functions;
    for (const Message& function : whole.all("function"))
      functions[function["id"].value] = text(function["name"]);
    std::map<std::string, std::string> locations;
    for (const Message& location : whole.all("location"))
      locations[location["id"].value] = functions.at(location["line"]["function_id"].value);
    Args lines;
    for (const Message& type : whole.all("sample_type"))
      lines.push_back(text(type["type"]) + "/" + text(type["unit"]));
    for (const Message& sample : whole.all("sample")) {
      std::string& line = lines.emplace_back(text(sample["label"]["str"]) + ":");
      for (const Message& id : sample.all("location_id")) line += " " + locations.at(id.value);
      line += " =";
      for (const Message& value : sample.all("value")) line += " " + value.value;
    }
    return lines;
  }

  UsTraceMaker maker_{scratch("trace")};
};

TEST_F(PprofTest, SamplesHaveTheirCountAndTheirTime) {
  maker_.start(1, "app")
      .sample(100, 10, {"parse", "main"})
      .sample(110, 10, {"parse", "main"})
      .sample(120, 10, {"main"});
  maker_.sample(200, 70, {"read", "main"}, trace::Role::kOffCpu);
  EXPECT_EQ(profile({"--profile", maker_.done()}),
            (Args{"samples/count", "cpu/nanoseconds", "app: main = 1 10000", "app: parse main = 2 20000"}));
  EXPECT_EQ(profile({"--profile", "--off-cpu", maker_.done()}),
            (Args{"off_cpu/nanoseconds", "app: read main = 70000"}));
}

TEST_F(PprofTest, TheHeapHasWhatWasAllocatedOrWhatIsLive) {
  maker_.start(1, "app")
      .allocate(2, "malloc", 16, 100, {"grow", "main"})
      .allocate(3, "new", 32, 11, {"grow", "main"});
  maker_.add(4, "malloc:free", {{"ptr", FieldType::kPointer, 16}});
  EXPECT_EQ(profile({"--malloc", maker_.done()}),
            (Args{"alloc_objects/count", "alloc_space/bytes", "app: grow main = 2 111"}));
  EXPECT_EQ(profile({"--malloc", "--bytes", "live", maker_.done()}),
            (Args{"inuse_space/bytes", "app: grow main = 11"}));
}

TEST_F(PprofTest, LocksHaveTheirWaitsAndTheirDelay) {
  maker_.start(1, "app");
  for (const uint64_t time : {10, 20}) {
    maker_.begin(time, "lock:wait",
                 {{"lock", FieldType::kPointer, 64}, Field("name", "door"), maker_.stack({"visit"})});
    maker_.end(time + 4, "lock:wait");
  }
  EXPECT_EQ(profile({"--locks", maker_.done()}),
            (Args{"contentions/count", "delay/nanoseconds", "app: [lock door] visit = 2 8000"}));
}

TEST_F(PprofTest, SpansHaveTheirSelfTimeAndTracedTextStaysText) {
  const std::string text = "=1+1,\"q\";'\\n\\r\\t\\x1b[31m\\xff</script><b>]]>&\xef\xbf\xbf";
  EXPECT_EQ(profile({hostile_trace()}), (Args{"wall/nanoseconds", text + ": " + text + " = 2000",
                                              text + ": " + text + " " + text + " = 5000"}));
}

}  // namespace
}  // namespace shmtrace::test
