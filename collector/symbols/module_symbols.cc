#include "collector/symbols/module_symbols.h"

#include <cxxabi.h>

#include <tuple>

namespace shmtrace::collector {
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

}  // namespace

std::string_view build_id_of(const shm::ModuleFile& file) {
  return {reinterpret_cast<const char*>(file.build_id), file.build_id_size};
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
      elf->add_functions(symbols_);
      link = elf->debug_link();
      return found_.push_back(path);
    }
  };
  const std::string proc = "/proc/" + std::to_string(pid);
  read_first_of({path_, proc + "/root" + path_, proc + "/exe"});
  read_first_of(debug_files(path_, file_, link));

  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return std::tie(a.address, b.rank, a.name) < std::tie(b.address, a.rank, b.name);
  });
  symbols_.erase(std::unique(symbols_.begin(), symbols_.end(),
                             [](const Symbol& a, const Symbol& b) { return a.address == b.address; }),
                 symbols_.end());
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

const Symbol* ModuleSymbols::find(uint64_t address) const {
  const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                          [&](const Symbol& symbol) { return symbol.address <= address; });
  return after != symbols_.begin() && address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

std::string ModuleSymbols::name_at(uint64_t address) const {
  if (const Symbol* symbol = find(address)) return demangle(symbol->name);
  if (!std::exchange(has_complained_, true)) {
    problem_ = path_ +
               (found_.empty() ? " is gone, or is no longer the build that ran"
                               : " has no symbols for some functions") +
               ", so they are shown as addresses; SHMTRACE_DEBUG_PATH can name a folder with its debug file";
  }
  shm::FixedText<16> hex;
  return path_.substr(path_.rfind('/') + 1) + "+0x" + hex.add_number(address, 16).c_str();
}

const std::string& ModuleSymbols::source_at(uint64_t address) {
  static const std::string kNone;
  for (const std::string& path : std::exchange(sources_read_, true) ? std::vector<std::string>() : found_) {
    if (const auto elf = open_if_same(path)) elf->add_sources(sources_);
  }
  const Symbol* symbol = find(address);
  const auto source = sources_.find(symbol != nullptr ? symbol->address : address);
  return source != sources_.end() ? source->second : kNone;
}

}  // namespace shmtrace::collector
