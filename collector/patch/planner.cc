// Matches patterns and probes with a module's symbols and notes. Only a module with a match is decoded.
#include "collector/patch/planner.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/suggest.h"
#include "collector/patch/module_rules.h"
#include "collector/patch/probe_plans.h"
#include "shm/filter/glob.h"
#include "shm/text.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

bool has_root(const std::vector<uint64_t>& verdicts) {
  return std::ranges::any_of(verdicts,
                             [](uint64_t word) { return shm::Verdict(word & 3) == shm::Verdict::kRoot; });
}

bool has_other_arguments(std::string_view symbol) {
  return std::ranges::any_of(
      std::array{".isra", ".constprop", ".specialized", ".argprom", ".argelim"},
      [&](const char* suffix) { return symbol.find(suffix) != std::string_view::npos; });
}

// What the linker adds to every module. It can never be patched, so a summary need not count it.
bool is_start_up_code(const CodeFunction& function) {
  static constexpr std::string_view kNames[] = {
      "_init", "_fini", "deregister_tm_clones", "register_tm_clones", "__do_global_dtors_aux", "frame_dummy"};
  return function.refusal == Refusal::kStart || (function.refusal == Refusal::kNoUnwindTable &&
                                                 std::ranges::count(kNames, function.symbol->name) != 0);
}

// What shmtrace.h adds to a program.
bool is_of_our_headers(const CodeFunction& function) {
  return function.symbol != nullptr && function.symbol->name.find("shmtrace_i_") != std::string::npos;
}

}  // namespace

// A module, while it is being planned.
class Planner::Module {
 public:
  Module(const shm::Module& module, int32_t pid, bool has_bad_unwinder)
      : files(module.path, trace::ModuleBuild::of(module.file)),
        module_(module),
        pid_(pid),
        has_bad_unwinder_(has_bad_unwinder) {
    files.loaded = {pid, module.base, module.file};
    file = files.open_module();
  }

  const std::shared_ptr<trace::ModuleSymbols>& symbols() {
    if (symbols_ == nullptr) symbols_ = trace::ModuleSymbols::of(module_, pid_);
    return symbols_;
  }
  const ModuleCode& code() { return code_ ? *code_ : code_.emplace(*file, symbols()->symbols()); }

  Refusal refusal() {
    if (!refusal_) refusal_ = refusal_of_module(module_.path, *file, symbols()->symbols());
    return *refusal_;
  }
  Refusal refusal_of(const CodeFunction& function, bool is_named_exactly) {
    if (refusal() != Refusal::kNone && (refusal() != Refusal::kLibc || !is_named_exactly)) return refusal();
    return has_bad_unwinder_ ? Refusal::kBadUnwinder : function.refusal;
  }

  /// The symbols keep one name for each address, so a function's other names are looked up here.
  std::set<uint64_t> exports_named(std::string_view name, uint8_t type = STT_FUNC) {
    std::set<uint64_t> addresses;
    file->for_each_dynamic_symbol([&](const trace::ElfSymbol& symbol) {
      if (symbol.is_defined && symbol.type == type && symbol.name == name) addresses.insert(symbol.address);
    });
    return addresses;
  }

  /// Unlike gcc, LLVM keeps the name of a function whose arguments or result it has dropped.
  bool may_drop_arguments_of(const std::set<uint64_t>& functions) {
    const auto debug_file = files.open_debug_file();
    const trace::ElfFile& whole = debug_file != nullptr ? *debug_file : *file;
    if (whole.contents_of(".comment").find("clang") == std::string::npos) return false;
    bool any_is_local = false;
    whole.for_each_symbol([&](const trace::ElfSymbol& symbol) {
      any_is_local |= symbol.is_local && symbol.type == STT_FUNC && functions.contains(symbol.address);
    });
    return any_is_local;
  }

  trace::ModuleFiles files;
  std::unique_ptr<trace::ElfFile> file;

 private:
  const shm::Module& module_;
  int32_t pid_;
  bool has_bad_unwinder_;
  std::shared_ptr<trace::ModuleSymbols> symbols_;
  std::optional<ModuleCode> code_;
  std::optional<Refusal> refusal_;
};

Planner::Planner(PatchRequest request) : request_(std::move(request)), patterns_(request_.patterns, {}) {
  for (const ProbeSpec& probe : request_.probes) probe_patterns_.push_back({{"name:" + probe.target}, {}});
}

void Planner::narrow(const std::vector<std::string>& hidden, bool records_hooks) {
  patterns_ = {request_.patterns, hidden};
  request_.records_hooks = records_hooks;
}

