// Tells such modules by their file's name, their sections and their symbols.
#include "collector/patch/module_rules.h"

#include <algorithm>

namespace shmtrace::collector {
namespace {

bool is_named_like(std::string_view path, std::initializer_list<std::string_view> prefixes) {
  path.remove_prefix(path.rfind('/') + 1);
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return path.starts_with(prefix); });
}

Refusal refusal_for_defining(std::string_view name) {
  // OCaml, Haskell, V8, Java, .NET, Mono, SBCL, and split stacks.
  for (const std::string_view sign :
       {"caml_call_gc", "caml_garbage_collection", "hs_init", "stg_returnToStackTop",
        "_ZN2v87Isolate10GetCurrentEv", "JNI_CreateJavaVM", "coreclr_initialize", "mono_jit_init",
        "call_into_lisp", "__morestack"}) {
    if (name == sign) return Refusal::kWalksStacks;
  }
  for (const std::string_view sign : {"__asan_init", "__tsan_init", "__msan_init", "__lsan_init"}) {
    if (name == sign) return Refusal::kSystem;
  }
  return Refusal::kNone;
}

}  // namespace

Refusal refusal_of_module(std::string_view path, const trace::ElfFile& file,
                          std::span<const trace::Symbol> symbols) {
  if (is_named_like(path, {"libc.so"})) return Refusal::kLibc;
  if (is_named_like(path, {"ld-linux", "ld.so", "libgcc_s.so", "libunwind", "libshmtrace", "vgpreload_"}))
    return Refusal::kSystem;
  if (is_named_like(path, {"libHS"}) || file.has_section(".go.buildinfo") || file.has_section(".gopclntab"))
    return Refusal::kWalksStacks;
  for (const trace::Symbol& symbol : symbols) {
    if (const Refusal refusal = refusal_for_defining(symbol.name);
        refusal != Refusal::kNone && !symbol.is_import)
      return refusal;
  }
  // The hooks would call that runtime, and so the very code that is patched.
  bool exports_runtime = false;
  file.for_each_dynamic_symbol([&](const trace::ElfSymbol& symbol) {
    exports_runtime |= symbol.is_defined && symbol.name == "shmtrace_register_module";
  });
  return exports_runtime ? Refusal::kHoldsRuntime : Refusal::kNone;
}

bool is_public_libc_name(std::string_view name) {
  return !name.starts_with('_') && !name.ends_with("context");
}

StackHazards hazards_of_module(std::string_view path, const trace::ElfFile* file) {
  StackHazards hazards{is_named_like(path, {"libunwind.so.8", "libunwind-x86_64"}), false};
  if (file == nullptr) return hazards;
  // That unwinder may also be renamed, or linked in. Once stripped, it differs from libgcc's and LLVM's only
  // in having no __deregister_frame.
  bool exports_unwinder = false;
  bool registers_frames = false;
  file->for_each_symbol([&](const trace::ElfSymbol& symbol) {
    if (!symbol.is_defined) return;
    hazards.has_bad_unwinder |= symbol.name == "_ULx86_64_step" || symbol.name == "_Ux86_64_step";
    hazards.walks_stacks |= refusal_for_defining(symbol.name) == Refusal::kWalksStacks;
    registers_frames |= symbol.name == "__deregister_frame";
  });
  file->for_each_dynamic_symbol([&](const trace::ElfSymbol& symbol) {
    exports_unwinder |= symbol.is_defined && symbol.name == "_Unwind_Resume";
  });
  hazards.has_bad_unwinder |= exports_unwinder && !registers_frames;
  return hazards;
}

}  // namespace shmtrace::collector
