// Names a marker's fields after the text of its arguments.
#pragma once

#include "lib/core/site.h"
#include "shm/text.h"

namespace shmtrace::lib {

using FieldName = shm::FixedText<shm::kMaxFieldName + 3>;  // Room for "_56".

/// `p->len` gives p_len; an argument with no identifier in it gives arg1, arg2...; a repeat gets _2, _3...
void name_fields(const shmtrace_site& site, FieldName (&names)[shm::kMaxSiteFields]);

/// The same for one field, which comes after those that `names` has already.
void name_field(std::string_view expression, FieldName* names, size_t field);

}  // namespace shmtrace::lib
