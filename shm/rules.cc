// Binds sessions to rings, and sets each marker's route.
#include "shm/rules.h"

#include <bit>

#include "shm/event_names.h"
#include "shm/filter/glob.h"
#include "shm/kill_point.h"
#include "shm/pretest.h"

namespace shmtrace::shm {
namespace {

bool has_own_rules(const ProcessInfo& process, uint64_t session) {
  return process.own_rules != 0 && process.own_rules_session == session;
}

// Both sides take the first free ring of one look at them all, so they collide rather than bind a session
// twice.
unsigned bind_ring(const Segment& segment, const Session& session) {
  for (;;) {
    unsigned first_free = kMaxRings;
    for (unsigned ring = 0; ring < kMaxRings; ++ring) {
      const uint64_t bound = segment.header().rings[ring].session.load();
      if (bound == session.id) return ring;
      if (bound == 0 && first_free == kMaxRings) first_free = ring;
    }
    uint64_t none = 0;
    if (first_free == kMaxRings ||
        segment.header().rings[first_free].session.compare_exchange_strong(none, session.id)) {
      return first_free;
    }
  }
}

// One application of one generation's rules to one segment.
class Pass {
 public:
  Pass(const Control& control, const Segment& segment, uint64_t generation, const ControlView& view)
      : control_(control),
        view_(view),
        segment_(segment),
        process_(segment.header().process),
        rules_(control.rule_set(generation, view)),
        own_rules_(segment.text(process_.own_rules)),
        now_(monotonic_ns()) {}

  void bind_sessions() {
    if (rules_.find(rules_.default_session) == nullptr && has_own_rules(process_, rules_.default_session)) {
      bind(rules_.implied_default());
    }
    const auto wants = [&](const Session& session) { return session_wants(rules_, session, process_); };
    const bool crowded = std::count_if(rules_.sessions.begin(), rules_.sessions.end(), wants) > kMaxRings;
    // When rings are short, they go first to sessions made for this process, then to those with a use for
    // one.
    for (const Session& session : rules_.sessions) {
      if (session.scope.tag != 0 && wants(session)) bind(session);
    }
    for (const Session& session : rules_.sessions) {
      if (session.scope.tag != 0 || !wants(session)) continue;
      if (!crowded || segment_.ring_of(session.id) != kMaxRings || enables_a_marker(session.id))
        bind(session);
    }
    segment_.header().sessions_refused.store(refused_, std::memory_order_relaxed);
  }

  void set_flag(MarkerEntry& marker, const MarkerText& text) const {
    uint64_t rings = 0;
    uint64_t selective = 0;
    for (unsigned ring = 0; ring < kMaxRings; ++ring) {
      const std::optional<uint16_t> selector =
          sessions_[ring] != 0 ? decide(sessions_[ring], text.name, marker.shape.level) : std::nullopt;
      if (!selector) continue;
      // The runtime cannot know whether an async span's beginning was selected, so every end is recorded.
      if (marker.shape.kind == MarkerKind::kEvent && text.format == names::kAsyncEndFormat) {
        rings |= 1U << ring;
        continue;
      }
      if (*selector != 0 && !follows_another(marker.shape.kind) && !select(marker, text, ring, *selector))
        continue;
      rings |= 1U << ring;
      if (*selector != 0) selective |= 1U << ring;
    }
    const uint64_t only = rings != 0 && (rings & (rings - 1)) == 0 ? sessions_[std::countr_zero(rings)] : 0;
    const Route before{marker.route.load(std::memory_order_relaxed)};
    const Route after{only << 16 | selective << 8 | rings};
    if ((marker.ever_enabled.load(std::memory_order_relaxed) & rings) != rings)
      marker.ever_enabled.fetch_or(rings);
    const Pretest pretest =
        only != 0 && selective != 0 ? pretest_for(marker, std::countr_zero(rings)) : Pretest{};
    if (marker.pretest.load(std::memory_order_relaxed) != pretest.bits) marker.pretest.store(pretest.bits);
    if (before.bits == after.bits) return;
    if (before.rings() == 0) marker.enabled_ns.store(now_, std::memory_order_relaxed);
    // Pairs with the acquire in lib::route_of().
    marker.route.store(after.bits, std::memory_order_release);
    SHMTRACE_KILL_POINT("enable.flag_set");
  }

 private:
  void bind(const Session& session) {
    const unsigned index = bind_ring(segment_, session);
    if (index == kMaxRings) {
      ++refused_;
      return;
    }
    SHMTRACE_KILL_POINT("enable.ring_taken");
    RingHeader& ring = segment_.header().rings[index];
    ring.settings.store(session.ring, std::memory_order_relaxed);
    segment_.header().functions[index].settings = session.functions;
    memcpy(ring.session_name, session.name, sizeof ring.session_name);
    uint64_t unset = 0;
    ring.bound_ns.compare_exchange_strong(unset, now_);
    sessions_[index] = session.id;
    SHMTRACE_KILL_POINT("enable.ring_ready");
  }

