// Damages an executable, and then names its addresses and plans its patches. An input is a list of edits.
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <stdexcept>
#include <string>

#include "collector/patch/survey.h"
#include "shm/bytes.h"
#include "test/fuzz/require.h"
#include "trace/ctf/file.h"
#include "trace/symbols/module_symbols.h"

asm(".pushsection .rodata\nseed_begin: .incbin \"test/fuzz/elf_seed\"\nseed_end:\n.popsection");
extern "C" const char seed_begin[], seed_end[];

namespace shmtrace::test {
namespace {

struct Edit {
  uint8_t part;
  uint8_t size;
  uint16_t place;
  char value[4];
};

/// The headers and each section, so that a small one is hit as often as a large one.
std::vector<std::string_view> parts_of_seed() {
  const auto header = shm::get<Elf64_Ehdr>(seed_begin);
  std::vector<std::string_view> parts = {{seed_begin, sizeof header},
                                         {seed_begin + header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)},
                                         {seed_begin + header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)}};
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const char* entry = seed_begin + header.e_shoff + index * sizeof(Elf64_Shdr);
    const auto section = shm::get<Elf64_Shdr>(entry);
    if (section.sh_size == 0 || section.sh_type == SHT_NOBITS) continue;
    parts.emplace_back(entry, sizeof section);
    parts.emplace_back(seed_begin + section.sh_offset, section.sh_size);
  }
  return parts;
}

std::string edited_seed(std::string_view input) {
  static const std::vector<std::string_view> kParts = parts_of_seed();
  std::string bytes(seed_begin, seed_end);
  for (; input.size() >= sizeof(Edit); input.remove_prefix(sizeof(Edit))) {
    const auto edit = shm::get<Edit>(input.data());
    const std::string_view part = kParts[edit.part % kParts.size()];
    const size_t size = 1 + edit.size % sizeof edit.value;
    bytes.replace(part.data() - seed_begin + edit.place % part.size(), size, edit.value, size);
  }
  return bytes;
}

void name_addresses(const std::string& path, bool is_pristine) {
  const auto file = trace::ElfFile::open(path);
  if (file == nullptr) return;
  trace::ModuleSymbols symbols(
      {path, {trace::hex_of(file->build_id()), file->size(), file->mtime_ns(), file->debug_link()}});
  bool has_inlined_call = false;
  for (const trace::Symbol& symbol : symbols.symbols()) {
    symbols.function_at(symbol.address);
    symbols.source_at(symbol.address);
    for (uint64_t offset = 0; offset < 200; offset += 8) {
      const std::vector<trace::FunctionInfo>& frames = symbols.frames_at(symbol.address + offset);
      require(!frames.empty(), "every address has a frame");
      has_inlined_call |= frames.size() > 1;
      symbols.object_at(symbol.address + 64 * offset);
    }
  }
  require(has_inlined_call || !is_pristine, "the seed's debug information is read");
}

void plan_patches(const std::string& path, bool is_pristine) {
  for (const auto survey : {collector::survey_functions, collector::survey_usdt}) {
    try {
      const auto rows = survey(path);
      require(!is_pristine ||
                  std::ranges::count(rows, collector::Refusal::kNone, &collector::SurveyRow::at_launch) != 0,
              "the seed can be patched");
    } catch (const std::runtime_error&) {
      require(!is_pristine, "the seed opens");
    }
  }
}

}  // namespace
}  // namespace shmtrace::test

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace shmtrace;
  static const std::string kPath = "/proc/self/fd/" + std::to_string(memfd_create("elf", 0));
  trace::File(kPath, O_WRONLY | O_TRUNC).write_at(0, test::edited_seed({data, size}));
  test::name_addresses(kPath, size == 0);
  test::plan_patches(kPath, size == 0);
  return 0;
}

// libelf and libdw leak a few bytes of their own for some damaged sections.
extern "C" const char* __lsan_default_suppressions() { return "leak:libelf.so\nleak:libdw.so"; }