PlannedModule Planner::plan(const shm::Module& loaded, int32_t pid, PatchConditions conditions) {
  PlannedModule planned{loaded.path, {}, {}, {}};
  // A name with no slash is the vDSO's.
  if (loaded.path.find('/') == std::string::npos) return planned;
  Module module(loaded, pid, conditions.has_bad_unwinder);
  if (module.file == nullptr)
    doubts_.insert(
        fmt::format("cannot patch {}: it is gone, or is no longer the build that runs", loaded.path));
  if (module.file == nullptr || module.file->machine() != EM_X86_64 || module.file->is_32_bit())
    return planned;

  for (size_t index = 0; index < request_.probes.size(); ++index) add_probes(module, index, planned);
  if (!request_.usdts.empty()) add_usdts(module, planned);
  if (!request_.patterns.empty()) add_calls(module, planned);
  // A process that is attached to gets only the changes that the user has named.
  if (request_.catches_exits() && !conditions.is_attached) add_helpers(module, planned);
  if (std::ranges::count(planned.taps, Refusal::kNone, &Tap::refusal) == 0) return planned;

  // A module that calls __gmon_start__ is patched before any of its code has run. Any other is noticed later.
  const bool may_be_running =
      conditions.is_running || (conditions.is_late && !module.file->imports("__gmon_start__"));
  planned.plan = build_plan(module.code(), planned.taps, !may_be_running);
  return planned;
}

std::set<uint64_t> Planner::exports_named(Module& module, std::string_view name, const std::string& given) {
  const bool is_ifunc = !module.exports_named(name, STT_GNU_IFUNC).empty();
  if (is_ifunc && std::ranges::none_of(module.symbols()->symbols(), &trace::Symbol::is_version)) {
    matched_.insert(given);
    doubts_.insert(fmt::format("did not patch {} in {}: its code is chosen at load time", name,
                               trace::name_part(module.files.path())));
  }
  // A plain function of the same name is an old version, which new programs do not call.
  std::set<uint64_t> addresses = is_ifunc ? std::set<uint64_t>() : module.exports_named(name);
  if (!addresses.empty() && module.refusal() == Refusal::kLibc && !is_public_libc_name(name))
    addresses.clear();
  return addresses;
}

void Planner::add_helpers(Module& module, PlannedModule& planned) {
  for (const uint64_t address : module.exports_named("__cxa_begin_catch")) {
    const CodeFunction* function = module.code().function_at(address);
    if (function != nullptr && module.refusal_of(*function, false) == Refusal::kNone)
      planned.taps.push_back({.entry = shm::PadEntry::kCatch, .address = address});
  }
  // A tail call through a pointer or another module may lead to these, which no decoding can foresee.
  for (const char* name : {"dlopen", "dlmopen", "dlsym", "dlvsym"}) {
    for (const uint64_t address : module.exports_named(name)) {
      if (module.refusal() == Refusal::kLibc)
        planned.taps.push_back({.entry = shm::PadEntry::kLoader, .address = address});
    }
  }
}

void Planner::add_calls(Module& module, PlannedModule& planned) {
  std::set<uint64_t> named;
  for (const std::string& pattern : request_.patterns) {
    std::string_view name = pattern;
    shm::take_prefix(name, "name:");
    for (const uint64_t address : exports_named(module, name, pattern)) {
      matched_.insert(pattern);
      named.insert(address);
    }
  }
  if (!has_root(patterns_.table_for(module.symbols())) && named.empty()) return;
  if (module.refusal() != Refusal::kNone && named.empty())
    return planned.taps.push_back({.entry = shm::PadEntry::kCall, .address = 0, .refusal = module.refusal()});

  planned.symbols = module.symbols();
  std::vector<Tap> calls;
  std::vector<Tap> start_up;
  for (const CodeFunction& function : module.code().functions()) {
    const shm::Verdict verdict = patterns_.judge(module.symbols(), function.range.begin);
    const bool is_named = named.contains(function.range.begin);
    if (verdict == shm::Verdict::kHidden || (verdict != shm::Verdict::kRoot && !is_named)) continue;
    if (function.refusal == Refusal::kPart || (request_.records_hooks && function.calls_hooks)) continue;
    if (is_of_our_headers(function)) continue;
    (is_start_up_code(function) ? start_up : calls)
        .push_back({.entry = shm::PadEntry::kCall,
                    .address = function.range.begin,
                    .refusal = module.refusal_of(function, is_named)});
  }
  std::ranges::copy(calls.empty() ? start_up : calls, std::back_inserter(planned.taps));
}

