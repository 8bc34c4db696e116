// Carries out the requests of shm/attach/request.h. All state here is guarded by the loader's lock.

#include <dlfcn.h>

#include <cerrno>
#include <cstring>
#include <string_view>
#include <utility>

#include "lib/attach/code_edits.h"
#include "lib/attach/fork_gate.h"
#include "lib/attach/loaded_modules.h"
#include "lib/attach/mapped_list.h"
#include "lib/attach/redirects.h"
#include "shm/attach/request.h"
#include "shm/directory.h"
#include "shm/patch_plan.h"
#include "shm/text.h"

#define SHMTRACE_ATTACH_API extern "C" [[gnu::visibility("default")]]

extern "C" {
[[gnu::visibility("default")]] constinit shmtrace::shm::AttachState shmtrace_attach_state{
    shmtrace::shm::kAttachVersion, 0, 0};
}

namespace shmtrace::lib {
namespace {

using shm::AttachReply;
using shm::AttachRequest;

// The functions of libc that the runtime stands in front of when a program links it, but for dlclose.
constexpr const char* kRuntimeStandIns[] = {"execl",  "execle",  "execlp",  "execv",    "execve", "execveat",
                                            "execvp", "execvpe", "fexecve", "mlockall", "vfork"};
// What -finstrument-functions calls. libc's do nothing.
constexpr const char* kCompilerHooks[] = {"__cyg_profile_func_enter", "__cyg_profile_func_exit"};

// What an interposer asked for as it was loaded: these are the functions that it forwards to.
struct Lookup {
  const char* name;
  void* definition;
};

constinit shm::Path directory;
constinit void* runtime = nullptr;
constinit void* patch_library = nullptr;
constinit bool is_attached = false;  // An attachment is complete, and has not begun to be undone.
constinit bool is_loading_interposer = false;
constinit MappedList<Lookup> lookups;
constinit uint64_t loads_when_attached = 0;
using CloseAndNote = int(void*, int (*)(void*));
constinit CloseAndNote* close_and_note = nullptr;

bool fail(AttachReply& reply, const char* why) {
  shm::set_text(reply.text, why != nullptr ? why : "the loader gave no reason");
  return false;
}

// Prefers a copy that the process has already, wherever that came from: two runtimes would make two segments.
void* load(const char* name, int scope) {
  if (void* loaded = dlopen(name, RTLD_NOW | RTLD_NOLOAD | scope)) return loaded;
  Dl_info self{};
  dladdr(&runtime, &self);
  const std::string_view own_path = self.dli_fname;
  shm::Path path;
  path.add(own_path.substr(0, own_path.rfind('/') + 1)).add(name);
  return dlopen(path.c_str(), RTLD_NOW | scope);
}

void on_module_loaded() {
  if (!is_attached) return;
  const int saved = errno;
  redirect_new_modules();
  if (dlerror() != nullptr) dlerror();
  errno = saved;
}

int noted_dlclose(void* handle) { return close_and_note(handle, dlclose); }

// The runtime forwards these to libc, so they are left alone if another library stands in front of that.
void offer_runtime_redirects() {
  void* libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  const auto offer = [&](const void* owner, const char* name, void* replacement) {
    void* definition = find_definition(name);
    if (libc != nullptr && definition == dlsym(libc, name))
      offer_redirect(owner, name, definition, replacement);
  };
  for (const char* name : kRuntimeStandIns) offer(runtime, name, dlsym(runtime, name));
  offer(runtime, "dlclose", reinterpret_cast<void*>(noted_dlclose));
  for (const char* name : kCompilerHooks) offer(kCompilerHooks, name, dlsym(runtime, name));
}

// The runtime is global, so that modules which are loaded later find its __gmon_start__.
bool load_runtime(const AttachRequest& request, AttachReply& reply) {
  if (runtime != nullptr) return true;
  directory.clear();
  directory.add(shm::text_of(request.directory));
  void* loaded = load("libshmtrace.so.1", RTLD_GLOBAL);
  if (loaded == nullptr) return fail(reply, dlerror());
  auto* hook = static_cast<void (**)()>(dlsym(loaded, "shmtrace_preload_on_load"));
  if (hook == nullptr) return fail(reply, "it has an older libshmtrace; restart it with today's");
  runtime = loaded;
  *hook = on_module_loaded;
  close_and_note = reinterpret_cast<CloseAndNote*>(dlsym(runtime, "shmtrace_preload_close"));
  offer_runtime_redirects();
  // A fork that waited at the gate after the runtime's own handler would hold up the runtime's scans.
  install_fork_gate();
  return true;
}

// An interposer stays local. Otherwise its operator new would be found by a C++ library that is loaded later.
bool load_interposer(const char* name, AttachReply& reply) {
  lookups.truncate(0);
  is_loading_interposer = true;
  void* library = load(name, RTLD_LOCAL);
  is_loading_interposer = false;
  if (library == nullptr) return fail(reply, dlerror());
  for (const Lookup& lookup : lookups.items())
    offer_redirect(library, lookup.name, lookup.definition, dlsym(library, lookup.name));
  choose_redirects(library);
  return true;
}

// Has the runtime look for new modules, as it does when one is loaded.
void announce_modules() { reinterpret_cast<void (*)()>(dlsym(runtime, "__gmon_start__"))(); }

// Patches that were made at launch cannot be taken back, and a live plan knows nothing of the code they
// moved.
bool load_patch_library(AttachReply& reply) {
  if (patch_library != nullptr) return true;
  if (dlsym(RTLD_DEFAULT, shm::kPatchAttachFunction) != nullptr) {
    return fail(
        reply,
        "it was patched at launch, and cannot be patched again; 'record --pid' alone records those patches");
  }
  patch_library = load(shm::kPatchLibrary, RTLD_GLOBAL);
  return patch_library != nullptr || fail(reply, dlerror());
}

bool tool_is_alive(const AttachRequest& request) {
  shm::Path path;
  path.add(shm::text_of(request.directory)).add('/').add(shm::text_of(request.journal));
  const shm::Fd journal = shm::open_at(AT_FDCWD, path.c_str(), O_RDWR);
  return journal && shm::byte_is_locked(journal.get(), shm::kAttacherLockByte);
}

bool detach(AttachReply& reply) {
  is_attached = false;
  reply.unwritable = restore_sites() + restore_redirects();
  shmtrace_attach_state.id = 0;
  return true;
}

bool attach(const AttachRequest& request, AttachReply& reply) {
  if (shmtrace_attach_state.id != 0) detach(reply);
  shmtrace_attach_state.seccomp_filters = request.seccomp_filters;
  __atomic_store_n(&shmtrace_attach_state.id, request.id, __ATOMIC_SEQ_CST);
  if (!tool_is_alive(request)) return fail(reply, "it cannot open files in the shared-memory directory");
  if (!load_runtime(request, reply)) return false;
  if (const char* hook = kCompilerHooks[0];
      request.forbids_hooks && find_definition(hook) == dlsym(runtime, hook) && is_imported(hook)) {
    return fail(
        reply,
        "its calls are traced by -finstrument-functions already; use --only for --patch, or add --functions");
  }
  for (const char* name : request.interposers) {
    if (*name != '\0' && !load_interposer(name, reply)) return false;
  }
  if (request.wants_patches && !load_patch_library(reply)) return false;
  // The runtime has not seen what was unloaded since the last attachment. In a child that was forked since,
  // this also makes the segment.
  announce_modules();
  loads_when_attached = list_modules().loads;
  choose_redirects(runtime);
  if (request.wants_hooks) choose_redirects(kCompilerHooks);
  reply.unwritable = redirect_new_modules();
  is_attached = true;
  return true;
}

bool apply_plans(const AttachRequest& request, AttachReply& reply) {
  if (!is_attached || shmtrace_attach_state.id != request.id || patch_library == nullptr)
    return fail(reply, "the attachment has ended");
  auto* apply = reinterpret_cast<int (*)(uint64_t)>(dlsym(patch_library, shm::kPatchAttachFunction));
  if (apply == nullptr) return fail(reply, dlerror());
  if (const int error = apply(request.session)) return fail(reply, strerrordesc_np(error));
  // A module may have been loaded since the tool wrote the plans.
  if (list_modules().loads != loads_when_attached) announce_modules();
  return true;
}

bool carry_out(const AttachRequest& request, AttachReply& reply) {
  switch (request.action) {
    case AttachRequest::kAttach:
      if (attach(request, reply)) return true;
      detach(reply);
      return false;
    case AttachRequest::kApplyPlans:
      return apply_plans(request, reply);
    case AttachRequest::kDetach:
      return shmtrace_attach_state.id != request.id || detach(reply);
  }
  return fail(reply, "the request is unknown");
}

}  // namespace

SHMTRACE_ATTACH_API void shmtrace_attach_run(const AttachRequest* request, AttachReply* reply) {
  if (request->version != shm::kAttachVersion) {
    fail(*reply, "another version of shmtrace has attached to it before; use that one, or restart it");
    return;
  }
  static constinit bool has_gate = false;
  if (!std::exchange(has_gate, true)) install_fork_gate();
  const ClosedForkGate gate;
  reply->outcome = !gate.is_quiet()              ? AttachReply::kBusy
                   : carry_out(*request, *reply) ? AttachReply::kDone
                                                 : AttachReply::kFailed;
}

/// For the runtime, as it starts.
SHMTRACE_ATTACH_API const char* shmtrace_attach_directory() { return directory.c_str(); }

/// For the runtime, in a fork.
SHMTRACE_ATTACH_API bool shmtrace_attach_has_ended() {
  return __atomic_load_n(&shmtrace_attach_state.id, __ATOMIC_SEQ_CST) == 0;
}

/// For an interposer, as it starts: the definition that it is to forward to.
SHMTRACE_ATTACH_API void* shmtrace_attach_find(const char* name) {
  void* definition = find_definition(name);
  if (is_loading_interposer) lookups.add({name, definition});
  return definition;
}

/// For libshmtrace-patch.so, once a live plan's pads and landings are ready.
SHMTRACE_ATTACH_API void shmtrace_attach_flip(shm::ModulePlan* plan) {
  if (is_attached) flip_sites(*plan);
}

}  // namespace shmtrace::lib
