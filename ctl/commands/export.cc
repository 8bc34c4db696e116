#include <stdexcept>

#include "base/units.h"
#include "ctl/commands/reading_arguments.h"
#include "ctl/export/replay.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

struct ExportArguments : ReadingArguments {
  std::string format;
  std::string path;
  bool force = false;
  bool malloc = false;
  bool locks = false;
};

std::string format_by_extension(const std::string& path) {
  constexpr std::pair<const char*, const char*> kFormats[] = {
      {".pftrace", "perfetto"}, {".perfetto-trace", "perfetto"}, {".perfetto", "perfetto"},
      {".json", "chrome"},      {".svg", "flamegraph"},          {".html", "flamegraph"},
      {".htm", "flamegraph"},   {".folded", "folded"},           {".csv", "csv"}};
  for (const auto& [extension, format] : kFormats) {
    if (path.ends_with(extension)) return format;
  }
  throw std::invalid_argument(
      "the name '" + path +
      "' does not tell the format; give --format perfetto, chrome, flamegraph, folded, "
      "lttng or csv, or end it in .pftrace, .json, .svg, .html, .folded or .csv");
}

Weight weight_of(const ExportArguments& arguments) {
  if (arguments.malloc && arguments.locks)
    throw std::invalid_argument("--malloc and --locks make different graphs; give one of them");
  if (!arguments.malloc && !arguments.locks) return Weight::kTime;
  if (arguments.format != "flamegraph" && arguments.format != "folded") {
    throw std::invalid_argument("--malloc and --locks are for --format flamegraph and folded; " +
                                arguments.format + " has all events, and -e chooses among them");
  }
  return arguments.malloc ? Weight::kBytes : Weight::kLockWait;
}

std::unique_ptr<Exporter> make_exporter(const std::string& format, Destination& output, Weight weight,
                                        const trace::TraceInfo& info) {
  if (format == "perfetto") return make_perfetto(output);
  if (format == "chrome") return make_chrome(output);
  if (format == "flamegraph") return make_flame_graph(output, weight);
  if (format == "folded") return make_folded(output, weight);
  if (format == "lttng") return make_lttng(output, info);
  return make_csv(output);
}

void tell_result(const ExportArguments& arguments, uint64_t events, uint64_t size) {
  const bool is_timeline = arguments.format == "perfetto" || arguments.format == "chrome";
  std::string message =
      "wrote " + arguments.path + ": " + count_of(events, "event", "events") + ", " + base::format_size(size);
  if (is_timeline) message += "; open it at https://ui.perfetto.dev";
  if (arguments.format == "flamegraph") message += "; open it in a browser";
  log_info(message);
  constexpr uint64_t kMuchForABrowser = uint64_t{1} << 30;
  if (is_timeline && size > kMuchForABrowser)
    log_warning("a browser may not hold so much; export less with --min-duration, --from, --to or -e");
}

void explain_no_weight(Weight weight, const trace::SelectedReader& reader) {
  if (weight == Weight::kTime) {
    throw std::runtime_error(
        "nothing to export: the selection has no spans or functions; see SHMTRACE_SCOPE and 'shmtrace record "
        "--functions', or try --malloc or --locks");
  }
  trace::explain_absence(weight == Weight::kBytes ? trace::Resource::kAllocations : trace::Resource::kLocks,
                         reader);
}

int export_traces(ExportArguments arguments) {
  if (arguments.format.empty()) arguments.format = format_by_extension(arguments.path);
  const Weight weight = weight_of(arguments);
  const bool sums = arguments.format == "flamegraph" || arguments.format == "folded";
  trace::SelectedReader reader(arguments.selection, {.stalls_by_name_only = sums});
  Destination output(arguments.path, arguments.force);
  const auto exporter = make_exporter(arguments.format, output, weight, reader.info());
  const ReplayTotals totals = replay(reader, *exporter);
  // A pattern that matched nothing, or damage, may be why the exporter finds nothing to write.
  const int status = reader.finish();
  if (exporter->lacks_weight()) explain_no_weight(weight, reader);
  exporter->finish();
  const uint64_t size = output.commit();
  if (!output.is_standard()) tell_result(arguments, totals.events, size);
  if (totals.lost != 0) log_warning(count_of(totals.lost, "event was", "events were") + " lost in recording");
  return status;
}

}  // namespace

void define_export(Command& tool) {
  const auto define = [](Command& command, ExportArguments& arguments) {
    command.choice(
        "--format", {"perfetto", "chrome", "flamegraph", "folded", "lttng", "csv"}, arguments.format,
        "perfetto and chrome are timelines, flamegraph and folded sum call paths, lttng is for Trace "
        "Compass, csv for SQL. Default: by PATH's ending, .pftrace, .json, .svg or .html, .folded, .csv.");
    command
        .option(
            "-o,--output", "PATH", arguments.path,
            "A file, - for standard output, or for lttng a directory. A flame graph is SVG unless PATH ends "
            "in .html.")
        .required();
    command.flag("--force", arguments.force, "Replace PATH if it exists.");
    command.flag("--malloc", arguments.malloc, "flamegraph, folded: sum allocated bytes, not time.");
    command.flag("--locks", arguments.locks, "flamegraph, folded: sum the time spent waiting for locks.");
    arguments.selection.define(command);
    command.example("shmtrace export --format perfetto -o app.pftrace trace");
    command.example("shmtrace export --malloc -o heap.html trace");
  };
  add_command<ExportArguments>(tool, "export", "Write a trace in another tool's format.", define,
                               export_traces);
}

}  // namespace shmtrace::ctl
