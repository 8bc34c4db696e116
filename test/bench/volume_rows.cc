// Traces of gigabytes: how fast they can be written, and read.

#include "test/bench/volume_rows.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

constexpr double kBytesPerEvent = 12;

// In events per microsecond. It begins flat out, and slows down until nothing is lost.
double highest_rate(
    Tracer& tracer, const std::function<void(double)>& before_stop = [](double) {}) {
  constexpr double kStep = 0.9;
  for (double per_ms = 1e6; per_ms >= 10;) {
    fs::remove_all(tracer.trace());
    sync();
    tracer.start();
    Probe probe(tracer.probe());
    const double rate = probe.run("paced", static_cast<int>(per_ms));
    tracer.drain();
    const bool whole = tracer.lost() == 0;
    if (whole) before_stop(rate);
    tracer.stop();
    if (whole) return rate;
    per_ms = rate * 1000 * kStep;
  }
  throw std::runtime_error("events are lost at any rate");
}

// In the same unit, for the same five seconds.
double plain_write_rate() {
  constexpr double kMostBytes = 4e9;
  const Scratch folder(disk_directory());
  const std::string block(size_t{256} << 10, 'x');
  sync();
  const int fd = open((folder.path() + "/file").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  const double start = now_ms();
  double bytes = 0;
  for (ssize_t size = 0;
       now_ms() - start < 5000 && bytes < kMostBytes && (size = write(fd, block.data(), block.size())) > 0;)
    bytes += static_cast<double>(size);
  const double ms = now_ms() - start;
  close(fd);
  return bytes / kBytesPerEvent / ms / 1000;
}

double user_ns(pid_t pid) {
  constexpr int kField = 14;
  std::ifstream stat("/proc/" + std::to_string(pid) + "/stat");
  std::string word;
  for (int field = 0; field < kField; ++field) stat >> word;
  return std::stod(word) * 1e9 / static_cast<double>(sysconf(_SC_CLK_TCK));
}

struct Cost {
  double ns_per_event;
  double mib;
};

// A trace of spans with one integer, and the commands that read it.
class Spans {
 public:
  explicit Spans(int events, const char* workload = "span") : events_(events) {
    Recording recording(tracer_);
    recording.run(workload, events / 2);
    collector_ns_ = user_ns(tracer_.collector_pid()) / events;
    tracer_.stop();
  }

  double collector_ns() const { return collector_ns_; }
  /// Throws if there is none.
  void remove_index() const {
    if (!fs::remove(tracer_.trace() + "/shmtrace/seek-index"))
      throw std::runtime_error("the collector wrote no seek index");
  }

  Cost cost_of(const Words& words) const {
    const double start = now_ms();
    Child child({Words{"sh", "-c", R"(exec "$@" >/dev/null 2>&1)", "sh"} + words + Words{tracer_.trace()}});
    child.finish();
    return {1e6 * (now_ms() - start) / events_, child.peak_mib()};
  }

 private:
  int events_;
  double collector_ns_ = 0;
  Shmtrace tracer_{{.ring = {"--on-full", "wait"}}};
};

}  // namespace

std::vector<Figure> lossless_rate() {
  double collector_ns = 0;
  double ours = 0;
  {
    Shmtrace shmtrace;
    ours = highest_rate(
        shmtrace, [&](double rate) { collector_ns = user_ns(shmtrace.collector_pid()) / (rate * 5e6); });
  }
  Lttng lttng(Words{});
  return {
      {"Highest lossless rate for 5 s", ours, "M/s", {Target::kTimesMore, 6}, kLttng, highest_rate(lttng)},
      {"  or", ours, "M/s", {Target::kTimesMore, 0.8}, "write", plain_write_rate()},
      {"Collector, user time per event", collector_ns, "ns", {Target::kAtMost, 4}}};
}

std::vector<Figure> reading() {
  const Spans small(10'000'000);
  const Spans large(100'000'000);
  const Scratch output(disk_directory());
  const std::string tool = "prefix/bin/shmtrace";
  const double theirs = small.cost_of({"babeltrace2"}).ns_per_event;
  std::vector<Figure> figures = {{"print, 10 M events, each",
                                  small.cost_of({tool, "print"}).ns_per_event,
                                  "ns",
                                  {Target::kTimesCheaper, 10},
                                  "babeltrace",
                                  theirs},
                                 {"print, 100 M events, each",
                                  large.cost_of({tool, "print"}).ns_per_event,
                                  "ns",
                                  {Target::kTimesCheaper, 10},
                                  "babeltrace",
                                  theirs}};
  for (const std::string name : {"report", "perfetto", "chrome", "flamegraph", "csv", "lttng"}) {
    const Words words =
        name == "report" ? Words{tool, name} : Words{tool,
                                                     "export",
                                                     "--force",
                                                     "--format",
                                                     name,
                                                     "-o",
                                                     name == "lttng" ? output.path() + "/ust" : "-"};
    const Cost few = small.cost_of(words);
    const Cost many = large.cost_of(words);
    figures.push_back({name + ", 100 M events, each",
                       many.ns_per_event,
                       "ns",
                       {Target::kTimesPeer, 1.5},
                       "of 10 M",
                       few.ns_per_event});
    figures.push_back({"  memory", many.mib, "MiB", {Target::kAtMost, 190}});
  }
  return figures;
}

