// Lists sites in the catalogue, wherever their descriptions come from.
#pragma once

#include <span>

#include "lib/core/attach.h"
#include "lib/core/catalogue.h"
#include "lib/core/site.h"
#include "shm/rules.h"

namespace shmtrace::lib {

/// Readies a site whose kind, level and types are set. Returns its entry, whose text is `text`, or 0.
uint32_t add_site(shmtrace_site& site, std::string_view name, std::string_view text);

/// Points the site at a flag that is never set.
void leave_off(shmtrace_site& site);
/// Points the site at its flag. On entry its `record` holds what add_site() returned.
void point_at_entry(shmtrace_site& site);

/// Under the catalogue lock, calls `add(item)`, which is to use add_site(), for each new `site_of(item)`.
/// No site points at its flag before the rules have set it, or another thread could miss an event.
template <class Item, class SiteOf, class Add>
void register_sites(std::span<Item> items, SiteOf site_of, Add add) {
  if (!tracing()) {
    for (Item& item : items) leave_off(site_of(item));
    return;
  }
  const Locked locked(fork_local().catalogue_lock);
  const uint32_t first_new = catalogue_end();
  expect_markers(items.size());
  for (Item& item : items) {
    if (is_unregistered(site_of(item))) site_of(item).record = add(item);
  }
  if (catalogue_end() != first_new)
    shm::apply_rules(*process.control, process.segment, first_new, control_view());
  for (Item& item : items) {
    if (is_unregistered(site_of(item))) point_at_entry(site_of(item));
  }
}

}  // namespace shmtrace::lib
