// Plans everything in a file twice, as for a launch and for a running process, and keeps the refusals.
#include "collector/patch/survey.h"

#include <elf.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <stdexcept>

#include "collector/patch/module_rules.h"
#include "collector/patch/probe_plans.h"
#include "shm/bytes.h"
#include "trace/symbols/module_symbols.h"
#include "trace/symbols/paths.h"

namespace shmtrace::collector {
namespace {

std::unique_ptr<trace::ElfFile> open_for_survey(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0)
    throw std::runtime_error(fmt::format("cannot read {}: {}", path, strerror(errno)));
  auto file = trace::ElfFile::open(path);
  if (file == nullptr)
    throw std::runtime_error(fmt::format("{} is neither an executable nor a shared object", path));
  if (file->is_truncated()) throw std::runtime_error(fmt::format("{} is cut short", path));
  if (file->machine() != EM_X86_64 || file->is_32_bit())
    throw std::runtime_error(
        fmt::format("{} is not for x86-64, the only processor whose code can be patched", path));
  return file;
}

trace::ModuleFiles files_for_survey(const trace::ElfFile& file) {
  return {file.path(), {trace::hex_of(file.build_id()), file.size(), file.mtime_ns(), file.debug_link()}};
}

// Refuses the one-byte jumps that would land in the module itself, near address 0, or on each other.
void check_landings(const ModuleImage& image, std::span<Tap> taps, std::string plan) {
  if (plan.empty()) return;
  const std::span<shm::PatchSite> sites = reinterpret_cast<shm::ModulePlan*>(plan.data())->sites();
  const auto lowest = static_cast<int64_t>(image.is_position_independent() ? INT64_MIN : 1 << 20);
  std::map<uint64_t, uint32_t> landings;
  for (Tap& tap : taps) {
    if (tap.refusal != Refusal::kNone || sites[tap.site].is_wide != 0) continue;
    const shm::PatchSite& site = sites[tap.site];
    const uint64_t landing =
        site.address + shm::kJumpSize + shm::get<int32_t>(reinterpret_cast<const char*>(site.bytes) + 1);
    const auto near = landings.lower_bound(landing - shm::kJumpSize + 1);
    const bool collides =
        near != landings.end() && near->first < landing + shm::kJumpSize && near->second != tap.site;
    const CodeRange pages{image.extent().begin / 4096 * 4096, shm::round_up(image.extent().end, 4096)};
    if (collides || pages.contains(landing) || static_cast<int64_t>(landing) < lowest) {
      tap.refusal = Refusal::kNoLanding;
    } else {
      landings.emplace(landing, tap.site);
    }
  }
}

void judge_rows(const ModuleCode& code, const std::vector<Tap>& taps, std::vector<SurveyRow>& rows) {
  for (const bool is_live : {false, true}) {
    std::vector<Tap> tried = taps;
    check_landings(code.image(), tried, build_plan(code, tried, !is_live));
    for (size_t at = 0; at < rows.size(); ++at)
      (is_live ? rows[at].live : rows[at].at_launch) = tried[at].refusal;
  }
}

std::string type_name_of(shm::FieldType type) {
  const std::string_view name = shm::info_of(type).ctf_type;
  return std::string(name.substr(0, name.find('_')));
}

}  // namespace

std::vector<SurveyRow> survey_functions(const std::string& path) {
  const auto file = open_for_survey(path);
  const trace::ModuleSymbols symbols(files_for_survey(*file));
  const ModuleCode code(*file, symbols.symbols());
  const Refusal of_module = refusal_of_module(path, *file, symbols.symbols());
  std::vector<SurveyRow> rows;
  std::vector<Tap> taps;
  for (const CodeFunction& function : code.functions()) {
    if (function.refusal == Refusal::kPart) continue;
    const uint64_t address = function.range.begin;
    // An exact name lifts libc's refusal, but not a function's own.
    const bool is_own_reason =
        of_module == Refusal::kNone || (of_module == Refusal::kLibc && function.refusal != Refusal::kNone);
    rows.push_back({function.symbol != nullptr ? function.symbol->source_name()
                                               : trace::name_part(path) + "+" + trace::hex_number(address),
                    address,
                    {}});
    taps.push_back({.entry = shm::PadEntry::kCall,
                    .address = address,
                    .refusal = is_own_reason ? function.refusal : of_module});
  }
  judge_rows(code, taps, rows);
  return rows;
}

std::vector<SurveyRow> survey_usdt(const std::string& path) {
  const auto file = open_for_survey(path);
  const std::vector<UsdtSite> sites = read_usdt_sites(*file, files_for_survey(*file).open_debug_file().get());
  std::vector<SurveyRow> rows;
  if (sites.empty()) return rows;
  const trace::ModuleSymbols symbols(files_for_survey(*file));
  const ModuleCode code(*file, symbols.symbols());
  const ProbeSpec all;
  std::vector<UsdtChoice> choices;
  for (const UsdtSite& site : sites) {
    choices.push_back({&site, &all});
    SurveyRow& row = rows.emplace_back(SurveyRow{full_name_of(site), site.address, {}});
    for (const UsdtArgument& argument : site.arguments) {
      const bool is_known = argument.operand.place != shm::Operand::kNowhere;
      row.arguments.push_back(fmt::format("arg{}: {}", row.arguments.size() + 1,
                                          is_known ? type_name_of(argument.type) : "unreadable"));
    }
  }
  judge_rows(code, plan_usdt_taps(code, choices), rows);
  std::ranges::stable_sort(rows, {}, &SurveyRow::name);
  return rows;
}

std::vector<MappedCode> code_mapped_by(int32_t pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  if (!maps) {
    throw std::runtime_error(
        errno == ENOENT ? fmt::format("there is no process {}", pid)
                        : fmt::format("cannot list the modules of process {}: {}", pid, strerror(errno)));
  }
  std::vector<MappedCode> modules;
  for (std::string line; std::getline(maps, line);) {
    const size_t name_at = line.find('/');
    if (name_at == std::string::npos || line.find(" r-xp ") > name_at) continue;
    const std::string name = line.substr(name_at);
    if (std::ranges::count(modules, name, &MappedCode::name) != 0) continue;
    // The second way also leads to a deleted file, but only for root.
    for (const std::string& path :
         {fmt::format("/proc/{}/root{}", pid, name),
          fmt::format("/proc/{}/map_files/{}", pid, line.substr(0, line.find(' ')))}) {
      if (trace::ElfFile::open(path) == nullptr) continue;
      modules.push_back({name, path});
      break;
    }
  }
  return modules;
}

}  // namespace shmtrace::collector
