// Times one binary under the stand-in and under LTTng-UST, and an event with and without --context cpu.
#include "test/bench/lttng_rows.h"

#include "test/bench/bursts.h"
#include "test/bench/tracers.h"

namespace shmtrace::test {

namespace {

Figure beside_lttng(const char* what, const char* workload, int our_count, int their_count, Target target) {
  Shmtrace stand_in({.probe = "test/bench/probe_lttng", .environment = {library_path() + "/shmtrace-lttng"}});
  Lttng lttng;
  Recording ours(stand_in);
  Recording theirs(lttng);
  stand_in.command({"disable", "bench:off", "-s", "bench"});
  const auto ns =
      medians(kRepetitions, {warmed(ours, workload, our_count), warmed(theirs, workload, their_count)});
  ours.finish_lossless();
  theirs.finish_lossless();
  return {what, ns[0], "ns", target, kLttng, ns[1]};
}

}  // namespace

std::vector<Figure> prebuilt_tracepoint() {
  constexpr int kDisabledCount = 5'000'000;
  constexpr Target kTarget{Target::kTimesCheaper, 3};
  return {
      beside_lttng("Prebuilt tracepoint, two integers", "event", kBurst, kLttngBurst, kTarget),
      beside_lttng("Prebuilt, 32-byte string", "string", kBurst / 2, kLttngBurst / 2, kTarget),
      beside_lttng("Prebuilt, while off", "disabled", kDisabledCount, kDisabledCount, {Target::kNone, 0})};
}

std::vector<Figure> cpu_context() {
  Shmtrace with_cpu({.ring = {"--on-full", "discard", "--context", "cpu"}});
  Shmtrace without;
  Recording first(with_cpu);
  Recording second(without);
  const auto ns = medians(kRepetitions, {warmed(first, "event", kBurst), warmed(second, "event", kBurst)});
  first.finish_lossless();
  second.finish_lossless();
  return {{"Event with --context cpu", ns[0], "ns", {Target::kAbovePeer, 1}, "without", ns[1]}};
}

}  // namespace shmtrace::test
