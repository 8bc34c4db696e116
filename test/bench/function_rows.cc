// Function tracing, beside uftrace and LTTng-UST's cyg-profile-fast. Each measurement is a whole run of a
// program built with -finstrument-functions, so it includes the first touch of every buffer.

#include "test/bench/function_rows.h"

#include <filesystem>
#include <stdexcept>

#include "test/bench/tracers.h"

namespace shmtrace::test {
namespace {

namespace fs = std::filesystem;

constexpr int kRepetitions = 5;

double cpu_ns(const Command& command) {
  const std::string output = run(command);
  const std::string label = "cpu_ns ";
  const size_t at = output.rfind(label);
  if (at == std::string::npos) throw std::runtime_error(command.words[0] + " printed no time");
  return std::stod(output.substr(at + label.size()));
}

class Subject {
 public:
  Subject(const std::string& name, const std::string& size) : program_{"test/bench/" + name, size} {}

  double untraced() const { return cpu_ns({program_}); }

  double with_shmtrace(const Words& options = {}) const {
    return cpu_ns(
        {quietly(Words{"prefix/bin/shmtrace", "record", "--functions", "--force", "-o", ours_.trace()} +
                 options + program_),
         ours_.probe().environment});
  }

  double switched_off() const {
    return cpu_ns({program_, ours_.probe().environment + Words{"LD_PRELOAD=prefix/lib/libshmtrace.so.1"}});
  }

  double with_bare_hooks() const { return cpu_ns({program_, {"LD_PRELOAD=test/bench/libbare_hooks.so"}}); }

  double with_uftrace(const Words& options = {}) const {
    fs::remove_all(uftrace_data());
    return cpu_ns({Words{"uftrace", "record", "--no-libcall", "--no-event", "-d", uftrace_data()} + options +
                   program_});
  }

  double with_lttng(Lttng& lttng) const {
    fs::remove_all(lttng.trace());
    lttng.start();
    Command command = lttng.copy_of(program_[0]);
    command.words.push_back(program_[1]);
    command.environment.emplace_back("LD_PRELOAD=liblttng-ust-cyg-profile-fast.so.1");
    const double ns = cpu_ns(command);
    lttng.stop();
    return ns;
  }

  // Of the last with_shmtrace(), whose few notes of its own are lost in the rounding.
  double events() const {
    const TraceCount count = count_trace(ours_.trace());
    if (count.gaps != 0) throw std::runtime_error("shmtrace lost events");
    return static_cast<double>(count.events);
  }

  std::string trace() const { return ours_.trace(); }
  std::string uftrace_data() const { return theirs_.path() + "/uftrace.data"; }

 private:
  Words program_;
  Shmtrace ours_;
  Scratch theirs_{disk_directory()};
};

// A real program's own work is taken off. The empty function has none, so there the figure is all of the
// call.
std::vector<Figure> recorded(const char* what, const Subject& subject, bool is_empty) {
  Lttng lttng;
  const auto ns =
      medians(kRepetitions,
              {[&] { return subject.with_shmtrace(); }, [&] { return subject.with_uftrace(); },
               [&] { return subject.with_lttng(lttng); }, [&] { return is_empty ? 0 : subject.untraced(); },
               [&] { return subject.with_bare_hooks(); }});
  if (count_trace(lttng.trace()).gaps != 0)
    throw std::runtime_error("LTTng lost events, so its figure is void");
  const double events = subject.events();
  const auto each = [&](size_t tracer) { return (ns[tracer] - ns[3]) / events; };
  return {{what, each(0), "ns", {Target::kTimesCheaper, 4}, "uftrace", each(1)},
          {what, each(0), "ns", {Target::kTimesCheaper, 8}, "LTTng-UST", each(2)},
          {what, each(0), "ns", {Target::kTimesPeer, for_this_processor(1.2, 1.35)}, "bare", each(4)},
          {"  on disk, with names",
           bytes_in(subject.trace()) / events,
           "B",
           {Target::kAtMost, 9},
           "uftrace",
           bytes_in(subject.uftrace_data()) / events}};
}

}  // namespace

std::vector<Figure> empty_function() {
  return recorded("Entry or exit, empty function", {"calls_empty", "2000000"}, true);
}

std::vector<Figure> stb_functions() {
  return recorded("Entry or exit, stb PNG codec", {"calls_stb", "300"}, false);
}

std::vector<Figure> gtest_functions() {
  return recorded("Entry or exit, GoogleTest", {"calls_gtest", "500"}, false);
}

std::vector<Figure> filtered_functions() {
  constexpr int kCalls = 10'000'000;
  const Subject subject("calls_empty", std::to_string(kCalls));
  const auto ns =
      medians(kRepetitions, {[&] { return subject.untraced(); }, [&] { return subject.switched_off(); },
                             [&] {
                               return subject.with_shmtrace({"--hide", "empty"});
                             },
                             [&] {
                               return subject.with_shmtrace({"--only", "_fini"});
                             },
                             [&] {
                               return subject.with_shmtrace({"--depth", "1"});
                             }});
  std::vector<Figure> figures;
  for (const char* what :
       {"Hook, switched off", "Hook, hidden by --hide", "Hook, outside --only", "Hook, beyond --depth"}) {
    figures.push_back({what,
                       ns[figures.size() + 1] / (2 * kCalls),
                       "ns",
                       {Target::kAbovePeer, figures.size() < 3 ? 3.0 : 4.0},
                       "glibc's",
                       ns[0] / (2 * kCalls)});
  }
  return figures;
}

std::vector<Figure> function_report() {
  const Subject subject("calls_stb", "500");
  subject.with_shmtrace();
  subject.with_uftrace();
  // The limit on memory is a fraction of the trace's size.
  const Command ours{
      quietly({"prlimit", "--data=16000000", "prefix/bin/shmtrace", "report", subject.trace()})};
  const Command theirs{{"uftrace", "report", "--no-pager", "-d", subject.uftrace_data()}};
  const auto ms = medians(3, {[&] { return elapsed_ms(ours); }, [&] { return elapsed_ms(theirs); }});
  const double events = subject.events();
  return {{"report in 16 MB, per event",
           1e6 * ms[0] / events,
           "ns",
           {Target::kTimesCheaper, 8},
           "uftrace",
           1e6 * ms[1] / events}};
}

}  // namespace shmtrace::test
