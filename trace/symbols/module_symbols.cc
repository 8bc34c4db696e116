// Names the addresses of one executable or shared object, from the very build that a process had loaded.
#include "trace/symbols/module_symbols.h"

#include <elf.h>

#include <set>
#include <stdexcept>

#include "shm/runtime_libraries.h"
#include "trace/symbols/function_names.h"
#include "trace/symbols/paths.h"

namespace shmtrace::trace {
namespace {

ModuleFiles files_of(const shm::Module& module, int32_t pid) {
  ModuleFiles files(module.path, ModuleBuild::of(module.file));
  files.loaded = {pid, module.base, module.file};
  return files;
}

std::string cache_key_of(const shm::Module& module) {
  return std::string(reinterpret_cast<const char*>(&module.file), sizeof module.file) + module.path + '\0';
}

// Distributions ship these stripped, so their frames are expected to have no names. The vDSO has no file.
bool is_system_module(const std::string& path) {
  return !path.starts_with('/') || path.starts_with("/lib") || path.starts_with("/bin/") ||
         (path.starts_with("/usr/") && !path.starts_with("/usr/local/")) || shm::is_runtime_library(path);
}

}  // namespace

std::shared_ptr<ModuleSymbols> ModuleSymbols::of(const shm::Module& module, int32_t pid,
                                                 std::span<const shm::Module> neighbours) {
  constexpr size_t kMaxKept = 256;
  static std::map<std::string, std::shared_ptr<ModuleSymbols>> known;
  if (known.size() >= kMaxKept)
    std::erase_if(known, [](const auto& entry) { return entry.second.use_count() == 1; });

  // Only an executable that is not position-independent has base 0, and only it has imports with addresses.
  // They come from the libraries that it started with, which may differ between runs.
  std::string key = cache_key_of(module);
  std::vector<shm::Module> libraries;
  for (const shm::Module& other : neighbours) {
    if (module.base != 0 || other.base == 0 || other.loaded_ns != 0) continue;
    libraries.push_back(other);
    key += cache_key_of(other);
  }

  std::shared_ptr<ModuleSymbols>& symbols = known[key];
  // A running process may lead to a file that could not be found before.
  const bool is_found_now = symbols != nullptr && !symbols->has_module_file_ && pid != 0 &&
                            (symbols->symbols().empty() || files_of(module, pid).open_module() != nullptr);
  if (symbols == nullptr || is_found_now) {
    const bool has_warned = symbols != nullptr && symbols->has_warned_;
    symbols = std::make_shared<ModuleSymbols>(files_of(module, pid));
    symbols->libraries_ = std::move(libraries);
    symbols->has_warned_ = has_warned;
  } else if (pid != 0) {
    symbols->files_.loaded = {pid, module.base, module.file};
  }
  return symbols;
}

ModuleSymbols::ModuleSymbols(ModuleFiles files)
    : files_(std::move(files)), functions_(read_symbols(STT_FUNC)) {}

SymbolTable ModuleSymbols::read_symbols(uint8_t type) {
  SymbolTable table(type);
  const auto add = [&](const ElfSymbol& symbol) { table.add(symbol); };
  const std::unique_ptr<ElfFile> module = files_.open_module();
  has_module_file_ |= module != nullptr;
  module != nullptr ? module->for_each_symbol(add) : files_.loaded.for_each_dynamic_symbol(add);
  const bool is_complete =
      module != nullptr && module->has_section(".symtab") && module->has_section(".debug_info");
  const std::unique_ptr<ElfFile> debug_file = is_complete ? nullptr : files_.open_debug_file();
  if (debug_file != nullptr) debug_file->for_each_symbol(add);
  if (debug_file != nullptr || (module != nullptr && module->has_section(".symtab"))) is_stripped_ = false;
  try {
    if (const auto mini = module != nullptr && debug_file == nullptr ? module->mini_debug_info() : nullptr) {
      mini->for_each_symbol(add);
      is_stripped_ = false;
    }
    table.finish(module.get());
  } catch (const std::runtime_error& error) {
    files_.report_unreadable(path(), error.what());
    table.finish(nullptr);
  }
  return table;
}

std::unique_ptr<SourceLines> ModuleSymbols::read_lines() {
  std::unique_ptr<ElfFile> file = files_.open_module();
  if (file == nullptr || !file->has_section(".debug_info")) file = files_.open_debug_file();
  if (file == nullptr || !file->has_section(".debug_info")) return nullptr;
  try {
    return std::make_unique<SourceLines>(*file, files_);
  } catch (const std::runtime_error& error) {
    files_.report_unreadable(file->path(), error.what());
    return nullptr;
  }
}

// Gives each import to the first library that exports it, as the loader does.
void ModuleSymbols::bind_imports() {
  std::set<std::string_view> unbound;
  for (const Symbol& symbol : symbols()) {
    if (symbol.is_import) unbound.insert(symbol.name);
  }
  for (const shm::Module& library : std::exchange(libraries_, {})) {
    const auto file = unbound.empty() ? nullptr : files_of(library, files_.loaded.pid).open_module();
    if (file == nullptr) continue;
    file->for_each_dynamic_symbol([&](const ElfSymbol& symbol) {
      if (symbol.is_defined && unbound.erase(symbol.name) != 0)
        imports_[std::string(symbol.name)] = {of(library, files_.loaded.pid), symbol.address};
    });
  }
}

ModuleSymbols::Definition ModuleSymbols::definition_of(const Symbol& symbol) {
  if (!symbol.is_import) return {this, symbol.code_address};
  if (!libraries_.empty()) bind_imports();
  const auto found = imports_.find(symbol.name);
  if (found == imports_.end()) return {this, symbol.address};
  return {found->second.first.get(), found->second.second};
}

FunctionInfo ModuleSymbols::describe(uint64_t address) const {
  if (const Symbol* symbol = functions_.find(address)) return {symbol->source_name(), path(), address};
  return {.name = name_part(path()) + "+" + hex_number(address),
          .module = path(),
          .address = address,
          .build = files_.build().text()};
}

FunctionInfo ModuleSymbols::function_at(uint64_t address) {
  const Symbol* symbol = functions_.find(address);
  lacks_names_ |= symbol == nullptr;
  if (symbol == nullptr || !symbol->is_import) return describe(address);
  const Definition definition = definition_of(*symbol);
  return {symbol->source_name(), definition.module->path(), definition.address};
}

bool ModuleSymbols::has_lines() {
  // No site is ever blamed on a line of libc, and its debug information is slow to read.
  if (!lines_) lines_ = shm::is_runtime_library(path()) ? nullptr : read_lines();
  return *lines_ != nullptr;
}

const std::vector<FunctionInfo>& ModuleSymbols::frames_at(uint64_t address) {
  std::vector<FunctionInfo>& frames = frames_[address];
  if (!frames.empty()) return frames;
  lacks_names_ |=
      !has_symbol_at(address) && (!is_system_module(path()) || (!has_module_file_ && path()[0] == '/'));
  if (shm::is_runtime_library(path())) return frames = {describe(address)};

  const SourceLines::Frames found = has_lines() ? (*lines_)->frames_at(address) : SourceLines::Frames();
  for (const SourceFrame& source : found.frames)
    frames.push_back({source_name(source.name), path(), address, source.file, source.line});
  if (frames.empty()) frames.emplace_back();

  FunctionInfo outermost = describe(address);
  // Without the inlined calls, a line in a system header would hide that this function is the user's.
  if (!found.lacks_inlined_calls || !is_system_source(frames.back().file)) {
    outermost.file = frames.back().file;
    outermost.line = frames.back().line;
  }
  // Naming it later replaces the one frame with all those at its address.
  const bool may_improve = !outermost.build.empty() || *lines_ == nullptr || found.lacks_inlined_calls;
  outermost.build = may_improve && frames.size() == 1 ? files_.build().text() : "";
  frames.back() = std::move(outermost);
  return frames;
}

const std::string& ModuleSymbols::source_at(uint64_t address) {
  if (!sources_) {
    sources_.emplace();
    // Looking at every function makes libdw parse all that there is, so this copy is not kept.
    if (const std::unique_ptr<SourceLines> lines = read_lines()) {
      for (const Symbol& symbol : symbols())
        sources_->emplace(symbol.address, lines->source_of(symbol.address));
    }
  }
  return (*sources_)[address];
}

std::string ModuleSymbols::object_at(uint64_t address) {
  if (!objects_) objects_ = read_symbols(STT_OBJECT);
  const Symbol* symbol = objects_->find(address);
  if (symbol == nullptr) return {};
  return symbol->source_name() +
         (address == symbol->address ? "" : "+" + hex_number(address - symbol->address));
}

std::string ModuleSymbols::take_debug_file_problem() {
  if (is_stripped_ && !is_system_module(path())) files_.report_not_in_debug_path();
  return files_.take_problem();
}

std::string ModuleSymbols::take_warning() {
  if (has_warned_) return {};
  std::string warning = files_.take_problem();
  if (lacks_names_) {
    warning += (warning.empty() ? "" : "; ") + path() +
               (has_module_file_ ? " has no symbols for some functions, so they"
                                 : " is gone, or is no longer the build that ran, so its functions") +
               " are shown as addresses; ";
    if (has_module_file_ && files_.build().id.empty() && files_.build().link.name.empty()) {
      warning += "to name them from a debug file, link it with -Wl,--build-id";
    } else {
      warning += "SHMTRACE_DEBUG_PATH can name a folder with its debug file";
      if (has_module_file_) warning += ", also when you read the trace";
    }
  }
  has_warned_ = !warning.empty();
  return warning;
}

}  // namespace shmtrace::trace
