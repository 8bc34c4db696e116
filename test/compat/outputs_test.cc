// The release's traces, chunks and segments read as the release read them.
//
// released/outputs.tar.xz holds what read_inputs.sh gave with the release's binaries.
#include "test/support/support.h"

namespace shmtrace::test {
namespace {

/// Where `today` lacks or changes a part of `released`; empty if nowhere. Objects may have gained keys.
std::string difference(const Value& released, const Value& today) {
  const auto changed = [&] {
    return ": " + released.text().substr(0, 300) + " is " + today.text().substr(0, 300);
  };
  if (released.kind() != today.kind()) return changed();
  if (released.kind() == Value::Kind::kObject) {
    for (const std::string& key : released.keys()) {
      if (!today.has(key)) return "." + key + " is gone";
      // An event's fields are the program's, so none may be added.
      if (key == "fields" && released[key].text() != today[key].text()) return changed();
      if (std::string found = difference(released[key], today[key]); !found.empty())
        return found.insert(0, "." + key);
    }
    return "";
  }
  if (released.kind() == Value::Kind::kArray) {
    for (size_t i = 0; i < std::min(released.size(), today.size()); ++i) {
      if (std::string found = difference(released.at(i), today.at(i)); !found.empty())
        return found.insert(0, "[" + std::to_string(i) + "]");
    }
    if (released.size() == today.size()) return "";
    return ": " + std::to_string(released.size()) + " items are " + std::to_string(today.size());
  }
  const bool same = released.kind() == Value::Kind::kFloat ? released.number() == today.number()
                                                           : released.text() == today.text();
  return same ? "" : changed();
}

/// The Chrome export is one document. All else has one on each line.
Value parse_output(const std::string& name, const std::string& text) {
  return name.find("chrome") != std::string::npos ? parse_json(text)
                                                  : Value::of_array(parse_json_lines(text));
}

class ReleasedOutput : public TracingTest, public ::testing::WithParamInterface<const char*> {
 protected:
  /// The `lttng` export has been corrected, and so have two more for the groups with losses or scheduling.
  /// Returns an output without the corrected parts.
  std::string uncorrected(const std::string& name, const std::string& path) {
    std::string text = read_file(path);
    if (name.find("lttng") != std::string::npos) return uncorrected_lttng(name, path);
    const std::string group = GetParam();
    // One warning about debug files is new, and one has a clearer subject.
    if (group == "segments" && name.ends_with(".err"))
      return run_ok({"sed", "/SHMTRACE_DEBUG_PATH has no debug file/d; s/so its functions/so they/", path})
          .out;
    if (group != "lossy" && group != "resources" && group != "snapshot") return text;
    // A thread's tracks stand beside it and follow its name, and integers too large for Perfetto are text.
    if (name.find("perfetto") != std::string::npos && name.ends_with(".out")) {
      const char* events_alone = R"sh(protoc --decode_raw | sed '/^  60 {/,/^  }/d; /^[^ ]/d; /^  1[03]:/d' |
                                      sed 's/6: "\(1844[0-9]*\)"/3: \1/' | grep .)sh";
      return run_ok({"sh", "-c", events_alone}, {.stdin_file = path}).out;
    }
    if (name.find("chrome") != std::string::npos && name.ends_with(".json"))
      return run_ok({"grep", "-v", R"("name":"thread_name")", path}).out;
    return text;
  }

  /// Each event has gained a cpu_id, and the packets that count losses have an event. So it is larger.
  std::string uncorrected_lttng(const std::string& name, const std::string& path) {
    if (name != "lttng-files")
      return run_ok({"sed", "s/ events, [0-9.]* KiB$//; /cpu_id is a placeholder/d", path}).out;
    const std::string text = read_file(path);
    const std::string folder = scratch("lttng" + std::to_string(++folders_));
    run_ok({"mkdir", folder});
    for (const std::string file : {"events", "lost", "metadata"}) {
      const std::string heading = "==> lttng/" + file + " <==\n";
      const size_t begin = text.find(heading) + heading.size();
      write_file(folder + "/" + file, text.substr(begin, text.find("\n==> lttng/", begin) - begin));
    }
    const char* shown =
        R"(babeltrace2 --no-delta "$0" | sed 's/, cpu_id = 0 }/ }/' | grep -av shmtrace:discarded)";
    return run_ok({"sh", "-c", shown, folder}).out + text.substr(text.find("==> lttng/symbols"));
  }

 private:
  int folders_ = 0;
};

TEST_P(ReleasedOutput, IsStillGiven) {
  const std::string group = GetParam();
  run_ok({"tar", "-xf", runfile("test/compat/released/outputs.tar.xz"), "-C", scratch(), "./" + group});
  run_ok({runfile("test/compat/read_inputs.sh"), installed(""), runfile("test/compat/released/inputs.tar.xz"),
          scratch("today"), group});
  const std::string released = scratch(group + "/");
  const std::string today = scratch("today/" + group + "/");
  const Args names = list_directory(released);
  ASSERT_GE(names.size(), 20U);
  ASSERT_EQ(list_directory(today), names);
  for (const std::string& name : names) {
    const std::string then = uncorrected(name, released + name);
    const std::string now = uncorrected(name, today + name);
    if (then == now) continue;
    if (name.ends_with(".json")) {
      EXPECT_EQ(difference(parse_output(name, then), parse_output(name, now)), "") << name;
    } else {
      ADD_FAILURE() << name << " has changed:\n"
                    << run({"diff", released + name, today + name}).out.substr(0, 3000);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(For, ReleasedOutput,
                         ::testing::Values("markers", "functions", "styles", "lossy", "resources", "snapshot",
                                           "chunks", "selections", "segments"),
                         [](const auto& group) { return std::string(group.param); });

TEST(JsonComparison, AllowsNewKeysAndNothingElse) {
  const auto compare = [](const char* today) {
    return difference(parse_json(R"([{"a": 1, "b": [0.5], "fields": {}}])"), parse_json(today));
  };
  EXPECT_EQ(compare(R"([{"new": 2, "a": 1, "b": [0.5], "fields": {}}])"), "");
  for (const char* today :
       {R"([{"a": 1, "fields": {}}])", R"([{"a": "1", "b": [0.5], "fields": {}}])",
        R"([{"a": 2, "b": [0.5], "fields": {}}])", R"([{"a": 1, "b": [0.50000001], "fields": {}}])",
        R"([{"a": 1, "b": [0.5], "fields": {"c": 3}}])", R"([{"a": 1, "b": [0.5], "fields": {}}, {}])"})
    EXPECT_NE(compare(today), "") << today;
}

}  // namespace
}  // namespace shmtrace::test
