// `record --profile` beside `perf record --call-graph dwarf`, at the same rate, on Debian's sqlite3 and
// python3.

#include "test/bench/profile_rows.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>

#include "test/bench/process.h"

namespace shmtrace::test {
namespace {

constexpr int kProfileRounds = 5;

constexpr char kSqliteWork[] = R"sql(
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 450000)
  INSERT INTO orders SELECT i, i * 7919 % 20011, printf('item-%d', i * 31 % 50021), i % 997 / 10.0 FROM n;
CREATE INDEX by_customer ON orders(customer, item);
SELECT count(*) FROM (SELECT item, sum(price) AS total FROM orders GROUP BY item ORDER BY total);
SELECT count(*) FROM orders a JOIN orders b USING (customer) WHERE a.id % 20 = 0 AND b.item LIKE '%77%';
UPDATE orders SET customer = customer + 1 WHERE id % 3 = 0;
)sql";

constexpr char kPythonWork[] = R"py(
import ast, collections, difflib, json, re
source = open(difflib.__file__).read()
for _ in range(15):
    names = collections.Counter(type(node).__name__ for node in ast.walk(ast.parse(source)))
    words = re.findall(r"\w+", source)
    json.loads(json.dumps([{"word": word, "count": names[word]} for word in sorted(words)], indent=1))
    difflib.SequenceMatcher(None, words[:4000], words[2000:6000]).ratio()
)py";

struct SampleCounts {
  std::map<std::string, double> by_function;
  double all = 0;
  double whole = 0;  ///< Those whose stacks reach the thread's start.

  double percent(const std::string& function) const {
    const auto found = by_function.find(function);
    return found != by_function.end() ? 100 * found->second / all : 0;
  }
};

/// Tells functions apart by readelf's list of unwind entries: many have no symbol, and others have several.
class FunctionFinder {
 public:
  /// The kernel counts as one function, as does any other code that has no file.
  std::string function_at(const std::string& module, uint64_t address, bool is_file_offset) {
    if (!module.starts_with('/')) return module == "[vdso]" ? module : "[kernel]";
    const auto [entry, is_new] = modules_.try_emplace(module);
    auto& [base, starts] = entry->second;
    if (is_new) {
      const std::string script = R"sh(readelf -lW "$1" | awk '$1 == "LOAD" { print $3; exit }'
                                      readelf -wN -wf "$1" | sed -n 's/.* FDE .* pc=\([0-9a-f]*\).*/\1/p')sh";
      std::istringstream numbers(run({{"sh", "-c", script, "sh", module}}));
      numbers >> std::hex >> base;
      starts = {0};
      for (uint64_t start = 0; numbers >> start;) starts.insert(start);
    }
    return module + "+" +
           std::to_string(*std::prev(starts.upper_bound(address + (is_file_offset ? base : 0))));
  }

 private:
  std::map<std::string, std::pair<uint64_t, std::set<uint64_t>>> modules_;
};

class ProfiledProgram {
 public:
  explicit ProfiledProgram(Words program) : program_(std::move(program)) {}

  /// The program has no runtime, so this collector only makes its rounds.
  double plain_ms() {
    const Times times = run_timed({"prefix/bin/shmtrace", "record", "--force", "-o", trace(), "--"});
    idle_cpu_.push_back(1000 * times.second_cpu_ms / (times.program_ms / 2));
    return times.program_ms;
  }

  double shmtrace_ms() {
    const Times times =
        run_timed({"prefix/bin/shmtrace", "record", "--profile", "--force", "-o", trace(), "--"});
    const Words report = {"prefix/bin/shmtrace", "report", "--profile", trace()};
    our_waits_.push_back(times.closing_ms + elapsed_ms({quietly(report)}));
    const double samples_per_run = add_our_samples() / 2;
    our_first_cpu_.push_back(1000 * times.first_cpu_ms / samples_per_run);
    our_cpu_.push_back(1000 * times.second_cpu_ms / samples_per_run);
    return times.program_ms;
  }

  /// perf is spared its cache of build ids and its search for inlined frames, which take it far longer.
  double perf_ms() {
    const Times times = run_timed({"perf", "record", "-N", "-e", "cpu-clock", "-F", "999", "--call-graph",
                                   "dwarf", "-o", perf_data(), "--"});
    const Words report = {"perf", "report", "--stdio", "--no-inline", "--children",
                          "-g",   "none",   "-i",      perf_data()};
    perf_waits_.push_back(times.closing_ms + elapsed_ms({quietly(report)}));
    perf_cpu_.push_back(1000 * times.second_cpu_ms / (add_perf_samples() / 2));
    return times.program_ms;
  }

