#include "test/bench/figure.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

namespace shmtrace::test {
namespace {

// Three significant digits, and never an exponent.
std::string number(double value) {
  const double size = std::abs(value);
  char text[32];
  std::snprintf(text, sizeof text, "%.*f", size >= 100 ? 0 : size >= 10 ? 1 : size >= 1 ? 2 : 3, value);
  return text;
}

struct Verdict {
  bool met;
  std::string target;
};

Verdict judge(const Figure& figure) {
  const double bound = figure.target.bound;
  char text[48];
  bool met = false;
  switch (figure.target.kind) {
    case Target::kAtMost:
      met = figure.value <= bound;
      std::snprintf(text, sizeof text, "<= %g %s", bound, figure.unit);
      break;
    case Target::kTimesCheaper:
      met = figure.value * bound <= figure.peer_value;
      std::snprintf(text, sizeof text, ">= %gx cheaper", bound);
      break;
    case Target::kTimesPeer:
      met = figure.value <= figure.peer_value * bound;
      std::snprintf(text, sizeof text, "<= %gx", bound);
      break;
    case Target::kTimesMore:
      met = figure.value >= figure.peer_value * bound;
      std::snprintf(text, sizeof text, ">= %gx", bound);
      break;
    case Target::kNone:
      return {true, ""};
    case Target::kAbovePeer:
      met = figure.value <= figure.peer_value + bound;
      std::snprintf(text, sizeof text, "<= peer + %g %s", bound, figure.unit);
      break;
  }
  return {met, text};
}

// A figure that is a difference can come out at or below zero.
bool has_ratio(const Figure& figure) { return figure.value > 0 && figure.peer_value > 0; }

std::string ratio(const Figure& figure) {
  if (!has_ratio(figure)) return "";
  const double times = figure.value / figure.peer_value;
  const bool invert =
      figure.target.kind == Target::kTimesCheaper || (figure.target.kind == Target::kAtMost && times < 1);
  return invert ? number(1 / times) + "x cheaper" : number(times) + "x";
}

void print_cells(const std::vector<std::string>& cells) {
  constexpr int kWidths[] = {-11, -30, 10, -9, 10, -13, -16, 0};
  for (size_t i = 0; i < cells.size(); ++i)
    std::printf("%s%*s", i == 0 ? "" : "  ", kWidths[i], cells[i].c_str());
  std::putchar('\n');
}

}  // namespace

double for_this_processor(double bound, [[maybe_unused]] double intel_bound) {
#if defined(__x86_64__)
  if (__builtin_cpu_is("intel")) return intel_bound;
#endif
  return bound;
}

std::vector<double> medians(int repetitions, const std::vector<std::function<double()>>& measurements) {
  std::vector<std::vector<double>> samples(measurements.size());
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    for (size_t i = 0; i < measurements.size(); ++i) samples[i].push_back(measurements[i]());
  }
  std::vector<double> result;
  for (auto& values : samples) {
    std::sort(values.begin(), values.end());
    result.push_back(values[values.size() / 2]);
  }
  return result;
}

void print_heading() { print_cells({"Row", "Figure", "shmtrace", "Peer", "", "Ratio", "Target", "Result"}); }

void print_line(const char* row, const Figure& figure, bool is_noisy) {
  const auto quantity = [&](double value) { return number(value) + " " + figure.unit; };
  const Verdict verdict = judge(figure);
  const bool has_peer = figure.peer != nullptr;
  print_cells({row, figure.what, quantity(figure.value), has_peer ? figure.peer : "",
               has_peer ? quantity(figure.peer_value) : "", ratio(figure), verdict.target,
               verdict.target.empty() ? ""
               : is_noisy             ? "too noisy"
               : verdict.met          ? "met"
                                      : "MISSED"});
}

void print_json(const char* row, const Figure& figure, bool is_noisy) {
  const Verdict verdict = judge(figure);
  std::printf(R"({"row":"%s","figure":"%s","value":%g,"unit":"%s")", row, figure.what.c_str(), figure.value,
              figure.unit);
  if (figure.peer != nullptr) std::printf(R"(,"peer":"%s","peer_value":%g)", figure.peer, figure.peer_value);
  if (has_ratio(figure)) std::printf(R"(,"ratio":%g)", figure.value / figure.peer_value);
  std::printf(",\"target\":\"%s\",\"met\":%s,\"noisy\":%s}\n", verdict.target.c_str(),
              verdict.met ? "true" : "false", is_noisy ? "true" : "false");
}

}  // namespace shmtrace::test