std::vector<Figure> exports() {
  const Spans spans(10'000'000, "command");
  const char* released = std::getenv("RELEASED_PREFIX");
  std::vector<Figure> figures;
  for (const std::string format : {"perfetto", "csv"}) {
    const auto ns_with = [&](const std::string& prefix) {
      return spans.cost_of({prefix + "/bin/shmtrace", "export", "--format", format, "-o", "-"}).ns_per_event;
    };
    const auto ns = medians(
        3, {[&] { return ns_with("prefix"); }, [&] { return released != nullptr ? ns_with(released) : 0; }});
    const std::string what = "export " + format + ", per event";
    figures.push_back(released != nullptr
                          ? Figure{what, ns[0], "ns", {Target::kTimesCheaper, 2.5}, "release", ns[1]}
                          : Figure{what, ns[0], "ns", {Target::kNone, 0}});
  }
  return figures;
}

std::vector<Figure> answers() {
  const Spans small(2'000'000, "command");
  const Spans large(20'000'000, "command");
  const Words report = {"prefix/bin/shmtrace", "report"};
  const auto time_of = [&](const Words& options) { return large.cost_of(report + options).ns_per_event; };
  std::vector<Figure> figures;
  for (const Words& options : {Words{"--by", "a"}, Words{"--slowest", "10"}}) {
    const std::vector<double> ns =
        medians(5, {[&] { return time_of(options); }, [&] { return time_of({}); }});
    figures.push_back(
        {"report " + options[0] + ", per event", ns[0], "ns", {Target::kTimesPeer, 1.5}, "report", ns[1]});
    figures.push_back({"  memory, 20 M events",
                       large.cost_of(report + options).mib,
                       "MiB",
                       {Target::kTimesPeer, 1.2},
                       "of 2 M",
                       small.cost_of(report + options).mib});
  }
  return figures;
}

std::vector<Figure> sharing() {
  const Spans small(1'000'000, "command");
  const Spans large(10'000'000, "command");
  const std::string tool = "prefix/bin/shmtrace";
  const auto export_as = [&](const char* format) {
    return Words{tool, "export", "--format", format, "-o", "-"};
  };
  const Words page = {tool, "report", "--html", "-"};
  std::vector<std::function<double()>> runs;
  for (const Words& words :
       {export_as("spans"), export_as("otlp"), export_as("perfetto"), page, Words{tool, "report"}})
    runs.emplace_back([&large, words] { return large.cost_of(words).ns_per_event; });
  const std::vector<double> ns = medians(3, runs);
  const auto memory = [&](const Words& words) {
    return Figure{
        "  memory, 10 M events", large.cost_of(words).mib, "MiB", {Target::kTimesPeer, 1.2}, "of 1 M",
        small.cost_of(words).mib};
  };
  const Scratch output(disk_directory());
  Spans(100'000'000, "command").cost_of({tool, "report", "--html", output.path() + "/page", "--by", "a"});
  return {{"export spans, per event", ns[0], "ns", {Target::kTimesPeer, 1}, "perfetto", ns[2]},
          memory(export_as("spans")),
          {"export otlp, per event", ns[1], "ns", {Target::kTimesPeer, 1}, "perfetto", ns[2]},
          memory(export_as("otlp")),
          {"report --html, per event", ns[3], "ns", {Target::kTimesPeer, 2}, "report", ns[4]},
          memory(page),
          {"  size, 100 M events",
           double(fs::file_size(output.path() + "/page")) / 1e6,
           "MB",
           {Target::kAtMost, 5}}};
}

std::vector<Figure> seeking() {
  const Spans large(100'000'000);
  const Words report = {"prefix/bin/shmtrace", "report"};
  const Words window = report + Words{"--from", "-101ms", "--to", "-100ms"};
  const auto ms_of = [&](const Words& words) { return 100 * large.cost_of(words).ns_per_event; };
  const double whole = ms_of(report);
  const double first = ms_of(window);
  large.remove_index();
  return {{"1 ms of 100 M events, first time", first, "ms", {Target::kTimesCheaper, 50}, "all", whole},
          {"  rebuilding the index", ms_of(window), "ms", {Target::kNone, 0}, "all", whole},
          {"Collector, user time per event", large.collector_ns(), "ns", {Target::kAtMost, 4}}};
}

}  // namespace shmtrace::test