  std::vector<Figure> figures() {
    const auto ms = medians(kProfileRounds, {[&] { return plain_ms(); }, [&] { return shmtrace_ms(); },
                                             [&] { return perf_ms(); }});
    const double perf_kib = double(std::filesystem::file_size(perf_data())) / 1024;
    return {
        {"Stacks that miss the start", 100 - 100 * ours_.whole / ours_.all, "%", {Target::kAtMost, 5}},
        {"Top 10, furthest from perf's", furthest_share(), "points", {Target::kAtMost, 3}},
        {"Run time, sampled", ms[1], "ms", {Target::kTimesPeer, 1}, "perf", ms[2]},
        {"The same", ms[1], "ms", {Target::kNone, 0}, "untraced", ms[0]},
        {"Collector's CPU for a sample",
         middle(our_cpu_),
         "us",
         {Target::kAtMost, 5},
         "perf",
         middle(perf_cpu_)},
        {"Of that, its idle rounds", middle(idle_cpu_), "us", {Target::kNone, 0}},
        {"With loading, in the first run", middle(our_first_cpu_), "us", {Target::kNone, 0}},
        {"Size of the trace", bytes_in(trace()) / 1024, "KiB", {Target::kTimesCheaper, 50}, "perf", perf_kib},
        {"From the end to a report",
         middle(our_waits_),
         "ms",
         {Target::kTimesCheaper, 10},
         "perf",
         middle(perf_waits_)}};
  }

 private:
  struct Times {
    double program_ms;
    double first_cpu_ms;  ///< Of all the recorder's threads, during each of the two runs.
    double second_cpu_ms;
    double closing_ms;  ///< From the program's end to the recorder's.
  };

  std::string trace() const { return home_.path() + "/trace"; }
  std::string perf_data() const { return home_.path() + "/perf.data"; }

  static double middle(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
  }

  // A shell runs the program each time that it is told to, so that the recorder's own start is left out. It
  // runs twice: during the first run, the recorder also loads the modules' tables and symbols.
  Times run_timed(const Words& recorder) const {
    const Words driver = {
        "sh", "-c", R"(read -r _; echo; while read -r _; do "$@" >/dev/null || exit; echo; done)", "sh"};
    Child child({Words{"sh", "-c", R"(exec "$@" 2>/dev/null)", "sh"} + recorder + driver + program_,
                 {"SHMTRACE_DIR=" + memory_.path()}});
    child.ask("ready");
    clockid_t clock = 0;
    if (clock_getcpuclockid(child.pid(), &clock) != 0) throw std::runtime_error("the recorder has ended");
    const double cpu_before = now_ms(clock);
    const double began = now_ms();
    child.ask("run");
    const double cpu_between = now_ms(clock);
    child.ask("run");
    const double ended = now_ms();
    const double cpu_after = now_ms(clock);
    child.finish();
    return {ended - began, cpu_between - cpu_before, cpu_after - cpu_between, now_ms() - ended};
  }

  double add_our_samples() {
    const std::string script = R"sh(prefix/bin/shmtrace print --json -e profile:cpu "$1" |
        jq -r '.fields.stack // empty | "\(.[-1].function != "[cut]") \(.[0].address) (\(.[0].module))"')sh";
    std::istringstream lines(run({{"sh", "-c", script, "sh", trace()}}));
    const double before = ours_.all;
    bool is_whole = false;
    uint64_t address = 0;
    for (std::string module; lines >> std::boolalpha >> is_whole >> address >> module; ++ours_.all) {
      ++ours_.by_function[finder_.function_at(module.substr(1, module.size() - 2), address, false)];
      ours_.whole += is_whole ? 1 : 0;
    }
    return ours_.all - before;
  }

  // A line is "OFFSET (MODULE)".
  double add_perf_samples() {
    std::istringstream lines(run(
        {quietly({"perf", "script", "--max-stack", "1", "--no-inline", "-F", "ip,dso", "-i", perf_data()})}));
    const double before = perfs_.all;
    uint64_t offset = 0;
    for (std::string module; lines >> std::hex >> offset >> module; ++perfs_.all)
      ++perfs_.by_function[finder_.function_at(module.substr(1, module.size() - 2), offset, true)];
    return perfs_.all - before;
  }

  /// Among the ten hottest functions of either tool.
  double furthest_share() const {
    double furthest = 0;
    for (const SampleCounts* counts : {&ours_, &perfs_}) {
      std::multimap<double, std::string, std::greater<>> hottest;
      for (const auto& [name, samples] : counts->by_function) hottest.emplace(samples, name);
      if (hottest.size() < 10) throw std::runtime_error("fewer than ten functions were sampled");
      for (auto each = hottest.begin(); each != std::next(hottest.begin(), 10); ++each)
        furthest = std::max(furthest, std::abs(ours_.percent(each->second) - perfs_.percent(each->second)));
    }
    return furthest;
  }

  Words program_;
  Scratch home_{disk_directory()};
  Scratch memory_{"/dev/shm"};
  FunctionFinder finder_;
  SampleCounts ours_;  // These two are over all rounds.
  SampleCounts perfs_;
  std::vector<double> our_first_cpu_;
  std::vector<double> our_cpu_;
  std::vector<double> idle_cpu_;  // For each millisecond, which is about one sample.
  std::vector<double> perf_cpu_;
  std::vector<double> our_waits_;
  std::vector<double> perf_waits_;
};

}  // namespace

std::vector<Figure> profiled_sqlite() {
  return ProfiledProgram({"/usr/bin/sqlite3", ":memory:", kSqliteWork}).figures();
}

std::vector<Figure> profiled_python() {
  return ProfiledProgram({"/usr/bin/python3", "-c", kPythonWork}).figures();
}

}  // namespace shmtrace::test
