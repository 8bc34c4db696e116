#include "trace/symbols/module_symbols.h"

#include <cxxabi.h>

#include <tuple>

#include "shm/runtime_libraries.h"

namespace shmtrace::trace {
namespace {

std::vector<std::string> debug_files(const std::string& path, const shm::ModuleFile& file,
                                     const std::string& link) {
  std::vector<std::string> paths;
  const std::string id = hex_of(build_id_of(file));
  if (id.size() < 4) return paths;
  const char* extra = getenv("SHMTRACE_DEBUG_PATH");
  const std::string roots = std::string(extra != nullptr ? extra : "") + ":/usr/lib/debug";
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (std::string_view rest = roots; !rest.empty();) {
    const std::string root(shm::take_until(rest, ':'));
    if (root.empty()) continue;
    paths.push_back(root + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) + ".debug");
    if (!link.empty()) paths.push_back(std::string(root).append(folder).append(link));
  }
  if (!link.empty()) paths.insert(paths.end(), {folder + link, folder + ".debug/" + link});
  paths.push_back(path + ".debug");
  return paths;
}

void keep_one_per_address(std::vector<Symbol>& symbols) {
  std::sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) {
    return std::tie(a.address, b.rank, a.name) < std::tie(b.address, a.rank, b.name);
  });
  symbols.erase(std::unique(symbols.begin(), symbols.end(),
                            [](const Symbol& a, const Symbol& b) { return a.address == b.address; }),
                symbols.end());
}

const Symbol* find(const std::vector<Symbol>& symbols, uint64_t address) {
  const auto after = std::partition_point(symbols.begin(), symbols.end(),
                                          [&](const Symbol& symbol) { return symbol.address <= address; });
  return after != symbols.begin() && address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace

std::string_view build_id_of(const shm::ModuleFile& file) {
  return {reinterpret_cast<const char*>(file.build_id), file.build_id_size};
}

std::string hex_number(uint64_t number) {
  return shm::FixedText<18>().add("0x").add_number(number, 16).c_str();
}

std::string hex_of(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) hex += {"0123456789abcdef"[byte >> 4 & 15], "0123456789abcdef"[byte & 15]};
  return hex;
}

std::string demangle(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&free)> plain(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), free);
  return plain != nullptr ? plain.get() : name;
}

std::shared_ptr<ModuleSymbols> ModuleSymbols::of(const shm::Module& module, int32_t pid) {
  constexpr size_t kMaxKept = 256;
  static std::map<std::string, std::shared_ptr<ModuleSymbols>> known;
  if (known.size() >= kMaxKept)
    std::erase_if(known, [](const auto& entry) { return entry.second.use_count() == 1; });
  auto& symbols =
      known[std::string(reinterpret_cast<const char*>(&module.file), sizeof module.file) + module.path];
  if (symbols == nullptr) symbols = std::make_shared<ModuleSymbols>(module, pid);
  return symbols;
}

ModuleSymbols::ModuleSymbols(const shm::Module& module, int32_t pid)
    : path_(module.path), file_(module.file) {
  std::string link;
  const auto read_first_of = [&](const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      const auto elf = open_if_same(path);
      if (elf == nullptr) continue;
      elf->add_symbols(SymbolKind::kFunction, symbols_);
      link = elf->debug_link();
      return found_.push_back(path);
    }
  };
  const std::string proc = "/proc/" + std::to_string(pid);
  read_first_of({path_, proc + "/root" + path_, proc + "/exe"});
  read_first_of(debug_files(path_, file_, link));

  keep_one_per_address(symbols_);
}

// With no build id, the size and the time of the file have to do.
std::unique_ptr<ElfFile> ModuleSymbols::open_if_same(const std::string& path) const {
  auto elf = ElfFile::open(path);
  struct stat status {};
  if (elf == nullptr || !shm::stat_of(elf->fd(), status)) return nullptr;
  const bool same =
      file_.build_id_size != 0
          ? elf->build_id().substr(0, sizeof file_.build_id) == build_id_of(file_)
          : static_cast<uint64_t>(status.st_size) == file_.file_size &&
                status.st_mtim.tv_sec * static_cast<int64_t>(shm::kSecond) + status.st_mtim.tv_nsec ==
                    file_.mtime_ns;
  return same ? std::move(elf) : nullptr;
}

std::string ModuleSymbols::name_or_address(uint64_t address) const {
  const Symbol* symbol = find(symbols_, address);
  return symbol != nullptr ? demangle(symbol->name)
                           : path_.substr(path_.rfind('/') + 1) + "+" + hex_number(address);
}

std::string ModuleSymbols::name_at(uint64_t address) const {
  if (find(symbols_, address) == nullptr && !std::exchange(has_complained_, true)) {
    problem_ = path_ +
               (found_.empty() ? " is gone, or is no longer the build that ran"
                               : " has no symbols for some functions") +
               ", so they are shown as addresses; SHMTRACE_DEBUG_PATH can name a folder with its debug file";
  }
  return name_or_address(address);
}

const std::vector<FunctionInfo>& ModuleSymbols::frames_at(uint64_t address) {
  std::vector<FunctionInfo>& frames = frames_[address];
  if (!frames.empty()) return frames;
  if (!lines_) {
    lines_.emplace();
    // Nobody is blamed on libc's lines, and they are slow to read.
    for (auto path = found_.rbegin();
         path != found_.rend() && *lines_ == nullptr && !shm::is_runtime_library(path_); ++path) {
      if (auto elf = open_if_same(*path)) lines_ = SourceLines::read(std::move(elf));
    }
  }
  std::vector<SourceFrame> sources =
      *lines_ != nullptr ? (*lines_)->frames_at(address) : std::vector<SourceFrame>();
  if (sources.empty()) sources.emplace_back();
  for (const SourceFrame& source : sources) {
    frames.push_back({source.name.empty() ? name_or_address(address) : demangle(source.name), path_, address,
                      source.file, source.line});
  }
  return frames;
}

std::string ModuleSymbols::object_at(uint64_t address) {
  if (!objects_) {
    objects_.emplace();
    for (const std::string& path : found_) {
      if (const auto elf = open_if_same(path)) elf->add_symbols(SymbolKind::kObject, *objects_);
    }
    keep_one_per_address(*objects_);
  }
  const Symbol* symbol = find(*objects_, address);
  if (symbol == nullptr) return {};
  return demangle(symbol->name) +
         (address == symbol->address ? "" : "+" + hex_number(address - symbol->address));
}

const std::string& ModuleSymbols::source_at(uint64_t address) {
  static const std::string kNone;
  if (!sources_) {
    sources_.emplace();
    for (const std::string& path : found_) {
      if (const auto elf = open_if_same(path)) elf->add_sources(*sources_);
    }
  }
  const Symbol* symbol = find(symbols_, address);
  const auto source = sources_->find(symbol != nullptr ? symbol->address : address);
  return source != sources_->end() ? source->second : kNone;
}

}  // namespace shmtrace::trace
