// Sends the program's calls to an interposer that was loaded too late to be found by the loader's search.
//
// The caller holds the loader's lock.
#pragma once

#include <cstdint>

namespace shmtrace::lib {

/// The definition of `name` that the program's modules reach. Null if there is none.
void* find_definition(const char* name);

/// Whether any of the program's modules refers to `name`.
bool is_imported(const char* name);

/// Notes that `replacement` forwards to `original`. `owner` is any pointer that stands for its library.
/// `name` must last.
void offer_redirect(const void* owner, const char* name, void* original, void* replacement);
/// Makes what that library has offered part of this attachment.
void choose_redirects(const void* owner);

// These two return how many words could not be written.

/// Applies the chosen redirects to the modules that have been loaded since the last call.
uint32_t redirect_new_modules();
/// Undoes all redirects, and leaves none chosen.
uint32_t restore_redirects();

}  // namespace shmtrace::lib