  bool enables_a_marker(uint64_t session) const {
    bool found = false;
    segment_.for_each_entry(kCatalogueStart, segment_.catalogue_end(), [&](const EntryRef& entry, uint32_t) {
      const auto* marker = entry.as<MarkerEntry>();
      found = found || (marker != nullptr &&
                        decide(session, MarkerText(entry.text<MarkerEntry>()).name, marker->shape.level));
    });
    return found;
  }

  // Empty if the marker is off; else its selector.
  std::optional<uint16_t> decide(uint64_t session, std::string_view name, uint8_t level) const {
    const Rule* last = nullptr;
    for (size_t i = rules_.rules.size(); i-- > 0 && last == nullptr;) {
      const Rule& rule = rules_.rules[i];
      if (rule.session == session && in_scope(rule.scope, process_) &&
          glob_match(rules_.pattern(rule), name)) {
        last = &rule;
      }
    }
    if (has_own_rules(process_, session) && (last == nullptr || last->serial <= process_.own_rules_serial)) {
      for (std::string_view list = own_rules_; !list.empty();) {
        std::string_view pattern = take_until(list, ',');
        while (pattern.starts_with(' ')) pattern.remove_prefix(1);
        while (pattern.ends_with(' ')) pattern.remove_suffix(1);
        if (glob_match(pattern, name)) return 0;
      }
    }
    if (last == nullptr || last->enable == 0 || !reaches_level(level, last->least_level)) return std::nullopt;
    return last->selector;
  }

  Pretest pretest_for(const MarkerEntry& marker, unsigned ring) const {
    const Selection selection{marker.selection[ring].load()};
    return selection.selector() != 0 && view_.has_selector(selection.selector())
               ? Pretest::of(control_.selector(selection.selector()).filter, marker.shape, selection)
               : Pretest{};
  }

  bool select(MarkerEntry& marker, const MarkerText& text, unsigned ring, uint16_t selector) const {
    if (!view_.has_selector(selector)) return false;
    const std::optional<Selection> fields =
        select_fields(control_.selector(selector).filter, marker.shape, text.field_names);
    if (!fields) return false;
    if (marker.selection[ring].exchange(fields->bits | selector) != (fields->bits | selector)) {
      marker.passed[ring].store(0, std::memory_order_relaxed);
    }
    return true;
  }

  const Control& control_;
  const ControlView view_;
  const Segment& segment_;
  const ProcessInfo& process_;
  const RuleSet rules_;
  const std::string_view own_rules_;
  const uint64_t now_;
  uint64_t sessions_[kMaxRings] = {};  // By ring: those that are started.
  uint32_t refused_ = 0;
};

}  // namespace

bool in_scope(const Scope& scope, const ProcessInfo& process) {
  return scope.tag == 0 || scope.tag == process.identity.tag() ||
         std::find(process.lineage, process.lineage + kMaxLineage, scope.tag) !=
             process.lineage + kMaxLineage;
}

bool session_wants(const RuleSet& rules, const Session& session, const ProcessInfo& process) {
  if (session.state != SessionState::kStarted || !in_scope(session.scope, process)) return false;
  return has_own_rules(process, session.id) ||
         std::any_of(rules.rules.begin(), rules.rules.end(), [&](const Rule& rule) {
           return rule.session == session.id && rule.enable != 0 && in_scope(rule.scope, process);
         });
}

std::optional<Selection> select_fields(const Filter& filter, const MarkerShape& shape,
                                       std::string_view field_names) {
  const size_t count = std::min<size_t>(shape.field_count, kMaxSiteFields);
  Selection selection;
  for (size_t wanted = 0; wanted < std::min<size_t>(filter.field_count, kMaxFilterFields); ++wanted) {
    std::string_view names = field_names;
    size_t field = 0;
    while (field < count && take_until(names, '\0') != filter.field_name(wanted)) ++field;
    if (field == count || !filter.can_compare(wanted, shape.types[field])) return std::nullopt;
    selection.bits |= uint64_t{field} << (16 + 4 * wanted);
  }
  return selection;
}

void apply_rules(const Control& control, const Segment& segment, uint32_t from, const ControlView& view) {
  uint64_t generation = 0;
  do {
    generation = control.generation.load();
    if (!view.is_whole() && !control.fits(view)) return segment.header().report.rules_unread.store(1);
    Pass pass(control, segment, generation, view);
    pass.bind_sessions();
    segment.for_each_entry(from, segment.catalogue_end(), [&](const EntryRef& entry, uint32_t) {
      if (auto* marker = entry.as<MarkerEntry>())
        pass.set_flag(*marker, MarkerText(entry.text<MarkerEntry>()));
    });
    // The flags before the second look at the generation. Pairs with a tool's store of the generation, which
    // comes before its own look at the markers.
    full_fence();
  } while (generation != control.generation.load());
}

}  // namespace shmtrace::shm
