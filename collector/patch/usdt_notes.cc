// Parses USDT notes, whose arguments are operands in the syntax of the GNU assembler.
#include "collector/patch/usdt_notes.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>

#include "shm/text.h"

namespace shmtrace::collector {
namespace {

using shm::Operand;

constexpr uint32_t kUsdtNoteType = 3;
constexpr std::string_view kUsdtNoteOwner("stapsdt\0", 8);

// Finds the variables that arguments name. It reads the symbol tables when first asked.
class VariableFinder {
 public:
  VariableFinder(const trace::ElfFile& module, const trace::ElfFile* debug_file)
      : files_{&module, debug_file} {}

  /// None if there is no such variable, or if several static ones have the name.
  std::optional<uint64_t> address_of(std::string_view name) {
    for (const trace::ElfFile*& file : files_) {
      if (file == nullptr) continue;
      std::exchange(file, nullptr)->for_each_symbol([&](const trace::ElfSymbol& symbol) {
        if (!symbol.is_defined || symbol.type != kObjectType) return;
        std::optional<uint64_t>& known = addresses_.emplace(symbol.name, symbol.address).first->second;
        if (known != symbol.address) known.reset();
      });
    }
    const auto found = addresses_.find(name);
    return found != addresses_.end() ? found->second : std::nullopt;
  }

 private:
  static constexpr uint8_t kObjectType = 1;  // STT_OBJECT.

