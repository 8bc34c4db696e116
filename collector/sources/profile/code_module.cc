// Reads a module's headers and unwind tables, from its file or from a process's memory.
#include "collector/sources/profile/code_module.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "collector/sources/perf/proc_files.h"
#include "shm/bytes.h"
#include "trace/symbols/elf_file.h"

namespace shmtrace::collector {
namespace {

// Far above the largest real tables, which have about 100 MB.
constexpr uint64_t kMostTableBytes = uint64_t{1} << 30;

#ifdef __x86_64__
constexpr uint16_t kOwnMachine = EM_X86_64;
#else
constexpr uint16_t kOwnMachine = EM_AARCH64;
#endif

// At a function's first instruction, and all through a stub of the PLT.
UnwindRule rule_at_entry() {
#ifdef __x86_64__
  return {kPcRegister,
          shm::kStackPointerRegister,
          8,
          {},
          {{kPcRegister, {shm::RegisterRule::Kind::kInFrame, -8}}}};
#else
  constexpr uint64_t kLinkRegister = 30;
  return {kLinkRegister, shm::kStackPointerRegister};
#endif
}

QuickStep quick_step_for(const shm::FrameRule& rule) {
  const QuickStep step{static_cast<int32_t>(rule.offset), static_cast<int16_t>(rule.return_offset),
                       static_cast<int16_t>(rule.frame_pointer_offset), rule.base};
  const bool fits = step.frame_offset == rule.offset && step.return_offset == rule.return_offset &&
                    step.frame_pointer_offset == rule.frame_pointer_offset;
  const bool realigns = rule.base == shm::FrameRule::Base::kAtFramePointer ||
                        rule.frame_pointer == shm::FrameRule::Saved::kAtFramePointer;
  return fits && !realigns ? step : QuickStep{};
}

}  // namespace

/// Reads by the addresses that the module was linked for.
class CodeModule::Bytes {
 public:
  /// With a `base`, the source is the memory of a process.
  Bytes(const shm::Fd& source, const std::vector<Elf64_Phdr>& parts, std::optional<uint64_t> base)
      : source_(source), parts_(parts), base_(base) {}

  /// At most to the end of the loaded part that holds `address`.
  std::string read(uint64_t address, uint64_t size) const {
    for (const Elf64_Phdr& part : parts_) {
      const uint64_t into = address - part.p_vaddr;
      if (part.p_type == PT_LOAD && into < part.p_filesz)
        return bytes_at(source_, base_ ? *base_ + address : part.p_offset + into,
                        std::min({size, part.p_filesz - into, kMostTableBytes}));
    }
    return {};
  }

 private:
  const shm::Fd& source_;
  const std::vector<Elf64_Phdr>& parts_;
  std::optional<uint64_t> base_;
};

std::shared_ptr<CodeModule> CodeModule::from_file(std::string path, shm::Fd file, int32_t tid) {
  auto module = std::make_shared<CodeModule>();
  struct stat status {};
  if (!shm::stat_of(file.get(), status) || !module->read_headers(file, 0)) return nullptr;
  module->path_ = std::move(path);
  module->file_ = std::move(file);
  module->loaded_.pid = tid;
  module->loaded_.file.file_size = status.st_size;
  module->loaded_.file.mtime_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
  const Bytes bytes(module->file_, module->parts_, std::nullopt);
  module->read_build_id(bytes);
  module->read_tables(bytes);
  module->read_sections();
  return module;
}

std::shared_ptr<CodeModule> CodeModule::from_memory(std::string path, int32_t tid, uint64_t start) {
  auto module = std::make_shared<CodeModule>();
  const shm::Fd memory = open_proc_file(tid, "mem");
  if (!module->read_headers(memory, start)) return nullptr;
  const auto first = std::ranges::find(module->parts_, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  module->path_ = std::move(path);
  module->loaded_.pid = tid;
  module->loaded_.base = start - (first->p_vaddr - first->p_offset);
  const Bytes bytes(memory, module->parts_, module->loaded_.base);
  module->read_build_id(bytes);
  module->read_tables(bytes);
  return module;
}

bool CodeModule::read_headers(const shm::Fd& source, uint64_t start) {
  const std::string head = bytes_at(source, start, sizeof(Elf64_Ehdr));
  if (head.size() != sizeof(Elf64_Ehdr) || !head.starts_with(ELFMAG)) return false;
  const auto header = shm::get<Elf64_Ehdr>(head.data());
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kOwnMachine) return false;
  entry_point_ = header.e_entry;
  const std::string table = bytes_at(source, start + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  for (size_t at = 0; at + sizeof(Elf64_Phdr) <= table.size(); at += sizeof(Elf64_Phdr)) {
    const Elf64_Phdr& part = parts_.emplace_back(shm::get<Elf64_Phdr>(&table[at]));
    if (part.p_type == PT_LOAD)
      loaded_.file.memory_size = std::max(loaded_.file.memory_size, part.p_vaddr + part.p_memsz);
  }
  return loaded_.file.memory_size != 0;
}

void CodeModule::read_build_id(const Bytes& bytes) {
  constexpr uint64_t kMostNoteBytes = 65536;
  for (const Elf64_Phdr& part : parts_) {
    if (part.p_type != PT_NOTE) continue;
    const std::string notes = bytes.read(part.p_vaddr, std::min(part.p_filesz, kMostNoteBytes));
    for (shm::DwarfReader in(notes); !in.at_end();) {
      const auto note = in.fixed<Elf64_Nhdr>();
      const std::string_view owner = in.take(shm::round_up(note.n_namesz, 4));
      const std::string_view id = in.take(shm::round_up(note.n_descsz, 4)).substr(0, note.n_descsz);
      if (note.n_type == NT_GNU_BUILD_ID && owner.starts_with(ELF_NOTE_GNU))
        loaded_.file.build_id_size = static_cast<uint8_t>(
            id.copy(reinterpret_cast<char*>(loaded_.file.build_id), sizeof loaded_.file.build_id));
    }
  }
}

// The index and the tables lie side by side, in either order, near the end of their part of the file.
void CodeModule::read_tables(const Bytes& bytes) {
  const auto index = std::ranges::find(parts_, uint32_t{PT_GNU_EH_FRAME}, &Elf64_Phdr::p_type);
  if (index == parts_.end()) return;
  const std::string head = bytes.read(index->p_vaddr, 12);
  shm::DwarfReader in(head);
  const auto encoding = static_cast<uint8_t>(in.fixed<uint32_t>() >> 8);
  const uint64_t entries = in.pointer(encoding, index->p_vaddr - reinterpret_cast<uint64_t>(head.data()));
  const uint64_t first = std::min(index->p_vaddr, entries);
  table_bytes_ = bytes.read(first, UINT64_MAX);
  const auto copy = reinterpret_cast<uint64_t>(table_bytes_.data());
  tables_ = {copy, copy + table_bytes_.size(), first - copy};
  index_ = index->p_vaddr - tables_.shift;
}

// gcc links a static program without the index.
void CodeModule::read_sections() try {
  const std::unique_ptr<trace::ElfFile> file = trace::ElfFile::open(open_path());
  if (file == nullptr) return;
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    for (const trace::ElfSection& section : file->sections_named(name))
      stubs_.emplace_back(section.address, section.size);
  }
  const std::vector<trace::ElfSection> sections = file->sections_named(".eh_frame");
  if (index_ != 0 || sections.empty()) return;
  table_bytes_ = file->contents_of(".eh_frame");
  const auto copy = reinterpret_cast<uint64_t>(table_bytes_.data());
  tables_ = {copy, copy + table_bytes_.size(), sections[0].address - copy};
  for (shm::DwarfReader in(table_bytes_); !in.at_end(); in.take(in.fixed<uint32_t>())) {
    const auto place = reinterpret_cast<uint64_t>(in.position());
    if (shm::FrameEntry entry; tables_.read(place, entry)) entries_.emplace_back(entry.start, place);
  }
  std::ranges::sort(entries_);
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): its stacks will be marked as cut.
}

