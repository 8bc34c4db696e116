#include "test/support/trace.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "test/support/files.h"
#include "test/support/pretty.h"
#include "test/support/process.h"
#include "test/support/text.h"

namespace shmtrace::test {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
  return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
}

/// The `metadata` of a trace, or of its first chunk.
std::string read_metadata(const std::string& directory) {
  const std::string parent = directory + "/";
  for (const std::string& name : concat({"."}, list_directory(directory))) {
    const std::string path = parent + name + "/metadata";
    if (exists(path)) return read_file(path);
  }
  throw std::runtime_error("there is no metadata in " + directory);
}

/// babeltrace2 gives a loss's range by the calendar even when it gives events' times raw.
int64_t read_clock_offset(const std::string& directory) {
  const std::string metadata = read_metadata(directory);
  const auto attribute = [&](const std::string& start) -> int64_t {
    const size_t at = metadata.find(start);
    return at == std::string::npos ? 0 : std::stoll(metadata.substr(at + start.size(), 24));
  };
  return attribute("offset_s = ") * 1'000'000'000 + attribute("offset = ");
}

}  // namespace

Trace read_trace(const std::string& directory) {
  // Asking for a field that no trace has hides the default ones, such as the name of the host.
  const Result result =
      run_ok({"babeltrace2", "--clock-cycles", "--clock-seconds", "--no-delta", "--color=never",
              "--names=scope,payload,context", "--fields=callsite", directory});
  Trace trace;
  const int64_t clock_offset = result.err.empty() ? 0 : read_clock_offset(directory);
  for (const std::string& line : split_lines(result.err)) {
    trace.losses.push_back(parse_loss(line, clock_offset));
    trace.lost += trace.losses.back().count;
  }
  trace.events = parse_events(result.out);
  return trace;
}

TraceEvents Trace::named(std::string_view name) const {
  TraceEvents found;
  for (const TraceEvent& event : events) {
    if (matches(name, event.name)) found.push_back(event);
  }
  return found;
}

size_t Trace::count(std::string_view name) const {
  const auto is_named = [&](const TraceEvent& event) { return matches(name, event.name); };
  return size_t(std::count_if(events.begin(), events.end(), is_named));
}

TraceEvent Trace::only(std::string_view name) const {
  const TraceEvents found = named(name);
  if (found.size() == 1) return found[0];
  throw std::runtime_error("expected one " + std::string(name) + ", not " + std::to_string(found.size()));
}

std::vector<std::string> Trace::names() const {
  std::vector<std::string> found;
  for (const TraceEvent& event : events) {
    if (!matches("shmtrace:*", event.name)) found.push_back(event.name);
  }
  return found;
}

Numbers Trace::values(std::string_view name, std::string_view field) const {
  Numbers found;
  for (const TraceEvent& event : events) {
    if (matches(name, event.name)) found.push_back(event.integer(field));
  }
  return found;
}

std::vector<std::string> Trace::strings(std::string_view name, std::string_view field) const {
  std::vector<std::string> found;
  for (const TraceEvent& event : events) {
    if (matches(name, event.name)) found.push_back(event.string(field));
  }
  return found;
}

Numbers values(const TraceEvents& events, std::string_view field) {
  Numbers found;
  found.reserve(events.size());
  for (const TraceEvent& event : events) found.push_back(event.integer(field));
  return found;
}

TraceEvents of_process(const TraceEvents& events, int32_t pid) {
  TraceEvents found;
  for (const TraceEvent& event : events) {
    if (event.pid == pid) found.push_back(event);
  }
  return found;
}

TraceEvents of_thread(const TraceEvents& events, int32_t tid) {
  TraceEvents found;
  for (const TraceEvent& event : events) {
    if (event.tid == tid) found.push_back(event);
  }
  return found;
}

Numbers iota(size_t count, int64_t first) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::ostream& operator<<(std::ostream& stream, const TraceEvent& event) {
  return stream << "[" << event.time << "] " << event.name << ": " << event.scopes;
}

}  // namespace shmtrace::test