void Planner::add_probes(Module& module, size_t index, PlannedModule& planned) {
  const ProbeSpec& spec = request_.probes[index];
  trace::FunctionPatterns& patterns = probe_patterns_[index];
  const std::set<uint64_t> named = exports_named(module, spec.target, spec.given);
  if (!has_root(patterns.table_for(module.symbols())) && named.empty()) return;
  // A private function of libc or the loader is not the one that the user means.
  if (named.empty() && (module.refusal() == Refusal::kLibc || module.refusal() == Refusal::kSystem)) return;

  std::set<uint64_t> probed;
  const bool is_glob = spec.target.find_first_of("*?") != std::string::npos;
  for (const CodeFunction& function : module.code().functions()) {
    const bool is_named = named.contains(function.range.begin);
    if (function.symbol == nullptr ||
        (!is_named && patterns.judge(module.symbols(), function.range.begin) != shm::Verdict::kRoot))
      continue;
    const std::string& symbol = function.symbol->name;
    if (function.refusal == Refusal::kPart || symbol.find(".part.") != std::string::npos) continue;
    Refusal refusal = module.refusal_of(function, is_named);
    if (refusal == Refusal::kNone && (spec.arguments || spec.result) && has_other_arguments(symbol))
      refusal = Refusal::kClone;
    const std::string name =
        is_glob ? std::string(trace::bare_name(function.symbol->source_name())) : spec.target;
    if (refusal == Refusal::kNone) probed.insert(function.range.begin);
    matched_.insert(spec.given);
    planned.taps.push_back({shm::PadEntry::kProbe, function.range.begin, 0, plan_probe(spec, name), refusal});
    planned.names.push_back(name);
  }
  if ((spec.arguments || spec.result) && module.may_drop_arguments_of(probed)) {
    doubts_.insert(
        fmt::format("the values of probe:{} may be wrong: it is static or hidden, so clang may have "
                    "dropped an argument or the result",
                    spec.target));
  }
}

void Planner::add_usdts(Module& module, PlannedModule& planned) {
  if (!module.file->has_section(".note.stapsdt")) return;
  const std::vector<UsdtSite> sites = read_usdt_sites(*module.file, module.files.open_debug_file().get());
  std::vector<UsdtChoice> choices;
  for (const UsdtSite& site : sites) {
    const std::string name = full_name_of(site);
    usdt_names_.insert(name);
    // One that names the arguments wins over a glob.
    const ProbeSpec* chosen = nullptr;
    for (const ProbeSpec& spec : request_.usdts) {
      if (!shm::glob_match(spec.target, name)) continue;
      matched_.insert(spec.given);
      if (chosen == nullptr || spec.arguments) chosen = &spec;
    }
    if (chosen == nullptr) continue;
    choices.push_back({&site, chosen});
    planned.names.push_back(name);
  }
  if (choices.empty()) return;
  if (std::ranges::count(planned.names, "python:function__entry") != 0 &&
      std::ranges::count(planned.names, "python:line") == 0)
    doubts_.insert("Python may skip function__entry unless python:line is on too; add --usdt python:line");
  // A site moves no return address, so of the modules that are refused only the runtime's own needs matter.
  const Refusal of_module = module.refusal();
  for (Tap& tap : plan_usdt_taps(module.code(), choices)) {
    if (of_module == Refusal::kSystem || of_module == Refusal::kHoldsRuntime) tap.refusal = of_module;
    planned.taps.push_back(std::move(tap));
  }
}

std::vector<std::string> Planner::complaints() const {
  std::vector<std::string> lines(doubts_.begin(), doubts_.end());
  const auto hint = [](const std::string& pattern, const std::vector<std::string>& names) {
    return base::did_you_mean(base::nearest_names(pattern, names));
  };
  for (const std::string& pattern : patterns_.unmatched()) {
    if (!matched_.contains(pattern))
      lines.push_back(fmt::format("no function, module or source file matches '{}'{}", pattern,
                                  hint(pattern, patterns_.names_seen())));
  }
  for (size_t index = 0; index < request_.probes.size(); ++index) {
    const ProbeSpec& spec = request_.probes[index];
    if (matched_.contains(spec.given)) continue;
    std::vector<std::string> names = probe_patterns_[index].names_seen();
    std::erase(names, spec.target);
    const std::string near = hint(spec.target, names);
    lines.push_back(fmt::format("no function to probe matches '{}'{}", spec.target,
                                near.empty() ? "; it may be inlined or stripped" : near));
  }
  for (const ProbeSpec& spec : request_.usdts) {
    if (matched_.contains(spec.given)) continue;
    lines.push_back(fmt::format("no USDT probe matches '{}'{}", spec.target,
                                usdt_names_.empty()
                                    ? "; the recorded processes have none"
                                    : hint(spec.target, {usdt_names_.begin(), usdt_names_.end()})));
  }
  return lines;
}

}  // namespace shmtrace::collector
