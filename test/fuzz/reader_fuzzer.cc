// Damages the version 1 traces and reads them together, as `print` does. An input is a list of edits.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "ctl/print/event_printer.h"
#include "test/fuzz/require.h"
#include "trace/ctf/file.h"
#include "trace/ctf/layout.h"
#include "trace/ctf/trace_reader.h"

#define EMBED(name, path)                                                                    \
  asm(".pushsection .rodata\n" #name "_begin: .incbin \"test/fixtures/v1/" path "\"\n" #name \
      "_end:\n"                                                                              \
      ".popsection");                                                                        \
  extern "C" const char name##_begin[], name##_end[]

EMBED(metadata, "trace/metadata");
EMBED(thread, "trace/thread-00");
EMBED(merged, "trace/merged-00");
EMBED(lost, "trace/lost-00");
EMBED(calls_metadata, "calls-trace/metadata");
EMBED(calls, "calls-trace/merged-00");

namespace shmtrace::test {
namespace {

struct Edit {
  uint8_t file;
  uint8_t action;
  uint16_t place;
  char value[4];
};

struct TraceFile {
  const char* name;
  std::string bytes;
};

void apply(const Edit& edit, std::string& bytes) {
  // Of a `metadata`, the reader uses only the comments.
  size_t at = bytes.empty() ? 0 : edit.place % bytes.size();
  if (const size_t comment = bytes.find("/* shmtrace:", at); comment != std::string::npos)
    at = std::min(bytes.size(), comment + edit.place % 128);
  const size_t size = 1 + edit.action / 8 % sizeof edit.value;
  if (edit.action == UINT8_MAX) {
    bytes.resize(at);
  } else if (edit.action % 8 == 0) {
    bytes.insert(at, edit.value, size);
  } else if (edit.action % 8 == 1) {
    bytes.erase(at, size);
  } else {
    bytes.replace(at, size, edit.value, size);
  }
}

class Workbench {
 public:
  Workbench() {
    if (mkdtemp(path_.data()) == nullptr) abort();
    for (const std::string& trace : traces()) trace::make_directory(trace);
  }
  ~Workbench() {
    for (const TraceFile& file : files_) unlink(trace::join_path(path_, file.name).c_str());
    for (const std::string& trace : traces()) rmdir(trace.c_str());
    rmdir(path_.c_str());
  }

  std::vector<std::string> traces() const { return {path_ + "/a", path_ + "/b"}; }

  void write_edited(std::span<const uint8_t> input) const {
    std::vector<TraceFile> files = files_;
    for (; input.size() >= sizeof(Edit); input = input.subspan(sizeof(Edit))) {
      const auto edit = shm::get<Edit>(reinterpret_cast<const char*>(input.data()));
      apply(edit, files[edit.file % files.size()].bytes);
    }
    for (const TraceFile& file : files)
      trace::File(trace::join_path(path_, file.name), O_WRONLY | O_CREAT | O_TRUNC).write_at(0, file.bytes);
  }

 private:
  std::string path_ = "/dev/shm/shmtrace-fuzz-XXXXXX";
  std::vector<TraceFile> files_ = {{"a/metadata", {metadata_begin, metadata_end}},
                                   {"a/thread-00", {thread_begin, thread_end}},
                                   {"a/merged-00", {merged_begin, merged_end}},
                                   {"a/lost-00", {lost_begin, lost_end}},
                                   {"b/metadata", {calls_metadata_begin, calls_metadata_end}},
                                   {"b/merged-00", {calls_begin, calls_end}}};
};

void read_and_print(const std::vector<std::string>& traces, bool json, bool pristine) {
  static FILE* const kNowhere = fopen("/dev/null", "we");
  trace::TraceReader reader(traces);
  ctl::EventPrinter printer(kNowhere, json);
  printer.name_hosts([&](trace::Origin origin) { return reader.info(reader.recording_of(origin)).host; }, 8,
                     reader.info().clock_offset_ns);
  const uint64_t end = reader.end_time();
  uint64_t latest = 0;
  while (const trace::Record* record = reader.next()) {
    const auto* event = std::get_if<trace::Event>(record);
    const uint64_t time = event != nullptr ? event->time : std::get<trace::Gap>(*record).begin;
    require(std::exchange(latest, time) <= time, "records are in order");
    require(event == nullptr || event->values.size() == event->type->fields.size(), "each field has a value");
    std::visit([&](const auto& item) { printer.print(item); }, *record);
  }
  printer.end_calls();
  require(!pristine || (reader.warnings().empty() && latest != 0 && latest <= end), "the fixtures are sound");
}

}  // namespace
}  // namespace shmtrace::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const shmtrace::test::Workbench bench;
  bench.write_edited({data, size});
  try {
    shmtrace::test::read_and_print(bench.traces(), size % 2 != 0, size == 0);
  } catch (const std::runtime_error&) {
    shmtrace::test::require(size != 0, "the fixtures open");
  }
  return 0;
}
