#pragma once

#include <functional>
#include <string>
#include <vector>

namespace shmtrace::test {

struct Target {
  enum Kind {
    kAtMost,        ///< value <= bound
    kTimesCheaper,  ///< peer / value >= bound
    kTimesPeer,     ///< value / peer <= bound
    kAbovePeer,     ///< value - peer <= bound
    kTimesMore,     ///< value / peer >= bound
    kNone,          ///< It is only reported.
  };
  Kind kind;
  double bound;
};

/// Intel's processors overlap less of an event with the counter read, so some targets are wider there.
double for_this_processor(double bound, double intel_bound);

/// One line of the table. Its texts need no escaping in JSON.
struct Figure {
  std::string what;
  double value;
  const char* unit;
  Target target;
  const char* peer = nullptr;
  double peer_value = 0;
};

/// Takes each measurement in turn, `repetitions` times over, so that drift in the machine's speed falls on
/// all alike. Returns their medians.
std::vector<double> medians(int repetitions, const std::vector<std::function<double()>>& measurements);

void print_heading();
void print_line(const char* row, const Figure& figure, bool is_noisy);
void print_json(const char* row, const Figure& figure, bool is_noisy);

}  // namespace shmtrace::test
