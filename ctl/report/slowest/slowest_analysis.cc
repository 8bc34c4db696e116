// report --slowest: the longest instances of a span or function, each with where its time went.
#include <fmt/core.h>

#include <algorithm>

#include "base/words.h"
#include "ctl/print/field_format.h"
#include "ctl/print/stack_format.h"
#include "ctl/report/analysis.h"
#include "ctl/report/slowest/slowest_report.h"
#include "trace/query/moment.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kShownChildren = 8;
constexpr size_t kShownLocks = 3;
constexpr size_t kShownHolders = 3;
constexpr size_t kShownSampledSites = 4;

/// Fills the row of one instance. Each part of its time is a value in JSON, and a line below it in text.
class InstanceWriter {
 public:
  InstanceWriter(const SlowestReport& report, const Instance& instance, Row& row)
      : report_(report),
        instance_(instance),
        origin_(instance.slice.origin),
        row_(row),
        image_(report.locks.processes.image(trace::image_of(origin_))) {}

  void write(const std::vector<std::string>& directories) {
    const trace::CallTree::Slice& slice = instance_.slice;
    const trace::CallTree::Subject& subject = report_.subject(slice.subject);
    const std::string thread = image_.thread_name(origin_.tid);
    row_.add("name", subject.name)
        .add("kind", kind_of(subject))
        .add("time", slice.begin)
        .add("duration_ns", instance_.duration());
    row_.add("pid", origin_.pid).add("tid", origin_.tid).add("thread", thread);
    row_.add("guessed", slice.guessed).add("clipped", instance_.is_clipped);
    const std::string fields = add_fields();
    row_.show("name", fmt::format("{}{}{}{}", subject.name, fields,
                                  !slice.guessed      ? ""
                                  : instance_.has_end ? "  (end guessed)"
                                                      : "  (no end seen: at least this long)",
                                  instance_.is_clipped ? "  (cut by --from or --to)" : ""));
    row_.detail().show("name", fmt::format("  at {} in thread {}{}{}", trace::format_moment(slice.begin),
                                           origin_.tid, thread.empty() ? "" : " ", thread));
    add_children();
    add_cpu();
    if (report_.has_samples) add_samples();
    slice.is_async ? add_legs() : add_locks();
    row_.add("stall_ns", instance_.stall_ns);
    if (instance_.stall_ns != 0) show_part(instance_.stall_ns, "stalled by shmtrace");
    add_print_command(directories);
  }

 private:
  void show_part(uint64_t ns, std::string_view text) {
    const double share = 100 * double(ns) / double(std::max<uint64_t>(instance_.duration(), 1));
    row_.detail()
        .show("duration_ns", ns)
        .show("share", fmt::format("{:.0f}%", share))
        .show("name", fmt::format("  {}", text));
  }

  /// Returns the same fields as text. If both ends have a field, the beginning's counts.
  std::string add_fields() {
    Row fields;
    std::string text;
    std::set<std::string_view> names;
    for (const trace::EventCopy* event : {&instance_.beginning, &instance_.ending}) {
      for (size_t i = 0; i < event->values.size(); ++i) {
        const trace::FieldClass& field = event->type->fields[i];
        if (!names.insert(field.name).second) continue;
        base::Json json;
        text += fmt::format("{} {}=", text.empty() ? " " : "", field.name);
        if (event->stack != nullptr && i + 1 == event->values.size()) {
          append_stack_json(json.text, *event->stack);
          append_stack_text(text, *event->stack);
        } else {
          append_field_json(json.text, field.type, event->values[i]);
          append_field_text(text, field, event->values[i]);
        }
        fields.add(field.name, json);
      }
    }
    row_.add("fields", fields);
    return text;
  }

  void add_children() {
    std::vector<Contents::Child> children = instance_.children;
    std::ranges::stable_sort(children, std::greater<>(), &Contents::Child::total_ns);
    std::vector<Row> objects;
    uint64_t other_ns = 0;
    for (const Contents::Child& child : children) {
      const std::string& name = report_.subject(child.subject).name;
      objects.emplace_back().add("name", name).add("calls", child.calls).add("total_ns", child.total_ns);
      if (objects.size() > kShownChildren) {
        other_ns += child.total_ns;
      } else {
        show_part(child.total_ns, fmt::format("in {} ({})", name, count_of(child.calls, "call", "calls")));
      }
    }
    if (children.size() > kShownChildren)
      show_part(other_ns, fmt::format("in {}", count_of(children.size() - kShownChildren, "other child",
                                                        "other children")));
    if (!children.empty()) show_part(instance_.slice.self_ns, "in itself");
    row_.add("children", objects).add("self_ns", instance_.slice.self_ns);
  }