std::string CodeModule::open_path() const {
  return file_ ? fmt::format("/proc/self/fd/{}", file_.get()) : "";
}

std::optional<uint64_t> CodeModule::address_of_code(uint64_t offset) const {
  for (const Elf64_Phdr& part : parts_) {
    const bool holds = offset >= part.p_offset / shm::page_size() * shm::page_size() &&
                       offset < part.p_offset + part.p_filesz;
    if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0 && holds)
      return part.p_vaddr + offset - part.p_offset;
  }
  return std::nullopt;
}

std::optional<uint64_t> CodeModule::stubs_at(uint64_t address) const {
  for (const auto& [start, size] : stubs_) {
    if (address - start < size) return start;
  }
  return std::nullopt;
}

bool CodeModule::find_entry(uint64_t address, shm::FrameEntry& entry) const {
  const auto after = std::ranges::upper_bound(entries_, std::pair(address, UINT64_MAX));
  const uint64_t place = after != entries_.begin() ? after[-1].second : tables_.find(index_, address);
  return tables_.read(place, entry) && address - entry.start < entry.size;
}

const UnwindRule* CodeModule::rule_at(uint64_t address) {
  const auto [known, is_new] = rules_.try_emplace(address);
  std::optional<UnwindRule>& rule = known->second;
  if (shm::FrameEntry entry; is_new && find_entry(address, entry)) {
    rule = UnwindRule{entry.return_register};
    if (entry.return_register > kPcRegister || !shm::FrameProgram(entry, *rule).run_to(address)) rule.reset();
  } else if (is_new && stubs_at(address)) {
    rule = rule_at_entry();
  }
  return rule ? &*rule : nullptr;
}

const CodePlace& CodeModule::place_at(uint64_t address) {
  // The loader's start has no table. It is no longer than this.
  constexpr uint64_t kStartBytes = 96;
  using enum CodePlace::Kind;
  const auto [known, is_new] = places_.try_emplace(address, CodePlace{this, address, address});
  CodePlace& place = known->second;
  if (!is_new) return place;
  shm::FrameEntry entry;
  const bool has_entry = find_entry(address, entry);
  if (has_entry) place.function = entry.start;
  if (has_entry && !entry.is_signal_frame) place.step = quick_step_for(shm::frame_rule_at(entry, address));
  if (place.step.base != shm::FrameRule::Base::kNone) {
    place.kind = kPlain;
  } else if (const UnwindRule* rule = rule_at(address)) {
    place.kind = has_entry && entry.is_signal_frame ? kSignalReturn
                 : rule->has_no_caller()            ? kThreadStart
                                                    : kPlain;
  } else if (!has_entry && entry_point_ != 0 && address - entry_point_ < kStartBytes) {
    place.kind = kThreadStart;
    place.function = entry_point_;
  }
  return place;
}

}  // namespace shmtrace::collector