  const trace::ElfFile* files_[2];  // Those still to be read.
  std::map<std::string, std::optional<uint64_t>, std::less<>> addresses_;
};

std::optional<int64_t> assembler_number(std::string_view text) {
  const bool is_negative = shm::take_prefix(text, "-");
  const int base = shm::take_prefix(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return static_cast<int64_t>(is_negative ? 0 - value : value);
}

// The processor's number for a register of any width. With `only_wide`, only a 64-bit one will do.
std::optional<uint8_t> general_register(std::string_view text, bool only_wide) {
  static constexpr std::string_view kFirstEight[8][4] = {
      {"rax", "eax", "ax", "al"},  {"rcx", "ecx", "cx", "cl"},  {"rdx", "edx", "dx", "dl"},
      {"rbx", "ebx", "bx", "bl"},  {"rsp", "esp", "sp", "spl"}, {"rbp", "ebp", "bp", "bpl"},
      {"rsi", "esi", "si", "sil"}, {"rdi", "edi", "di", "dil"}};
  if (!shm::take_prefix(text, "%")) return std::nullopt;
  for (uint8_t number = 0; number < 8; ++number) {
    const auto& names = kFirstEight[number];
    if (only_wide ? text == names[0] : std::ranges::count(names, text) != 0) return number;
  }
  if (!shm::take_prefix(text, "r")) return std::nullopt;
  if (!only_wide && (text.ends_with('d') || text.ends_with('w') || text.ends_with('b')))
    text.remove_suffix(1);
  const auto number = assembler_number(text);
  return number >= 8 && number <= 15 ? std::optional<uint8_t>(*number) : std::nullopt;
}

Operand register_operand(std::string_view text) {
  if (const auto number = general_register(text, false))
    return {.place = Operand::kRegister, .base = *number};
  static constexpr std::string_view kHighBytes[] = {"%ah", "%ch", "%dh", "%bh"};
  for (uint8_t number = 0; number < 4; ++number) {
    if (text == kHighBytes[number]) return {.value = 8, .place = Operand::kRegister, .base = number};
  }
  const auto vector = shm::take_prefix(text, "%xmm") ? assembler_number(text) : std::nullopt;
  if (vector >= 0 && vector <= 15) return {.place = Operand::kVector, .base = static_cast<uint8_t>(*vector)};
  return {};
}

// Adds up a displacement such as "-8", "table+16" or "16+table". A variable in it makes the place kModule.
bool add_displacement(std::string_view text, VariableFinder& variables, Operand& operand) {
  while (!text.empty()) {
    shm::take_prefix(text, "+");
    const std::string_view term = text.substr(0, text.find_first_of("+-", 1));
    text.remove_prefix(term.size());
    std::optional<uint64_t> value = assembler_number(term);
    if (!value && operand.place != Operand::kModule) {
      value = variables.address_of(term);
      operand.place = Operand::kModule;
    }
    if (!value) return false;
    operand.value = static_cast<int64_t>(static_cast<uint64_t>(operand.value) + *value);
  }
  return true;
}

// For "displacement(base,index,scale)", in which any part may be missing.
Operand memory_operand(std::string_view text, VariableFinder& variables) {
  Operand operand{.place = Operand::kMemory};
  const size_t open = text.find('(');
  if (text.empty() || !add_displacement(text.substr(0, open), variables, operand)) return {};
  if (open == std::string_view::npos) return operand;
  if (!text.ends_with(')')) return {};
  std::string_view parts = text.substr(open + 1, text.size() - open - 2);
  if (parts == "%rip") return operand.place == Operand::kModule ? operand : Operand{};
  for (uint8_t* number : {&operand.base, &operand.index}) {
    const std::string_view name = shm::take_until(parts, ',');
    const auto found = general_register(name, true);
    if (!name.empty() && !found) return {};
    *number = found.value_or(Operand::kNoRegister);
  }
  if (parts.empty()) return operand;
  if (parts != "1" && parts != "2" && parts != "4" && parts != "8") return {};
  operand.scale = static_cast<uint8_t>(parts[0] - '0');
  return operand;
}

Operand any_operand(std::string_view text, VariableFinder& variables) {
  if (text.starts_with('%')) return register_operand(text);
  if (!shm::take_prefix(text, "$")) return memory_operand(text, variables);
  const auto value = assembler_number(text);
  return value ? Operand{.value = *value, .place = Operand::kConstant} : Operand{};
}

// The operand follows "SIZE@". The size is negative for a signed integer, and ends in "f" for a float. The
// oldest notes have none.
UsdtArgument usdt_argument(std::string_view text, VariableFinder& variables) {
  UsdtArgument argument{std::string(text), shm::FieldType::kU64, {}};
  std::string_view size = text.find('@') != std::string_view::npos ? shm::take_until(text, '@') : "8";
  const bool is_signed = shm::take_prefix(size, "-");
  if (size == "4f" || size == "8f") {
    argument.type = size == "4f" ? shm::FieldType::kF32 : shm::FieldType::kF64;
  } else if (size == "1" || size == "2" || size == "4" || size == "8") {
    const auto narrowest = static_cast<int>(is_signed ? shm::FieldType::kI8 : shm::FieldType::kU8);
    argument.type = shm::FieldType(narrowest + std::countr_zero(static_cast<unsigned>(size[0] - '0')));
  } else {
    return argument;
  }
  argument.operand = any_operand(text, variables);
  argument.operand.size = static_cast<uint8_t>(shm::unit_size(argument.type));
  argument.operand.is_signed = shm::is_signed(argument.type) ? 1 : 0;
  return argument;
}

// `base` is the address that the section .stapsdt.base has now, or 0. A tool such as prelink may have moved
// the module since the note was written.
std::optional<UsdtSite> usdt_site(std::string_view note, uint64_t base, VariableFinder& variables) {
  struct {
    uint64_t site, base, semaphore;
  } addresses{};
  if (note.size() < sizeof addresses) return std::nullopt;
  memcpy(&addresses, note.data(), sizeof addresses);
  note.remove_prefix(sizeof addresses);
  // The linker leaves address 0 for a probe in a function that it has dropped.
  if (std::ranges::count(note, '\0') < 3 || addresses.site == 0) return std::nullopt;
  const uint64_t shift = base != 0 ? base - addresses.base : 0;
  UsdtSite site;
  site.provider = shm::take_until(note, '\0');
  site.name = shm::take_until(note, '\0');
  site.address = addresses.site + shift;
  site.semaphore = addresses.semaphore != 0 ? addresses.semaphore + shift : 0;
  for (std::string_view list = shm::take_until(note, '\0'); !list.empty();) {
    if (const std::string_view text = shm::take_until(list, ' '); !text.empty())
      site.arguments.push_back(usdt_argument(text, variables));
  }
  return site;
}

}  // namespace

std::vector<UsdtSite> read_usdt_sites(const trace::ElfFile& module, const trace::ElfFile* debug_file) {
  std::vector<UsdtSite> sites;
  if (module.is_32_bit()) return sites;
  const std::string notes = module.contents_of(".note.stapsdt");
  const std::vector<trace::ElfSection> bases = module.sections_named(".stapsdt.base");
  const uint64_t base = bases.empty() ? 0 : bases[0].address;
  VariableFinder variables(module, debug_file);
  struct {
    uint32_t owner_size, size, type;
  } header{};
  for (uint64_t at = 0; at + sizeof header <= notes.size();) {
    memcpy(&header, &notes[at], sizeof header);
    const uint64_t owner = at + sizeof header;
    const uint64_t body = owner + shm::round_up(header.owner_size, 4);
    if (body + header.size > notes.size()) break;
    at = body + shm::round_up(header.size, 4);
    if (header.type != kUsdtNoteType || notes.compare(owner, header.owner_size, kUsdtNoteOwner) != 0)
      continue;
    if (auto site = usdt_site(std::string_view(notes).substr(body, header.size), base, variables))
      sites.push_back(std::move(*site));
  }
  return sites;
}

}  // namespace shmtrace::collector
