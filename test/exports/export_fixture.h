// Makes traces to order, and exports them.
#pragma once

#include <string>
#include <vector>

#include "test/support/support.h"
#include "test/trace/trace_maker.h"

namespace shmtrace::test {

/// Every kind of text that could act on a parser, a terminal, a browser or a spreadsheet.
inline const std::string kHostile = "=1+1,\"q\";'\n\r\t\x1b[31m\xff</script><b>]]>&\xef\xbf\xbf";

inline constexpr trace::Role kAsyncBegin = trace::Role::kAsyncBegin;
inline constexpr trace::Role kAsyncEnd = trace::Role::kAsyncEnd;
inline constexpr trace::Role kFlow = trace::Role::kFlow;

/// Times are in microseconds.
struct UsTraceMaker : TraceMaker {
  static constexpr int64_t kBootTime = 1'700'000'000'000'000'000;

  explicit UsTraceMaker(const std::string& directory, const std::string& host = "alpha",
                        trace::Rotation rotation = {})
      : TraceMaker({.directory = directory, .rotation = rotation, .clock_offset_ns = kBootTime, .host = host},
                   0, 1000, {100, 100, 1}) {}

  /// An end of an async span, or a flow, on a thread of process 100 unless `pid` is given.
  UsTraceMaker& mark(uint64_t time, int32_t tid, trace::Role role, const std::string& name, uint64_t id,
                     Fields fields = {}, int32_t pid = 100) {
    const MarkerKind kind = role == trace::Role::kFlow         ? MarkerKind::kEvent
                            : role == trace::Role::kAsyncBegin ? MarkerKind::kBegin
                                                               : MarkerKind::kEnd;
    fields.insert(fields.begin(),
                  {role == trace::Role::kTimedEnd ? "duration_ns" : "id", FieldType::kU64, id});
    trace::EventClass type{.name = name, .kind = kind, .fields = {}, .format = "", .role = role};
    std::vector<shm::FieldValue> values;
    for (const Field& field : fields) {
      type.fields.push_back(field.type);
      values.push_back({.bits = field.bits, .data = field.data.data(), .size = uint32_t(field.data.size())});
    }
    writer().begin_run({pid, tid, 1}, 0, 0);
    writer().add(writer().declare(type), 1000 * time, values);
    writer().end_run();
    return *this;
  }

  /// A sample of the profiler in the thread 100, which stands for `us` before `time`.
  UsTraceMaker& sample(uint64_t time, uint64_t us, const std::vector<std::string>& frames,
                       trace::Role role = trace::Role::kOnCpu) {
    const trace::EventClass type{.name = role == trace::Role::kOnCpu ? "profile:cpu" : "profile:sleep",
                                 .fields = {{"duration_ns", FieldType::kU64},
                                            {"stack", FieldType::kU32, {}, trace::FieldRole::kStack}},
                                 .format = "",
                                 .role = role};
    const std::vector<shm::FieldValue> values = {{.bits = 1000 * us}, {.bits = stack(frames).bits}};
    writer().begin_run({100, 100, 0}, 0, 0);
    writer().add(writer().declare(type), 1000 * time, values);
    writer().end_run();
    return *this;
  }

  UsTraceMaker& start(uint64_t time, const std::string& name) { return TraceMaker::start(time, name), *this; }
  UsTraceMaker& begin(uint64_t time, const std::string& name, const Fields& fields = {}) {
    return TraceMaker::begin(time, name, fields), *this;
  }
  UsTraceMaker& end(uint64_t time, const std::string& name, const Fields& fields = {}) {
    return TraceMaker::end(time, name, fields), *this;
  }
};

class ExportTest : public TracingTest {
 protected:
  /// Returns the output's path.
  std::string export_to(const std::string& name, const std::string& format, const Args& arguments) const {
    shmtrace_ok(concat({"export", "--format", format, "-o", scratch(name)}, arguments));
    return scratch(name);
  }
  static std::string exported(const std::string& format, const Args& arguments) {
    return shmtrace_ok(concat({"export", "--format", format, "-o", "-"}, arguments)).out;
  }

  /// Has kHostile in every place that takes text.
  std::string hostile_trace() const {
    UsTraceMaker maker(scratch("hostile"), kHostile);
    maker.start(1, kHostile).name_thread(1, kHostile).enter(2, kHostile).begin(3, kHostile);
    maker.add(4, kHostile, {Field("struct", kHostile), {"event", FieldType::kI32, 7}});
    return maker.end(8, kHostile).leave(9, kHostile).done();
  }

  /// A rotated trace of 13 spans. One lasts throughout, and each of four requests has an async span and a
  /// flow that cross into the next chunk.
  std::string rotated_requests() const {
    UsTraceMaker maker(scratch("rotated"), "alpha", {.size = 1});
    maker.start(1, "app").begin(2, "a:main");
    for (uint64_t at = 10; at <= 40; at += 10) {
      maker.begin(at, "a:request", {Field("n", int64_t(at))}).mark(at + 1, 100, kAsyncBegin, "a:write", at);
      maker.mark(at + 2, 100, kFlow, "a:queue", at + 1).commit();
      maker.start(at + 2, "app").as({100, 101, 1});
      maker.begin(at + 3, "a:work").mark(at + 4, 101, kFlow, "a:queue", at + 1).end(at + 5, "a:work");
      maker.mark(at + 6, 101, kAsyncEnd, "a:write", at).as({100, 100, 1}).end(at + 7, "a:request");
    }
    return maker.end(90, "a:main").done();
  }

  /// Has a log level, an enumeration and a hexadecimal field, as an LTTng-UST tracepoint may.
  std::string styled_trace() const {
    constexpr uint8_t kWarning = 5;
    const Field mode{"mode", FieldType::kI32, 2, "", {.labels = {{2, 3, "busy"}}}};
    const Field mask{"level", FieldType::kU16, 255, "", {.bits = shm::kHexStyle}};
    return UsTraceMaker(scratch("styled"))
        .start(1, "app")
        .add(2, "a:b", {mode, mask}, MarkerKind::kEvent, "", kWarning)
        .done();
  }

  /// A runtime that is built with AddressSanitizer cannot be preloaded.
  static bool can_preload() {
    return !contains(run_ok({"ldd", installed("lib/libshmtrace.so.1")}).out, "libasan");
  }

  std::string record_workshop(const Args& options = {}) {
    const Recording recording = record(options, "workshop");
    EXPECT_EQ(recording.status, 0) << recording;
    return recording.directory;
  }
};

}  // namespace shmtrace::test
