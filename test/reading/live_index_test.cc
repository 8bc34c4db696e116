// The seek index that is built while a trace is written, against a reading of the whole trace.
#include "trace/seek/live_index.h"

#include <algorithm>
#include <array>
#include <functional>
#include <random>
#include <utility>

#include "test/reading/reading_fixture.h"
#include "trace/query/selected_reader.h"

namespace shmtrace::test {
namespace {

using trace::Role;

/// Writes three threads' events as a collector does: in runs of any length, each when its thread has enough.
class BusyProcess {
 public:
  static constexpr uint64_t kSteps = 4000;
  static constexpr uint64_t kStepNs = 7000;

  BusyProcess(const std::string& directory, unsigned seed, trace::LiveIndex& index)
      : random_(seed), writer_({.directory = directory, .rotation = {.size = seed % 3 == 0 ? 15'000U : 0U}}) {
    writer_.set_watcher(&index);
    describe();
    size_t busy = 0;
    for (uint64_t step = 0; step < kSteps; ++step) {
      if (random_() % 40 == 0) busy = random_() % threads_.size();
      now_ += random_() % 8 == 0 ? 0 : kStepNs;
      Thread& thread = threads_[random_() % 8 == 0 ? random_() % threads_.size() : busy];
      random_() % 25 == 0 ? do_something_rare(thread, seed % 2 == 0) : do_something_usual(thread);
      if (thread.pending.size() >= thread.run_size) flush(thread);
      if (step % 500 != 499) continue;
      for (Thread& each : threads_) flush(each);
      writer_.commit("");
      if (writer_.rotate_if_due()) describe();
    }
  }

 private:
  struct Pending {
    uint64_t time;
    trace::EventClass type;
    uint64_t value;
  };
  struct Thread {
    int32_t tid;
    std::vector<Pending> pending{};
    size_t run_size = 400;
    std::vector<Pending> open{};  ///< The events that will end what it has begun.
  };

  Pending event(const std::string& name, MarkerKind kind, const char* field, uint64_t value,
                Role role = Role::kNone) const {
    const FieldType type = trace::is_call(kind) ? FieldType::kU32 : FieldType::kU64;
    return {now_, {.name = name, .kind = kind, .fields = {{field, type}}, .format = "", .role = role}, value};
  }

  void describe() {
    threads_[0].pending.push_back(event("shmtrace:process_start", MarkerKind::kEvent, "ppid", 1));
    flush(threads_[0]);
    now_ += kStepNs;
  }

  void do_something_usual(Thread& thread) {
    const uint64_t n = random_() % 3;
    const auto nest = [&](Pending begin, Pending end) {
      thread.pending.push_back(std::move(begin));
      thread.open.push_back(std::move(end));
    };
    if (random_() % 7 < thread.open.size()) {
      thread.pending.emplace_back(std::move(thread.open.back())).time = now_;
      return thread.open.pop_back();
    }
    const std::string span = n == 0 ? "a:db" : "a:req";
    switch (random_() % 5) {
      case 0:
        return nest(event(span, MarkerKind::kBegin, "n", random_() % 4),
                    event(span, MarkerKind::kEnd, "status", n));
      case 1:
        return nest(event("function:call", MarkerKind::kEntry, "function", n),
                    event("function:call", MarkerKind::kExit, "function", n));
      case 2:
        return nest(event("lock:acquire", MarkerKind::kEvent, "lock", n),
                    event("lock:release", MarkerKind::kEvent, "lock", n));
      case 3:
        return thread.pending.push_back(
            event(n == 0 ? "a:level" : "a:depth", MarkerKind::kCounter, "value", now_));
      default:
        return thread.pending.push_back(event("a:tick", MarkerKind::kEvent, "n", n));
    }
  }

  /// Events that cross threads or break the nesting.
  void do_something_rare(Thread& thread, bool may_lose) {
    const uint64_t choice = random_() % 40;
    if (choice < 20) {
      const bool begins = choice < 9;
      thread.pending.push_back(event("a:job", begins ? MarkerKind::kBegin : MarkerKind::kEnd, "id",
                                     random_() % 5, begins ? Role::kAsyncBegin : Role::kAsyncEnd));
    } else if (choice < 27 || (choice < 34 && coroutines_.empty())) {
      thread.pending.push_back(event("a:coroutine", MarkerKind::kBegin, "n", coroutines_.size()));
      coroutines_.push_back(now_);
    } else if (choice < 34) {
      std::swap(coroutines_[random_() % coroutines_.size()], coroutines_.back());
      thread.pending.push_back(
          event("a:coroutine", MarkerKind::kEnd, "duration_ns", now_ - coroutines_.back(), Role::kTimedEnd));
      coroutines_.pop_back();
    } else if (choice < 37) {
      std::ranges::shuffle(thread.open, random_);
    } else if (choice == 37) {
      if (!thread.open.empty()) thread.open.pop_back();
    } else if (choice == 38) {
      thread.pending.push_back(event("shmtrace:module_load", MarkerKind::kEvent, "base", now_));
    } else if (may_lose) {
      writer_.add_gap(
          {{10, random_() % 2 == 0 ? thread.tid : 0, 1}, now_, now_ + 50 * kStepNs, 2, "ring_full"});
    }
  }

  void flush(Thread& thread) {
    writer_.begin_run({10, thread.tid, 1}, 0, 0);
    for (const Pending& pending : std::exchange(thread.pending, {})) {
      const trace::FunctionInfo function{"f" + std::to_string(pending.value), "/app"};
      const shm::FieldValue value{.bits = trace::is_call(pending.type.kind) ? writer_.declare(function)
                                                                            : pending.value};
      writer_.add(writer_.declare(pending.type), pending.time, {&value, 1});
    }
    writer_.end_run();
    thread.run_size = 1 + random_() % 600;
  }

  std::mt19937 random_;
  trace::TraceWriter writer_;
  std::array<Thread, 3> threads_{{{10}, {11}, {12}}};
  std::vector<uint64_t> coroutines_;  ///< When each that is open began.
  uint64_t now_ = kStart;
};

class LiveIndexTest : public ReadingTest {
 protected:
  static constexpr trace::LiveIndex::Options kEager{.events_per_point = 16, .least_bytes = 0};

  /// All that a command is given, and so all that its answer can depend on.
  static Args selected(const trace::Selection& selection) {
    Args lines;
    trace::SelectedReader reader(selection, {.progress = false});
    while (const trace::Record* record = reader.next()) {
      std::string& line = lines.emplace_back(std::to_string(trace::time_of(*record)));
      const auto* event = std::get_if<trace::Event>(record);
      if (event == nullptr) continue;
      line.append(" ").append(event->type->name);
      for (const uint64_t number :
           {uint64_t(event->origin.tid), uint64_t(event->type->kind), event->moved_from,
            event->values.empty() ? 0 : event->values[0].bits, uint64_t{reader.is_context()},
            uint64_t(event->verdict.value_or(trace::Unpaired::kNeverEnded))})
        line.append(" ").append(std::to_string(number));
    }
    return lines;
  }
  static bool has_index(const std::string& trace) { return exists(trace + "/shmtrace/seek-index"); }
};

TEST_F(LiveIndexTest, ASelectionIsTheSameWithEitherIndexAndWithNone) {
  for (unsigned seed = 64; seed < 76; ++seed) {
    SCOPED_TRACE(seed);
    const std::string trace = scratch("trace" + std::to_string(seed));
    trace::LiveIndex index(kEager);
    const BusyProcess process(trace, seed, index);
    std::mt19937 random(seed);
    std::vector<std::pair<trace::Selection, Args>> scanned;
    for (int i = 0; i < 4; ++i) {
      const uint64_t from = kStart + BusyProcess::kStepNs * (500 + random() % (BusyProcess::kSteps - 1200));
      trace::Selection selection;
      selection.directories = {trace};
      selection.from = std::to_string(from);
      selection.to = std::to_string(from + BusyProcess::kStepNs * (random() % 200));
      if (i == 1) selection.tids = {"11"};
      if (i == 2) selection.min_duration = 20 * BusyProcess::kStepNs;
      if (i == 3 && seed % 2 == 0) selection.within = {"a:job", "a:db"};
      scanned.emplace_back(selection, selected(selection));
    }
    const auto check = [&](const char* builder) {
      for (const auto& [selection, lines] : scanned)
        ASSERT_EQ(selected(selection), lines) << builder << selection.from;
      trace::TraceReader reader({trace});
      reader.skip_by(trace::find_shortcut({trace}, reader, UINT64_MAX, [](double) {}));
      size_t records = 0;
      while (reader.next() != nullptr) ++records;
      EXPECT_LT(records, BusyProcess::kSteps / 3) << builder;
    };
    index.save(trace, UINT64_MAX);
    check("the writer's index, from ");
    trace::TraceReader reader({trace});
    trace::SeekIndex::build(reader, 16, [](double) {}).save(trace, reader.fingerprint().value());
    check("a reader's index, from ");
  }
}

TEST_F(LiveIndexTest, NoIndexIsWrittenIfEventsCameLateOrWereNotSeenOrAreGone) {
  const auto is_indexed = [&](const std::string& name,
                              const std::function<void(MsTraceMaker&, trace::LiveIndex&)>& write) {
    trace::LiveIndex index(kEager);
    MsTraceMaker maker({.directory = scratch(name), .rotation = {.size = 1, .keep = 2}});
    maker.writer().set_watcher(&index);
    maker.begin(10, "a:req").end(20, "a:req");
    write(maker, index);
    maker.writer().commit("");
    run_ok({"rm", "-f", scratch(name) + "/shmtrace/seek-index"});
    index.save(scratch(name), UINT64_MAX);
    return has_index(scratch(name));
  };
  EXPECT_TRUE(
      is_indexed("whole", [](MsTraceMaker& maker, trace::LiveIndex&) { maker.commit().begin(5, "a:db"); }));
  EXPECT_FALSE(is_indexed("late", [](MsTraceMaker& maker, trace::LiveIndex& index) {
    index.save(maker.done(), UINT64_MAX);
    maker.begin(5, "a:db");
  }));
  EXPECT_FALSE(is_indexed("unseen", [](MsTraceMaker& maker, trace::LiveIndex&) {
    maker.commit().begin(30, "a:db").writer().set_watcher(nullptr);
  }));
  EXPECT_FALSE(is_indexed("gone", [](MsTraceMaker& maker, trace::LiveIndex&) {
    maker.commit().add(30, "a:tick").commit().add(40, "a:tick");
  }));
}

}  // namespace
}  // namespace shmtrace::test
