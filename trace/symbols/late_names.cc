// Names, while a trace is read, the functions and frames that had no symbols or lines when it was recorded.
#include "trace/symbols/late_names.h"

namespace shmtrace::trace {

ModuleSymbols& LateNames::module_of(const FunctionInfo& recorded) {
  std::unique_ptr<ModuleSymbols>& module = modules_[{recorded.module, recorded.build}];
  if (module == nullptr)
    module =
        std::make_unique<ModuleSymbols>(ModuleFiles(recorded.module, ModuleBuild::parse(recorded.build)));
  return *module;
}

void LateNames::pass_on_problem(ModuleSymbols& module) {
  if (const std::string problem = module.take_debug_file_problem(); !problem.empty()) warn_(problem);
}

FunctionInfo LateNames::name_function(const FunctionInfo& recorded) {
  ModuleSymbols& module = module_of(recorded);
  pass_on_problem(module);
  return module.has_symbol_at(recorded.address) ? module.function_at(recorded.address) : recorded;
}

std::vector<FunctionInfo> LateNames::name_frames(const FunctionInfo& recorded) {
  ModuleSymbols& module = module_of(recorded);
  std::vector<FunctionInfo> frames = module.frames_at(recorded.address);
  pass_on_problem(module);
  // A function's first address stands for all of it, as in a sample whose lines were not known.
  if (const Symbol* symbol = module.symbol_at(recorded.address);
      symbol != nullptr && symbol->address == recorded.address)
    frames.erase(frames.begin(), frames.end() - 1);
  // This machine may have less of the module than the one that recorded it, so keep what the trace knows.
  FunctionInfo& outermost = frames.back();
  if (!module.has_symbol_at(recorded.address)) outermost.name = recorded.name;
  if (outermost.file.empty()) {
    outermost.file = recorded.file;
    outermost.line = recorded.line;
  }
  return frames;
}

}  // namespace shmtrace::trace
