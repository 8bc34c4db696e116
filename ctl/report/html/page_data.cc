// Writes the parts of a run as JSON. Times count from the run's first event, so that JavaScript holds them
// exactly.
#include "ctl/report/html/page_data.h"

#include <algorithm>

#include "base/words.h"
#include "ctl/report/analysis.h"
#include "ctl/report/html/page_json.h"
#include "trace/query/moment.h"

namespace shmtrace::ctl::html {
namespace {

constexpr size_t kMostNamesWithWaterfalls = 40;
constexpr size_t kMostListed = 8;

constexpr std::array<const char*, size_t(FlameKind::kCount)> kFlameKeys = {
    "time", "cpu", "asleep", "allocated", "peak", "leaked", "locks"};
constexpr std::array<const char*, 7> kBarKinds = {"slice",   "preempted", "asleep", "lock",
                                                  "holding", "stall",     "sample"};

/// Like "a, b and 3 more".
std::string some_of(const auto& names) {
  std::vector<std::string> first;
  for (const std::string& name : names) {
    if (first.size() < kMostListed) first.push_back(shown(name));
  }
  if (names.size() > first.size()) first.push_back(base::format_count(names.size() - first.size()) + " more");
  return base::join(first, ", ");
}

Row trouble_row(Trouble& trouble, const TimeAxis& axis) {
  Row when;
  trouble.when.add_to(when, axis);
  return Row()
      .add("times", trouble.times)
      .add("amount", trouble.amount)
      .add("largest", trouble.largest)
      .add("when", when);
}

std::vector<PageRow*> longest_rows(PageRun& run) {
  std::vector<PageRow*> rows;
  for (PageRow& row : run.rows) {
    if (row.calls != 0 || row.total_ns != 0) rows.push_back(&row);
  }
  std::ranges::sort(rows, [](const PageRow* a, const PageRow* b) {
    return std::tie(b->total_ns, a->key) < std::tie(a->total_ns, b->key);
  });
  return rows;
}

Row spans_data(PageRun& run, const std::vector<PageRow*>& rows,
               const std::vector<trace::Percentile>& percentiles, size_t most_rows, size_t bytes) {
  Row data = first_that_fit(std::min(rows.size(), most_rows), bytes, [&](size_t index, size_t left) {
    PageRow& sum = *rows[index];
    Row row;
    const std::string_view group = sum.key.group.text;
    row.add("name", shown(sum.key.name))
        .add("group", shown(group.substr(std::min<size_t>(group.size(), 2))))
        .add("kind", sum.key.kind_name());
    row.add("calls", sum.calls)
        .add("guessed", sum.guessed)
        .add("total_ns", sum.total_ns)
        .add("self_ns", sum.self_ns);
    std::vector<uint64_t> values;
    values.reserve(percentiles.size());
    for (const trace::Percentile share : percentiles) values.push_back(sum.durations.percentile(share));
    row.add("percentiles", numbers(values)).add("max_ns", sum.durations.max());
    if (sum.known_cpu_ns != 0) {
      const auto [preempted, asleep] = sum.off;
      row.add("cpu", numbers({sum.known_cpu_ns - std::min(sum.known_cpu_ns, preempted + asleep), preempted,
                              asleep}));
    }
    // The counts behind a chart are large, so only the first rows have them.
    sum.latencies.add_to(row, run.axis, left > bytes * 2 / 3);
    return row;
  });
  return data.add("count", rows.size());
}

// A line has the bars of one thread, kind and name that lie within one other line. It comes below that one,
// and among its siblings by the time of its first bar.
std::vector<Row> line_rows(PageRun& run, const Waterfall& instance) {
  using Path = std::vector<size_t>;  // The numbers of a line's ancestors, and its own.
  std::vector<Bar> bars = instance.bars;
  std::ranges::sort(bars, {},
                    [](const Bar& bar) { return std::tuple(bar.begin, bar.depth, bar.kind, bar.end); });
  std::map<std::tuple<Path, int32_t, Bar::Kind, uint32_t, uint32_t>, size_t> line_numbers;
  struct Line {
    Bar example;
    uint64_t count = 0;
    std::vector<uint64_t> times;
    std::vector<uint64_t> busy;
  };
  std::map<Path, Line> lines;
  std::map<int32_t, Path> latest;  // The path of each thread's latest slice.
  const trace::CallTree::Slice& slice = instance.slice;
  for (const Bar& bar : bars) {
    Path own;
    Path& path = bar.kind == Bar::Kind::kSlice ? latest[bar.tid] : own;
    if (!path.empty()) path.resize(std::min<size_t>(path.size(), bar.depth - 1));
    path.push_back(
        line_numbers.try_emplace({path, bar.tid, bar.kind, bar.depth, bar.name}, line_numbers.size())
            .first->second);
    Line& line = lines[path];
    line.example = bar;
    line.count += bar.count;
    const uint64_t begin = std::clamp(bar.begin, slice.begin, slice.end);
    line.times.insert(line.times.end(), {begin - slice.begin, std::clamp(bar.end, begin, slice.end) - begin});
    line.busy.push_back(std::min(bar.busy_ns(), line.times.back()));
  }
  std::vector<Row> rows;
  for (const auto& [path, line] : lines) {
    const Bar& bar = line.example;
    const std::string name = bar.kind == Bar::Kind::kSlice ? run.subject(bar.name).name
                             : bar.name != 0               ? run.waterfalls.text(bar.name)
                                                           : "";
    Row& row = rows.emplace_back().add("tid", bar.tid).add("kind", kBarKinds[size_t(bar.kind)]);
    row.add("depth", bar.depth).add("name", shown(name)).add("bars", numbers(line.times));
    row.add("busy", numbers(line.busy)).add("count", line.count);
  }
  return rows;
}

Row waterfall_row(PageRun& run, const Waterfall& instance) {
  const trace::CallTree::Slice& slice = instance.slice;
  Row threads;
  for (const auto& [tid, name] : instance.threads) threads.add(std::to_string(tid), shown(name));
  Row row;
  row.add("name", shown(run.subject(slice.subject).name)).add("fields", shown(instance.fields));
  row.add("time", run.axis.since_begin(slice.begin)).add("duration_ns", instance.duration());
  row.add("from", trace::format_moment(slice.begin)).add("to", trace::format_moment(slice.end));
  row.add("pid", slice.origin.pid).add("tid", slice.origin.tid).add("threads", threads);
  row.add("async", slice.is_async)
      .add("guessed", slice.guessed)
      .add("whole", instance.is_whole)
      .add("left_thread", instance.left_thread);
  const auto [preempted, asleep] = instance.delays.off;
  if (instance.has_cpu)
    row.add("cpu", numbers({instance.duration() - std::min(instance.duration(), preempted + asleep),
                            preempted, asleep}));
  return row.add("lock_wait_ns", instance.delays.lock_wait_ns)
      .add("stall_ns", instance.delays.stall_ns)
      .add("lines", line_rows(run, instance));
}

// Spans come before functions, and what ran only once comes last, since `main` is always the slowest.
Row slowest_data(PageRun& run, const std::vector<PageRow*>& rows, size_t bytes) {
  std::map<uint32_t, std::pair<uint64_t, uint64_t>> sums;  // The calls and the total time of each subject.
  for (const PageRow* row : rows) {
    sums[row->subject].first += row->calls;
    sums[row->subject].second += row->total_ns;
  }
  std::vector<uint32_t> subjects;
  for (const auto& [subject, sum] : sums) {
    if (!run.waterfalls.of_subject(subject).empty()) subjects.push_back(subject);
  }
  std::ranges::stable_sort(subjects, std::greater<>(), [&](uint32_t subject) {
    return std::tuple(!run.subject(subject).is_function, sums[subject].first > 1, sums[subject].second);
  });
  std::vector<const Waterfall*> instances;
  for (const uint32_t subject :
       std::span(subjects).first(std::min(subjects.size(), kMostNamesWithWaterfalls))) {
    for (const Waterfall& instance : run.waterfalls.of_subject(subject)) instances.push_back(&instance);
  }
  return first_that_fit(instances.size(), bytes,
                        [&](size_t index, size_t /*left*/) { return waterfall_row(run, *instances[index]); });
}

Row flames_data(PageRun& run, size_t bytes) {
  std::vector<FlameKind> kinds;
  for (size_t kind = 0; kind < kFlameKeys.size(); ++kind) {
    if (run.flame(FlameKind(kind)).has_weight()) kinds.push_back(FlameKind(kind));
  }
  // The heaviest names are written whether their frames fit or not.
  constexpr size_t kReserve = 24'000;
  Row data;
  for (const FlameKind kind : kinds) {
    Row graph;
    run.flame(kind).add_to(graph, bytes / kinds.size() - kReserve);
    data.add(kFlameKeys[size_t(kind)], graph);
  }
  return data;
}

Row series_data(PageRun& run, std::deque<Series>& all, size_t bytes) {
  return first_that_fit(all.size(), bytes, [&](size_t index, size_t /*left*/) {
    Series& series = all[index];
    Row row;
    series.values.add_to(
        row.add("name", shown(series.name)).add("process", shown(series.process)).add("pid", series.pid),
        run.axis);
    return row;
  });
}

Row sites_data(const PageRun& run, size_t bytes) {
  std::vector<std::pair<const ProcessHeap*, const HeapRow*>> sites;
  for (const ProcessHeap& heap : run.heap.heaps()) {
    for (const auto& [site, row] : heap.sites) sites.emplace_back(&heap, &row);
  }
  std::ranges::stable_sort(sites, std::greater<>(), [](const auto& site) {
    return std::pair(site.second->peak_bytes + site.second->leaked.bytes, site.second->allocated.bytes);
  });
  return first_that_fit(sites.size(), bytes, [&](size_t index, size_t /*left*/) {
    const auto [heap, site] = sites[index];
    Row row;
    row.add("name", shown(site->site.text()))
        .add("process", shown(run.process_name({heap->pid, heap->image})))
        .add("pid", heap->pid);
    row.add("calls", site->allocated.blocks()).add("allocated_bytes", site->allocated.bytes);
    return row.add("peak_bytes", site->peak_bytes).add("leaked_bytes", site->leaked.bytes);
  });
}

Row locks_data(const PageRun& run, size_t bytes) {
  std::vector<std::pair<LockReport::Key, const LockFigures*>> locks;
  for (const auto& [key, figures] : run.locks.locks) {
    if (!figures.is_condition) locks.emplace_back(key, &figures);
  }
  std::ranges::stable_sort(locks, std::greater<>(), [](const auto& lock) { return lock.second->wait_ns; });
  return first_that_fit(locks.size(), bytes, [&](size_t index, size_t /*left*/) {
    const auto& [key, figures] = locks[index];
    const auto chief = [&, image = key.first](const std::map<Party, uint64_t>& parties) {
      if (parties.empty()) return std::string();
      const Party party = longest_first(parties).front().first;
      const std::string thread = run.thread_name(image, party.first);
      return shown((thread.empty() ? std::to_string(party.first) : thread) + ": " + party.second->text());
    };
    Row row;
    row.add("name", shown(run.locks.name_of(key))).add("pid", key.first.first).add("waits", figures->waits);
    row.add("wait_ns", figures->wait_ns).add("max_ns", figures->max_ns);
    return row.add("waiter", chief(figures->waiters)).add("holder", chief(figures->holders));
  });
}

Row threads_data(PageRun& run, size_t bytes) {
  std::ranges::stable_sort(run.threads, std::greater<>(), &ThreadTimes::on_cpu_ns);
  Row data = first_that_fit(run.threads.size(), bytes, [&](size_t index, size_t /*left*/) {
    const ThreadTimes& thread = run.threads[index];
    Row row;
    row.add("name", shown(thread.name))
        .add("pid", thread.pid)
        .add("tid", thread.tid)
        .add("switches", thread.switches);
    return row.add("cpu", numbers({thread.on_cpu_ns(), thread.off.preempted_ns, thread.off.asleep_ns}));
  });
  return data.add("count", run.threads.size() + run.threads_left_out);
}

Row events_data(const PageRun& run, size_t bytes) {
  std::vector<TimeRow> rows = run.others.as_time_rows();
  std::ranges::stable_sort(rows, std::greater<>(), &TimeRow::calls);
  return first_that_fit(rows.size(), bytes, [&](size_t index, size_t /*left*/) {
    return Row()
        .add("name", shown(rows[index].key.name + rows[index].key.group.text))
        .add("count", rows[index].calls);
  });
}

Row summary_data(PageRun& run) {
  Row data;
  data.add("label", some_of(run.directories))
      .add("hosts", some_of(run.reader.hosts()))
      .add("programs", some_of(run.programs));
  data.add("began_ms", (int64_t(run.axis.begin()) + run.reader.info().clock_offset_ns) / 1'000'000);
  data.add("length_ns", run.axis.length())
      .add("column_ns", uint64_t{1} << run.axis.shift())
      .add("events", run.events);
  std::vector<Row> losses;
  for (auto& [cause, trouble] : run.losses) {
    if (losses.size() < 2 * kMostListed)
      losses.push_back(trouble_row(trouble, run.axis).add("cause", shown(cause)));
  }
  data.add("losses", losses).add("stalls", trouble_row(run.stalls, run.axis)).add("unpaired", run.unpaired);
  data.add("damaged", run.reader.is_damaged()).add("groups_overflowed", run.groups.has_overflowed());
  data.add("unpatched", some_of(run.reader.unpatched()));
  std::vector<Row> killed;
  killed.reserve(run.killed.size());
  for (const Killed& process : run.killed)
    killed.push_back(
        Row().add("name", shown(process.name)).add("pid", process.pid).add("signal", process.signal));
  data.add("killed", killed).add("killed_count", run.killed_count).add("filtered", run.is_filtered);
  uint64_t guessed = 0;
  for (const PageRow& row : run.rows) guessed += row.guessed;
  std::vector<Row> mistakes;
  for (const LoneEnds::Finding& ends : run.lone_ends) {
    if (!ends.meant.empty() && mistakes.size() < kMostListed)
      mistakes.push_back(
          Row().add("name", shown(ends.name)).add("count", ends.count).add("meant", shown(ends.meant)));
  }
  data.add("guessed", guessed).add("mistakes", mistakes);
  data.add("coroutines", run.has_coroutines());
  const std::vector<ProcessHeap>& heaps = run.heap.heaps();
  data.add("heap_estimated", std::ranges::any_of(heaps, &ProcessHeap::is_estimate));
  return data.add("heap_doubtful", std::ranges::any_of(heaps, &ProcessHeap::doubtful));
}

}  // namespace

Row data_of(PageRun& run, const Breakdown& breakdown, size_t most_spans, size_t bytes) {
  std::vector<trace::Percentile> percentiles = breakdown.percentiles();
  if (percentiles.empty()) percentiles = {trace::kP50, trace::kP99};
  std::vector<uint64_t> per_million;
  per_million.reserve(percentiles.size());
  for (const trace::Percentile share : percentiles) per_million.push_back(share.per_million);
  std::ranges::stable_sort(run.counters, {}, &Series::name);
  std::ranges::stable_sort(run.heaps, std::greater<>(),
                           [](const Series& heap) { return heap.values.highest(); });

  Row data = summary_data(run);
  const size_t percent = (bytes - size_in_page(data.json())) / 100;
  const std::vector<PageRow*> rows = longest_rows(run);
  data.add("percentiles", numbers(per_million))
      .add("spans", spans_data(run, rows, percentiles, most_spans, 38 * percent));
  data.add("slowest", slowest_data(run, rows, 14 * percent)).add("flames", flames_data(run, 30 * percent));
  data.add(
      "counters",
      series_data(run, run.counters, 6 * percent).add("count", run.counters.size() + run.series_left_out));
  data.add("heaps", series_data(run, run.heaps, 2 * percent).add("count", run.heap.heaps().size()));
  data.add("sites", sites_data(run, 3 * percent)).add("locks", locks_data(run, 2 * percent));
  return data.add("threads", threads_data(run, 2 * percent)).add("others", events_data(run, 2 * percent));
}

}  // namespace shmtrace::ctl::html
