// The functions or the variables of one module, by address.
#include "trace/symbols/symbol_table.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>
#include <tuple>

#include "shm/text.h"
#include "trace/symbols/function_names.h"

namespace shmtrace::trace {
namespace {

// A stub outranks all symbols: lld gives it one with no size.
constexpr uint8_t kStubRank = 4;
constexpr size_t kStubAlignment = 8;

// The GOT slot that the x86-64 stub at `address` jumps through. A stub is `jmp *slot(%rip)`, perhaps after
// `endbr64` and the prefix `bnd`.
std::optional<uint64_t> slot_of_stub(std::string_view code, uint64_t address) {
  const char* begin = code.data();
  shm::take_prefix(code, "\xf3\x0f\x1e\xfa");
  shm::take_prefix(code, "\xf2");
  int32_t distance = 0;
  if (!shm::take_prefix(code, "\xff\x25") || code.size() < sizeof distance) return std::nullopt;
  memcpy(&distance, code.data(), sizeof distance);
  return address + (code.data() + sizeof distance - begin) + distance;
}

}  // namespace

std::string Symbol::source_name() const {
  return trace::source_name(std::string_view(name).substr(0, is_version ? name.find('.') : name.size()));
}

void SymbolTable::add(const ElfSymbol& symbol) {
  if (symbol.address == 0) return;
  if (type_ == STT_FUNC) {
    // Where the compiler wrote the resolver, its name is the better one: gcc mangles a C++ ifunc's name
    // twice.
    if (symbol.name.ends_with(".resolver")) {
      const std::string name(symbol.name.substr(0, symbol.name.rfind('.')));
      ifuncs_.insert(ifuncs_.begin(), {name, symbol.address, symbol.address});
    } else if (symbol.type == STT_GNU_IFUNC) {
      ifuncs_.push_back({std::string(symbol.name), symbol.address, symbol.address});
    }
  }
  if (symbol.type != type_) return;
  const bool has_suffix = symbol.name.find('.') != std::string_view::npos;
  symbols_.push_back({.address = symbol.address,
                      .size = std::max<uint64_t>(symbol.size, 1),
                      .name = std::string(symbol.name),
                      .code_address = symbol.address,
                      .rank = static_cast<uint8_t>((has_suffix ? 0 : 2) + (symbol.is_local ? 0 : 1)),
                      .is_import = !symbol.is_defined});
}

// A version's suffix names any processor feature, so it is known by the ifunc that has the rest of its name.
void SymbolTable::mark_versions() {
  std::map<std::string_view, Ifunc*> by_name;
  for (Ifunc& ifunc : ifuncs_) by_name.emplace(ifunc.name, &ifunc);
  for (Symbol& symbol : symbols_) {
    const size_t dot = symbol.name.find('.');
    if (dot == std::string::npos) continue;
    const auto ifunc = by_name.find(std::string_view(symbol.name).substr(0, dot));
    symbol.is_version = ifunc != by_name.end();
    if (symbol.is_version && symbol.address != ifunc->second->resolver && symbol.size > 1)
      ifunc->second->code_address = symbol.address;
  }
}

// In an executable, the address of an ifunc is that of its stub in the PLT, which has no symbol. That address
// is what gcc passes to the hooks from each of the versions.
void SymbolTable::add_ifunc_stubs(const ElfFile& code) {
  if (code.machine() != EM_X86_64) return;
  std::map<uint64_t, const Ifunc*> by_slot;
  code.for_each_ifunc_slot([&](uint64_t slot, uint64_t resolver) {
    const auto ifunc = std::ranges::find(ifuncs_, resolver, &Ifunc::resolver);
    if (ifunc != ifuncs_.end()) by_slot[slot] = &*ifunc;
  });
  for (const char* name : {".plt", ".plt.sec", ".plt.got", ".iplt"}) {
    const std::string stubs = code.contents_of(name);
    const uint64_t start = stubs.empty() ? 0 : code.sections_named(name)[0].address;
    for (size_t at = 0; at < stubs.size(); at += kStubAlignment) {
      const auto ifunc =
          by_slot.find(slot_of_stub(std::string_view(stubs).substr(at), start + at).value_or(0));
      if (ifunc == by_slot.end()) continue;
      symbols_.push_back(
          {start + at, kStubAlignment, ifunc->second->name, ifunc->second->code_address, kStubRank});
    }
  }
}

void SymbolTable::finish(const ElfFile* code) {
  if (!ifuncs_.empty()) {
    mark_versions();
    if (code != nullptr) add_ifunc_stubs(*code);
  }
  ifuncs_ = {};
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return std::tie(a.address, b.rank, a.name) < std::tie(b.address, a.rank, b.name);
  });
  symbols_.erase(std::unique(symbols_.begin(), symbols_.end(),
                             [](const Symbol& a, const Symbol& b) { return a.address == b.address; }),
                 symbols_.end());
}

const Symbol* SymbolTable::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  return after != symbols_.begin() && address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace shmtrace::trace
