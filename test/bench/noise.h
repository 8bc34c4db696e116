// Tells whether the machine is quiet enough for its figures to be judged.
#pragma once

namespace shmtrace::test {

/// How much longer than its best a fixed piece of work takes just now, on the busiest core. On an idle
/// machine it is 1. It takes a tenth of a second.
double machine_slowdown();

inline constexpr double kTolerableSlowdown = 1.2;

}  // namespace shmtrace::test
