#include "test/trace/trace_fixture.h"

#include "trace/ctf/trace_reader.h"

namespace shmtrace::test {

EventClass event_class(std::string name, std::vector<trace::FieldClass> fields, MarkerKind kind,
                       std::string format) {
  EventClass type{
      .name = std::move(name), .kind = kind, .fields = std::move(fields), .format = std::move(format)};
  trace::infer_roles(type);
  return type;
}

void write_run(TraceWriter& writer, int32_t tid, const std::vector<int64_t>& times, int64_t first) {
  const auto id = writer.declare(event_class("t:n", {{"n", FieldType::kI64}}));
  writer.begin_run({100, tid, 1}, times.size(), times.size() * sizeof(int64_t));
  shm::FieldValue value{.bits = uint64_t(first)};
  for (const int64_t time : times) {
    writer.add(id, uint64_t(time), {&value, 1});
    ++value.bits;
  }
  writer.end_run();
}

std::string describe(const trace::Event& event) {
  const EventClass& type = *event.type;
  std::string text = type.name + " " + type.format;
  const auto add = [&](auto number) { text.append(" ").append(std::to_string(number)); };
  add(event.time);
  for (const int number : {event.origin.pid, event.origin.tid, int(event.origin.image), int(type.kind),
                           int(type.level), int(type.restated)}) {
    add(number);
  }
  for (size_t i = 0; i < event.values.size(); ++i) {
    const FieldValue& value = event.values[i];
    text.append(" ").append(type.fields[i].name);
    add(int(type.fields[i].type));
    add(value.bits);
    add(value.cut_from);
    if (value.data != nullptr) text.append(" <").append(value.data, value.size).append(">");
  }
  return text;
}

ReadBack read_back(const std::vector<std::string>& directories) {
  trace::TraceReader reader(directories);
  ReadBack result;
  uint64_t previous = 0;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    if (event != nullptr) {
      result.events.push_back(describe(*event));
      if (!event->values.empty()) result.numbers.push_back(int64_t(event->values[0].bits));
    } else {
      result.gaps.push_back(std::get<trace::Gap>(*record));
    }
    const uint64_t time = trace::time_of(*record);
    EXPECT_GE(time, previous);
    previous = time;
  }
  result.warnings = reader.warnings();
  return result;
}

size_t TraceTest::count_files(std::string_view prefix) const {
  size_t count = 0;
  for (const std::string& name : list_directory(dir())) count += size_t(name.starts_with(prefix));
  return count;
}

void TraceTest::expect_numbers(const std::vector<int64_t>& numbers) const {
  EXPECT_EQ(values(read_trace(dir()).events, "n"), numbers);
  const ReadBack ours = read_back({dir()});
  EXPECT_EQ(ours.numbers, numbers);
  EXPECT_EQ(ours.warnings, std::vector<std::string>{});
}

}  // namespace shmtrace::test