  void add_legs() {
    constexpr size_t kShownLegs = 12;
    std::vector<Row> objects;
    for (const Leg& leg : instance_.legs) {
      const std::string thread = image_.thread_name(leg.tid);
      objects.emplace_back()
          .add("tid", leg.tid)
          .add("thread", thread)
          .add("time", leg.begin)
          .add("duration_ns", leg.end - leg.begin);
      const std::string place = fmt::format("thread {}{}{}", leg.tid, thread.empty() ? "" : " ", thread);
      if (leg.subject) objects.back().add("span", report_.subject(*leg.subject).name);
      if (objects.size() > kShownLegs) continue;
      if (leg.subject) {
        show_part(leg.end - leg.begin,
                  fmt::format("in {}, in {}", report_.subject(*leg.subject).name, place));
      } else {
        const char* verb = leg.begin == instance_.slice.begin ? "began"
                           : leg.begin == instance_.slice.end ? "ended"
                                                              : "passed";
        row_.detail().show("name", fmt::format("  {} in {}", verb, place));
      }
    }
    if (objects.size() > kShownLegs)
      row_.detail().show("name", fmt::format("  ({})", count_of(objects.size() - kShownLegs, "more stretch",
                                                                "more stretches")));
    const uint64_t queued = time_queued(instance_.legs, instance_.slice.begin, instance_.slice.end);
    show_part(queued, "queued between them");
    row_.add("async", true).add("threads", objects).add("queued_ns", queued);
  }

  void add_cpu() {
    if (!instance_.off) return;
    const auto [preempted, asleep] = *instance_.off;
    const uint64_t on_cpu = instance_.duration() - std::min(instance_.duration(), preempted + asleep);
    row_.add("on_cpu_ns", on_cpu).add("preempted_ns", preempted).add("asleep_ns", asleep);
    show_part(on_cpu, "on CPU");
    if (preempted != 0) show_part(preempted, "preempted");
    if (asleep != 0) show_part(asleep, "asleep");
  }

  void add_samples() {
    std::vector<Row> hot;
    for (const SampledSite& site : sites_of_samples(instance_.ran)) {
      site.add_to(hot.emplace_back().add("name", site.innermost().name).add("self_ns", site.amount.ns));
      if (hot.size() <= kShownSampledSites) show_site("running", site);
    }
    std::vector<Row> slept;
    for (const SampledSite& site : sites_of_samples(instance_.slept)) {
      site.add_to(slept.emplace_back().add("name", site.own_frame().name).add("asleep_ns", site.amount.ns));
      if (slept.size() <= kShownSampledSites) show_site("asleep in", site);
    }
    row_.add("hot", hot).add("slept", slept);
  }

  // One sample may stand for more time than a short instance had.
  void show_site(const char* state, const SampledSite& site) {
    show_part(std::min(site.amount.ns, instance_.duration()), fmt::format("{} {}", state, site.text()));
  }

  std::vector<Row> holder_rows(const Contents::LockWaits& waits, bool is_shown) {
    std::vector<Row> objects;
    uint64_t rest_ns = waits.wait_ns;
    for (const auto& [party, ns] : longest_first(waits.holders)) {
      const auto [tid, site] = party;
      site->add_to(objects.emplace_back())
          .add("tid", tid)
          .add("thread", image_.thread_name(tid))
          .add("wait_ns", ns);
      if (!is_shown || objects.size() > kShownHolders) continue;
      show_part(ns, fmt::format("  held by {} {}: {}", tid, image_.thread_name(tid), site->text()));
      rest_ns -= std::min(rest_ns, ns);
    }
    if (is_shown && !objects.empty() && rest_ns != 0)
      show_part(rest_ns, "  held by others, or being handed over");
    return objects;
  }

