// Allocation tracing, beside LTTng-UST's libc wrapper and heaptrack.

#include "test/bench/malloc_rows.h"

#include <stdexcept>

#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

Command recording(const Shmtrace& shmtrace, const Words& options, const Command& program) {
  return {quietly(Words{"prefix/bin/shmtrace", "record", "--malloc", "--force", "-o", shmtrace.trace()} +
                  options + program.words),
          shmtrace.probe().environment + program.environment};
}

}  // namespace

std::vector<Figure> malloc_calls() {
  constexpr int kPairs = 100'000;
  const Shmtrace shmtrace;
  const Shmtrace idle;
  Lttng lttng;
  lttng.start();
  Command wrapped = lttng.copy_of(untraced_probe().words[0]);
  wrapped.environment.emplace_back("LD_PRELOAD=liblttng-ust-libc-wrapper.so.1");

  Probe probes[] = {Probe(untraced_probe()),
                    Probe(recording(shmtrace, {"--stack-depth", "1"}, untraced_probe())), Probe(wrapped),
                    Probe({untraced_probe().words,
                           idle.probe().environment + Words{"LD_PRELOAD=prefix/lib/libshmtrace-malloc.so"}})};
  std::vector<std::function<double()>> steps;
  for (Probe& probe : probes) steps.emplace_back([&] { return probe.run("malloc", kPairs) / 2; });
  medians(1, steps);
  const auto ns = medians(11, steps);
  for (Probe& probe : probes) probe.child().finish();
  lttng.stop();
  for (const std::string& trace : {shmtrace.trace(), lttng.trace()}) {
    const TraceCount count = count_trace(trace);
    if (count.gaps != 0 || count.events < uint64_t{12} * 2 * kPairs)
      throw std::runtime_error(trace + " lacks calls, so its figure is void");
  }
  return {{"malloc or free, caller alone",
           ns[1] - ns[0],
           "ns",
           {Target::kTimesCheaper, 5},
           kLttng,
           ns[2] - ns[0]},
          {"malloc or free, switched off", ns[3] - ns[0], "ns", {Target::kAtMost, 3}}};
}

std::vector<Figure> malloc_program() {
  const Shmtrace shmtrace;
  const Scratch theirs(disk_directory());
  // Python parses some of its own library, with each object from malloc.
  const Command python{
      {"/usr/bin/python3", "-c",
       "import ast, inspect\nfor _ in range(10): ast.dump(ast.parse(inspect.getsource(inspect)))"},
      {"PYTHONMALLOC=malloc"}};
  const Command heaptrack{quietly(Words{"heaptrack", "-o", theirs.path() + "/heap"} + python.words),
                          python.environment};
  const auto ms = medians(
      3, {[&] { return elapsed_ms(python); }, [&] { return elapsed_ms(recording(shmtrace, {}, python)); },
          [&] { return elapsed_ms(heaptrack); }});
  const TraceCount count = count_trace(shmtrace.trace());
  if (count.gaps != 0 || count.events < 1'000'000) throw std::runtime_error("the trace lacks allocations");
  return {{"Python, added by call stacks",
           ms[1] - ms[0],
           "ms",
           {Target::kTimesCheaper, 1},
           "heaptrack",
           ms[2] - ms[0]}};
}

}  // namespace shmtrace::test
