// Reads the names of functions, and other attributes of their declarations, from debug information.
#include "trace/symbols/dwarf_names.h"

#include <dwarf.h>

#include <optional>
#include <string_view>
#include <vector>

#include "trace/symbols/function_names.h"

namespace shmtrace::trace {
namespace {

// Bounds on chains of references, which damaged files could make endless.
constexpr int kMaxReferences = 16;
constexpr int kMaxEnclosingFunctions = 16;

// The entry that `die` is an instance or the definition of. libdw follows DWARF 5's references to a
// supplementary file into the wrong file, but gets GNU's equivalent right.
std::optional<Dwarf_Die> origin_of(Dwarf_Die die) {
  Dwarf_Attribute reference;
  if (dwarf_attr(&die, DW_AT_abstract_origin, &reference) == nullptr &&
      dwarf_attr(&die, DW_AT_specification, &reference) == nullptr)
    return std::nullopt;
  if (reference.form == DW_FORM_ref_sup4) reference.form = DW_FORM_GNU_ref_alt;
  if (dwarf_formref_die(&reference, &die) == nullptr) return std::nullopt;
  return die;
}

// The end of the chain of origins. Only that entry is sure to lie inside its class and namespace.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < kMaxReferences; ++step) {
    const std::optional<Dwarf_Die> origin = origin_of(die);
    if (!origin) break;
    die = *origin;
  }
  return die;
}

std::string inherited_text(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(inherited_attribute(die, name, attribute));
  return text != nullptr ? text : "";
}

std::string mangled_name_of(Dwarf_Die function) {
  std::string name = inherited_text(function, DW_AT_linkage_name);
  return name.empty() ? inherited_text(function, DW_AT_MIPS_linkage_name) : name;
}

// The entries around `die`, outermost first and without its unit. An entry has no link to its parent, but
// lies after it and before its next sibling. So this skips what dwarf_getscopes_die() would walk through.
std::vector<Dwarf_Die> scopes_around(Dwarf_Die die) {
  const Dwarf_Off target = dwarf_dieoffset(&die);
  std::vector<Dwarf_Die> scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr) return {};
  while (dwarf_child(&scope, &scope) == 0) {
    for (Dwarf_Die next; dwarf_siblingof(&scope, &next) == 0 && dwarf_dieoffset(&next) <= target;)
      scope = next;
    if (dwarf_dieoffset(&scope) == target) return scopes;
    scopes.push_back(scope);
  }
  return {};
}

// gcc gives a lambda's class no name, but names its constructors or its destructor after "<lambda>".
bool is_lambda_class(Dwarf_Die type) {
  for (int status = dwarf_child(&type, &type); status == 0; status = dwarf_siblingof(&type, &type)) {
    const char* name = dwarf_diename(&type);
    if (name != nullptr && std::string_view(name).ends_with("<lambda>")) return true;
  }
  return false;
}

// Empty for a scope that is no part of a name, such as a block.
std::string name_of_scope(Dwarf_Die scope) {
  const int tag = dwarf_tag(&scope);
  const bool is_class = tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
  if (tag != DW_TAG_namespace && !is_class) return {};
  if (std::string name = inherited_text(scope, DW_AT_name); !name.empty()) return name;
  if (!is_class) return "(anonymous namespace)";
  return is_lambda_class(scope) ? "{lambda}" : "{unnamed type}";
}

std::string qualified_name_of(Dwarf_Die declaration, int enclosing_functions = 0) {
  std::string name = inherited_text(declaration, DW_AT_name);
  if (name.empty()) return name;
  const std::vector<Dwarf_Die> scopes = scopes_around(declaration);
  bool is_member = false;
  for (size_t index = scopes.size(); index-- > 0;) {
    Dwarf_Die scope = scopes[index];
    if (const std::string part = name_of_scope(scope); !part.empty()) {
      name.insert(0, part + "::");
      is_member = true;
    } else if (dwarf_tag(&scope) == DW_TAG_subprogram) {
      // A function that is merely declared inside another is not named after it.
      if (!is_member || enclosing_functions == kMaxEnclosingFunctions) break;
      std::string outer = source_name(mangled_name_of(scope));
      if (outer.empty()) outer = qualified_name_of(declaration_of(scope), enclosing_functions + 1);
      return outer.empty() ? name : outer.append("::").append(name);
    }
  }
  return name;
}

}  // namespace

Dwarf_Attribute* inherited_attribute(Dwarf_Die die, unsigned name, Dwarf_Attribute& result) {
  for (int step = 0; step < kMaxReferences; ++step) {
    if (dwarf_attr(&die, name, &result) != nullptr) return &result;
    const std::optional<Dwarf_Die> origin = origin_of(die);
    if (!origin) break;
    die = *origin;
  }
  return nullptr;
}

std::string DwarfNames::of_function(Dwarf_Die function) {
  if (std::string name = mangled_name_of(function); !name.empty()) return name;
  const Dwarf_Die declaration = declaration_of(function);
  const auto [entry, is_new] = qualified_.try_emplace(declaration.addr);
  if (is_new) entry->second = qualified_name_of(declaration);
  return entry->second.empty() ? inherited_text(function, DW_AT_name) : entry->second;
}

}  // namespace shmtrace::trace