  void add_locks() {
    if (!report_.has_locks) return;
    std::vector<std::pair<LockReport::Key, Contents::LockWaits>> locks(instance_.locks.begin(),
                                                                       instance_.locks.end());
    std::ranges::stable_sort(locks, std::greater<>(), [](const auto& lock) { return lock.second.wait_ns; });
    std::vector<Row> objects;
    uint64_t all_ns = 0;
    uint64_t other_ns = 0;
    for (const auto& [key, waits] : locks) {
      const std::string name = report_.locks.name_of(key);
      const bool is_shown = objects.size() < kShownLocks;
      all_ns += waits.wait_ns;
      other_ns += is_shown ? 0 : waits.wait_ns;
      if (is_shown)
        show_part(waits.wait_ns,
                  fmt::format("waiting for lock {} ({})", name, count_of(waits.waits, "wait", "waits")));
      Row& object = objects.emplace_back().add("name", name).add("address", key.second);
      object.add("waits", waits.waits)
          .add("wait_ns", waits.wait_ns)
          .add("holders", holder_rows(waits, is_shown));
    }
    if (locks.size() > kShownLocks)
      show_part(other_ns, fmt::format("waiting for {}",
                                      count_of(locks.size() - kShownLocks, "other lock", "other locks")));
    row_.add("lock_wait_ns", all_ns).add("locks", objects);
  }

  void add_print_command(const std::vector<std::string>& directories) {
    const trace::CallTree::Slice& slice = instance_.slice;
    std::set<int32_t> tids = {origin_.tid};
    for (const Leg& leg : instance_.legs) tids.insert(leg.tid);
    std::string command = fmt::format("shmtrace print --pid {}", origin_.pid);
    for (const int32_t tid : tids) command += fmt::format(" --tid {}", tid);
    command +=
        fmt::format(" --from {} --to {}", trace::format_moment(slice.begin), trace::format_moment(slice.end));
    for (const std::string& directory : directories) {
      const bool is_plain = std::ranges::all_of(directory, [](unsigned char c) {
        return std::isalnum(c) != 0 || std::string_view("/._-").find(char(c)) != std::string_view::npos;
      });
      command += fmt::format(" {}", is_plain ? directory : base::shell_quoted(directory));
    }
    row_.add("command", command).detail().show("name", fmt::format("  {}", command));
  }

  const SlowestReport& report_;
  const Instance& instance_;
  trace::Origin origin_;
  Row& row_;
  const trace::Image& image_;
};

class SlowestAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --slowest 10 -e http:request trace");
    return {"--slowest",
            command.number_option(
                "--slowest", "N", count_,
                "The N longest spans, or calls that -e names, each with where its time went.", {1})};
  }

  void read(const ReportRequest& request) override {
    selection_ = &request.selection;
    reader_.emplace(SlowestReport::to_read(request.selection));
    read_all(*reader_, report_.emplace(*reader_, request.selection, count_));
  }

  void write(Rows& rows) override {
    const size_t count = rows.section({}).limit(report_->instances.size());
    for (const Instance& instance : std::span(report_->instances).first(count)) {
      Rows::Section& section = rows.section({{"DURATION", "duration_ns", Unit::kDuration},
                                             {"SHARE", "share", Unit::kNumber},
                                             {"NAME", "name"}});
      InstanceWriter(*report_, instance, section.row()).write(selection_->directories);
    }
  }

  int finish() override {
    for (const std::string& miss : report_->misses()) log_warning(miss);
    if (report_->instances.empty())
      log_info(selection_->takes_everything() ? "the trace has no spans or functions"
                                              : "no span or function is selected");
    if (report_->lost != 0)
      log_warning(fmt::format("{}, so slower instances may be missing, and the parts of these wrong",
                              events_lost(report_->lost)));
    if (report_->lost_samples != 0)
      log_warning(fmt::format("{} lost, so an instance may have run or slept in more than is shown",
                              count_of(report_->lost_samples, "sample was", "samples were")));
    report_->warn_of_unpaired();
    return reader_->finish();
  }

 private:
  uint64_t count_ = 0;
  const trace::Selection* selection_ = nullptr;
  std::optional<trace::SelectedReader> reader_;
  std::optional<SlowestReport> report_;
};

}  // namespace

std::unique_ptr<Analysis> slowest_analysis() { return std::make_unique<SlowestAnalysis>(); }

}  // namespace shmtrace::ctl
