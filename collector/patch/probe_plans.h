// Describes the markers of --probe and --usdt for the library that records them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "collector/patch/plan_builder.h"
#include "collector/patch/probe_spec.h"
#include "collector/patch/usdt_notes.h"

namespace shmtrace::collector {

inline constexpr char kProbeGroup[] = "probe:";

/// The span of the function `name`, with arguments where the System V ABI passes them.
std::shared_ptr<shm::ProbePlan> plan_probe(const ProbeSpec& spec, std::string_view name);

/// "PROVIDER:NAME".
std::string full_name_of(const UsdtSite& site);

struct UsdtChoice {
  const UsdtSite* site;
  const ProbeSpec* spec;
};
/// One tap for each choice. Two probes make a span only if both are among them.
std::vector<Tap> plan_usdt_taps(const ModuleCode& code, std::span<const UsdtChoice> choices);

/// Patterns that match the markers which the probes of `spec` may become.
std::vector<std::string> usdt_marker_patterns(const ProbeSpec& spec);

}  // namespace shmtrace::collector
