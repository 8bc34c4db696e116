// shmtrace export: picks a format from the table in ctl/export, and replays the traces to it.
#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "base/units.h"
#include "base/words.h"
#include "ctl/commands/reading_arguments.h"
#include "ctl/export/formats.h"
#include "ctl/report/heap/heap_report.h"
#include "shm/view/output_path.h"
#include "trace/query/replay.h"
#include "trace/query/resources.h"

namespace shmtrace::ctl {
namespace {

struct ExportArguments : ReadingArguments {
  std::vector<Format> formats = all_formats();
  std::string format;
  std::string path;
  bool force = false;
  bool malloc = false;
  bool locks = false;
  bool profile = false;
  bool off_cpu = false;
  std::string bytes;
  std::vector<std::string> labels;
  std::vector<std::pair<base::Argument, std::string>> own_options;  ///< Each with the name of its format.

  std::vector<std::string> names(std::optional<Format::Kind> kind = std::nullopt) const {
    std::vector<std::string> found;
    for (const Format& each : formats) {
      if (!kind || each.kind == kind) found.push_back(each.name);
    }
    return found;
  }
  std::string endings() const {
    std::vector<std::string> all;
    for (const Format& each : formats) all.insert(all.end(), each.endings.begin(), each.endings.end());
    return base::list_of(all, "or");
  }
};

const Format& chosen_format(const ExportArguments& arguments) {
  const auto ends_path = [&](const std::string& ending) {
    return arguments.path.ends_with(ending) || without_compression(arguments.path).ends_with(ending);
  };
  for (const Format& format : arguments.formats) {
    const bool fits =
        std::ranges::any_of(format.endings, ends_path) || std::ranges::any_of(format.rare_endings, ends_path);
    if (arguments.format.empty() ? fits : arguments.format == format.name) return format;
  }
  throw std::invalid_argument(
      fmt::format("the name '{}' does not tell the format; give --format {}, or end it in {}", arguments.path,
                  base::list_of(arguments.names(), "or"), arguments.endings()));
}

Weight weight_of_samples(const ExportArguments& arguments, const Format& format) {
  if (arguments.malloc || arguments.locks)
    throw std::invalid_argument("--profile, --malloc and --locks make different graphs; give one of them");
  if (format.kind != Format::Kind::kProfile) {
    throw std::invalid_argument(
        fmt::format("--profile and --off-cpu are for --format {}; leave them out for {}",
                    base::list_of(arguments.names(Format::Kind::kProfile), "and"), format.name));
  }
  arguments.selection.require_fit_for_samples();
  if (arguments.off_cpu && !(arguments.selection.from.empty() && arguments.selection.to.empty()))
    log_warning(
        "this takes the sleeps that end between --from and --to, long ones in pieces of about 250 ms; "
        "'report' clips them exactly");
  return arguments.off_cpu ? Weight::kOffCpu : Weight::kOnCpu;
}

Weight weight_of(const ExportArguments& arguments, const Format& format) {
  if (arguments.malloc && arguments.locks)
    throw std::invalid_argument("--malloc and --locks make different graphs; give one of them");
  if (!arguments.bytes.empty() && !arguments.malloc) throw std::invalid_argument("--bytes is for --malloc");
  if (arguments.profile || arguments.off_cpu) return weight_of_samples(arguments, format);
  if (!arguments.malloc && !arguments.locks) return Weight::kTime;
  if (format.kind != Format::Kind::kProfile) {
    throw std::invalid_argument(
        fmt::format("--malloc and --locks are for --format {}; {} has all events, and -e chooses among them",
                    base::list_of(arguments.names(Format::Kind::kProfile), "and"), format.name));
  }
  if (arguments.locks) return Weight::kLockWait;
  if (arguments.bytes == "live") return Weight::kLiveBytes;
  if (arguments.bytes == "peak") return Weight::kPeakBytes;
  return arguments.bytes == "leaked" ? Weight::kLeakedBytes : Weight::kBytes;
}

/// Follows each block to its release, as `report --malloc` does, and gives the sums to a profile.
trace::ReplayTotals weigh_blocks(trace::SelectedReader& reader, const trace::Selection& selection,
                                 Weight weight, Exporter& profile) {
  const auto add_stack = [&](const ProcessHeap& heap, const trace::Stack* stack, const HeapRow& figures) {
    const uint64_t at_end = weight == Weight::kLiveBytes ? figures.live.bytes : figures.leaked.bytes;
    profile.add_stack(heap.process.name, stack, weight == Weight::kPeakBytes ? figures.peak_bytes : at_end,
                      heap.is_estimate());
  };
  const bool is_cut_short = weight == Weight::kLeakedBytes && !selection.to.empty();
  const HeapReport report(reader, {.is_cut_short = is_cut_short, .on_stack = add_stack});
  report.warn_of_doubts();
  if (!report.heaps().empty() && profile.lacks_weight())
    log_info("the blocks add up to no bytes, so there are no frames");
  if (report.heaps().empty()) trace::explain_absence(trace::Resource::kAllocations, reader);
  return {.events = report.events()};
}

void tell_result(const Destination& output, const Format& format, uint64_t events, uint64_t size) {
  const size_t files = output.file_count();
  const std::string path = files == 1 ? output.path()
                                      : fmt::format("{} files, {} to {}", base::format_count(files),
                                                    output.path(), output.numbered_path(files));
  log_info(fmt::format("wrote {}: {}, {}{}{}", path, count_of(events, "event", "events"),
                       base::format_size(size), format.advice.empty() ? "" : "; ", format.advice));
  constexpr uint64_t kMuchForABrowser = uint64_t{1} << 30;
  if (format.kind == Format::Kind::kTimeline && size > kMuchForABrowser)
    log_warning("a browser may not hold so much; export less with --min-duration, --from, --to or -e");
}

void explain_no_weight(Weight weight, const trace::SelectedReader& reader) {
  if (weight == Weight::kTime) {
    if (trace::has_resource(trace::Resource::kCpuSamples, reader))
      throw std::runtime_error(
          "nothing to export: the selection has no spans or functions; for its samples, add --profile");
    throw std::runtime_error(
        "nothing to export: the selection has no spans or functions; see SHMTRACE_SCOPE and 'shmtrace record "
        "--functions', or try --malloc or --locks");
  }
  if (is_of_samples(weight)) {
    using enum trace::Resource;
    return trace::explain_absence(weight == Weight::kOnCpu ? kCpuSamples : kSleepSamples, reader);
  }
  trace::explain_absence(weight == Weight::kBytes ? trace::Resource::kAllocations : trace::Resource::kLocks,
                         reader);
}

void refuse_options_of_others(const ExportArguments& arguments, const Format& format) {
  for (const auto& [option, owner] : arguments.own_options) {
    if (option.given() && owner != format.name)
      throw std::invalid_argument(fmt::format("{} is for --format {}", option.name(), owner));
  }
  if (!arguments.labels.empty() && format.kind != Format::Kind::kTimeline) {
    throw std::invalid_argument(fmt::format("--label is for --format {}",
                                            base::list_of(arguments.names(Format::Kind::kTimeline), "and")));
  }
}

int export_traces(const ExportArguments& arguments) {
  shm::refuse_url(arguments.path);
  const Format& format = chosen_format(arguments);
  const Weight weight = weight_of(arguments, format);
  refuse_options_of_others(arguments, format);
  trace::Selection selection = arguments.selection;
  const bool is_of_spans = format.kind == Format::Kind::kSpans;
  selection.with_switches = is_of_spans;
  const EarlierChunks earlier = is_of_spans ? EarlierChunks(selection) : EarlierChunks();
  if (is_of_blocks(weight)) selection.is_needed = HeapReport::may_release;
  trace::SelectedReader reader(selection,
                               {.stalls_by_name_only = is_of_spans || format.kind == Format::Kind::kProfile});
  Destination output(arguments.path, arguments.force);
  const std::unique_ptr<Exporter> exporter =
      format.make({output, weight, reader.info(), arguments.labels, reader, earlier});
  std::function<bool()> is_early;
  if (earlier.are_all_chunks()) is_early = [&] { return earlier.holds_current(reader); };
  const trace::ReplayTotals totals = is_of_blocks(weight) ? weigh_blocks(reader, selection, weight, *exporter)
                                                          : trace::replay(reader, *exporter, is_early);
  // A pattern that matched nothing, or damage, may be why the exporter finds nothing to write.
  const int status = reader.finish();
  if (exporter->lacks_weight() && !is_of_blocks(weight)) explain_no_weight(weight, reader);
  exporter->finish();
  if (format.has_numbered_files) output.refuse_further_files();
  const uint64_t size = output.commit();
  if (format.has_numbered_files) output.remove_further_files();
  if (!output.is_standard()) tell_result(output, format, totals.events, size);
  if (totals.lost != 0)
    log_warning(fmt::format("{} lost in recording", count_of(totals.lost, "event was", "events were")));
  return status;
}

}  // namespace

void define_export(Command& tool) {
  const auto define = [](Command& command, ExportArguments& arguments) {
    std::vector<std::string> purposes;
    purposes.reserve(arguments.formats.size());
    for (const Format& format : arguments.formats)
      purposes.push_back(fmt::format("{}: {}", format.name, format.purpose));
    command.choice(
        "--format", arguments.names(), arguments.format,
        fmt::format("{}. Default: by PATH's ending, {}.", base::join(purposes, "; "), arguments.endings()));
    command
        .option(
            "-o,--output", "PATH", arguments.path,
            "A file, - for standard output, or for lttng a directory. A flame graph is SVG unless PATH ends "
            "in .html. A file that ends in .gz or .zst is compressed.")
        .required();
    command.flag("--force", arguments.force, "Replace PATH if it exists.");
    const std::string profiles = base::join(arguments.names(Format::Kind::kProfile), ", ");
    command.flag("--malloc", arguments.malloc, fmt::format("{}: sum allocated bytes, not time.", profiles));
    command.choice(
        "--bytes", {"allocated", "live", "peak", "leaked"}, arguments.bytes,
        "With --malloc: sum all that was allocated (the default), or what was live at the end, at each "
        "process's peak, or leaked.");
    command.flag("--locks", arguments.locks,
                 fmt::format("{}: sum the time spent waiting for locks.", profiles));
    command.flag("--profile", arguments.profile, fmt::format("{}: sum the profiler's samples.", profiles));
    command.flag("--off-cpu", arguments.off_cpu, "With --profile: sum the time asleep, not that on a CPU.");
    command.option("--label", "FIELD", arguments.labels,
                   fmt::format("{}: add this field's value to the name of each slice. May be repeated.",
                               base::join(arguments.names(Format::Kind::kTimeline), ", ")));
    for (const Format& format : arguments.formats) {
      if (!format.define) continue;
      for (const base::Argument& option : format.define(command))
        arguments.own_options.emplace_back(option, format.name);
    }
    arguments.selection.define(command);
    command.example("shmtrace export --format perfetto -o app.pftrace trace");
    command.example("shmtrace export --profile -o cpu.svg trace");
    command.example("shmtrace export --label cmd -o app.pftrace trace");
    command.example("shmtrace export --format spans -o spans.jsonl.zst trace");
    command.example("shmtrace export --malloc -o heap.html trace");
    command.example("shmtrace export --malloc --bytes peak -o peak.svg trace");
  };
  add_command<ExportArguments>(tool, "export", "Write a trace in another tool's format.", define,
                               export_traces);
}

}  // namespace shmtrace::ctl
