// "Did you mean" for a name or a glob that matched nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmtrace::base {

/// Up to three distinct candidates that are equally the nearest to `pattern`, sorted; none if all are far.
/// Near is a few slips of typing away or, failing that, containing it. Case is ignored; `*` and `?` are wild.
std::vector<std::string> nearest_names(std::string_view pattern, const std::vector<std::string>& candidates);

/// The end of a message, like "; did you mean 'a' or 'b'?". Empty if `names` is.
std::string did_you_mean(const std::vector<std::string>& names);

}  // namespace shmtrace::base
