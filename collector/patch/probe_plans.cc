// Finds each argument's place, and pairs USDT probes into spans.
#include "collector/patch/probe_plans.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "shm/filter/glob.h"

namespace shmtrace::collector {
namespace {

using shm::FieldType;
using shm::MarkerKind;
using shm::Operand;

class ProbeWriter {
 public:
  ProbeWriter(MarkerKind kind, std::string_view name) : plan_(std::make_shared<shm::ProbePlan>()) {
    plan_->kind = kind;
    name.copy(plan_->name, shm::kMaxMarkerName);
  }

  void add_field(std::string_view name, FieldType type, const Operand& operand) {
    if (plan_->field_count == shm::kMaxSiteFields) return;
    plan_->types[plan_->field_count] = type;
    plan_->operands[plan_->field_count++] = operand;
    plan_->labels[labels_size_++] = '=';
    labels_size_ += name.copy(plan_->labels + labels_size_, shm::kMaxFieldName) + 1;
  }

  std::shared_ptr<shm::ProbePlan> take() { return std::move(plan_); }

 private:
  std::shared_ptr<shm::ProbePlan> plan_;
  size_t labels_size_ = 0;
};

constexpr std::pair<std::string_view, std::string_view> kSpanSuffixes[] = {
    {"__start", "__done"}, {"__begin", "__end"}, {"__entry", "__return"}};

ProbeWriter start_usdt_marker(const std::string& name, const std::set<std::string>& chosen) {
  for (const auto& [begin, end] : kSpanSuffixes) {
    const bool begins = name.ends_with(begin);
    if (!begins && !name.ends_with(end)) continue;
    const std::string stem = name.substr(0, name.size() - (begins ? begin : end).size());
    if (chosen.contains(stem + std::string(begins ? end : begin)))
      return {begins ? MarkerKind::kBegin : MarkerKind::kEnd, stem};
  }
  return {MarkerKind::kEvent, name};
}

// The library reads a variable of the module without asking the kernel.
bool is_readable(const Operand& operand, const ModuleImage& image) {
  const bool is_static = operand.place == Operand::kModule && operand.base == Operand::kNoRegister &&
                         operand.index == Operand::kNoRegister;
  return operand.place != Operand::kNowhere &&
         (!is_static || image.is_mapped(operand.value, operand.size, 0));
}

// False if an argument that the user named cannot be had.
bool add_usdt_fields(ProbeWriter& marker, const UsdtChoice& choice, const ModuleImage& image) {
  const std::vector<UsdtArgument>& arguments = choice.site->arguments;
  if (!choice.spec->arguments) {
    for (size_t at = 0; at < arguments.size(); ++at) {
      if (is_readable(arguments[at].operand, image))
        marker.add_field(fmt::format("arg{}", at + 1), arguments[at].type, arguments[at].operand);
    }
    return true;
  }
  for (size_t at = 0; at < choice.spec->arguments->size(); ++at) {
    const ArgumentSpec& named = (*choice.spec->arguments)[at];
    if (named.name.empty()) continue;
    if (at >= arguments.size() || !is_readable(arguments[at].operand, image)) return false;
    const FieldType own = arguments[at].type;
    marker.add_field(named.name, own == FieldType::kF32 ? own : named.type.value_or(own),
                     arguments[at].operand);
  }
  return true;
}

Operand sized_for(FieldType type, Operand operand) {
  operand.size = shm::is_scalar(type) ? static_cast<uint8_t>(shm::unit_size(type)) : 8;
  operand.is_signed = shm::is_signed(type) ? 1 : 0;
  return operand;
}

Refusal check_usdt_site(const ModuleCode& code, const UsdtSite& site) {
  const ModuleImage& image = code.image();
  const std::optional<Instruction> instruction = code.instruction_at(site.address);
  const bool is_sound =
      instruction && instruction->kind == Instruction::Kind::kPadding &&
      (site.semaphore == 0 || image.is_mapped(site.semaphore, sizeof(uint16_t), PF_R | PF_W));
  return is_sound ? Refusal::kNone : Refusal::kNotANop;
}

}  // namespace

std::shared_ptr<shm::ProbePlan> plan_probe(const ProbeSpec& spec, std::string_view name) {
  constexpr uint8_t kIntegerRegisters[] = {7, 6, 2, 1, 8, 9};  // rdi, rsi, rdx, rcx, r8, r9
  constexpr uint8_t kVectorRegisters = 8;
  ProbeWriter marker(MarkerKind::kBegin, kProbeGroup + std::string(name));
  uint8_t integers = 0;
  uint8_t floats = 0;
  int64_t stack_offset = 0;
  for (const ArgumentSpec& argument : spec.arguments.value_or(std::vector<ArgumentSpec>())) {
    const FieldType type = argument.type.value_or(FieldType::kU64);
    Operand operand;
    if (shm::is_float(type) && floats < kVectorRegisters) {
      operand = {.place = Operand::kVector, .base = floats++};
    } else if (!shm::is_float(type) && integers < std::size(kIntegerRegisters)) {
      operand = {.place = Operand::kRegister, .base = kIntegerRegisters[integers++]};
    } else {
      operand = {.value = stack_offset += 8, .place = Operand::kMemory, .base = Operand::kStackPointer};
    }
    if (!argument.name.empty()) marker.add_field(argument.name, type, sized_for(type, operand));
  }
  std::shared_ptr<shm::ProbePlan> plan = marker.take();
  plan->is_function = 1;
  plan->result_type = spec.result.value_or(FieldType{});
  // In rax or xmm0.
  if (spec.result)
    plan->result =
        sized_for(*spec.result,
                  {.place = shm::is_float(*spec.result) ? Operand::kVector : Operand::kRegister, .base = 0});
  return plan;
}

std::string full_name_of(const UsdtSite& site) { return site.provider + ":" + site.name; }

std::vector<Tap> plan_usdt_taps(const ModuleCode& code, std::span<const UsdtChoice> choices) {
  std::set<std::string> chosen;
  for (const UsdtChoice& choice : choices) chosen.insert(full_name_of(*choice.site));
  std::vector<Tap> taps;
  for (const UsdtChoice& choice : choices) {
    const UsdtSite& site = *choice.site;
    ProbeWriter marker = start_usdt_marker(full_name_of(site), chosen);
    const Refusal refusal =
        add_usdt_fields(marker, choice, code.image()) ? check_usdt_site(code, site) : Refusal::kBadArguments;
    taps.push_back({shm::PadEntry::kUsdt, site.address, site.semaphore, marker.take(), refusal});
  }
  return taps;
}

std::vector<std::string> usdt_marker_patterns(const ProbeSpec& spec) {
  std::vector<std::string> patterns{spec.target};
  // A span's name lacks the suffix, so its pattern lacks whatever part of the glob can match that.
  const std::string_view glob = spec.target;
  for (size_t at = glob.find(':') + 1; at < glob.size(); ++at) {
    const auto matches = [&](const auto& suffixes) {
      return shm::glob_match(glob.substr(at), suffixes.first);
    };
    if (std::ranges::any_of(kSpanSuffixes, matches))
      patterns.emplace_back(glob.substr(0, glob[at] == '*' ? at + 1 : at));
  }
  return patterns;
}

}  // namespace shmtrace::collector
