// Parses and checks the marker and module entries of a segment's catalogue.
#include "shm/view/catalogue.h"

#include <climits>

#include "shm/rules.h"

namespace shmtrace::shm {
namespace {

bool is_identifier(std::string_view name) {
  const auto fits = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !name.empty() && name.size() <= 2 * kMaxFieldName && std::all_of(name.begin(), name.end(), fits);
}

uint64_t take_number(std::string_view& text) { return leading_number(take_until(text, '\0')); }

// Parses the extra field list that follows in the text of an LTTng-UST tracepoint's entry.
bool parse_written(std::string_view text, std::vector<WrittenField>& fields) {
  const uint64_t count = take_number(text);
  if (count > kMaxFields) return false;
  while (fields.size() < count) {
    WrittenField field{std::string(take_until(text, '\0')), FieldType(take_number(text)),
                       static_cast<uint8_t>(take_number(text)), static_cast<uint32_t>(take_number(text))};
    for (uint64_t labels = take_number(text); labels != 0; --labels) {
      if (text.empty()) return false;
      field.labels.push_back({take_number(text), take_number(text), std::string(take_until(text, '\0'))});
    }
    const auto same = [&](const WrittenField& other) { return other.name == field.name; };
    if (!is_valid(field.type) || !is_identifier(field.name) ||
        std::any_of(fields.begin(), fields.end(), same))
      return false;
    fields.push_back(std::move(field));
  }
  return true;
}

}  // namespace

std::string Marker::joined_field_names() const {
  std::string joined;
  for (const std::string& field : field_names) joined += field + '\0';
  return joined;
}

void Catalogue::read_new_entries() {
  const uint32_t end = segment_.catalogue_end();
  if (end <= end_) return;
  end_ = segment_.for_each_entry(end_, end, [&](const EntryRef& entry, uint32_t offset) {
    if (entry.as<MarkerEntry>() != nullptr) marker_offsets_.push_back(offset);
    if (entry.as<ModuleLoadEntry>() != nullptr) load_offsets_.push_back(offset);
  });
  damaged_ |= end_ != end;
}

Marker Catalogue::parse_marker(uint32_t index) {
  const EntryRef found = segment_.entry(marker_offsets_[index], end_);
  const auto* entry = found.as<MarkerEntry>();
  const std::string text(found.text<MarkerEntry>().substr(0, kMaxMarkerText));
  MarkerText parts(text);
  Marker marker{std::string(parts.name),
                std::string(parts.format),
                {},
                entry != nullptr ? entry->shape : MarkerShape{},
                entry};
  // An entry that was damaged into another type would shift every later marker's index.
  bool sound = entry != nullptr && entry->index == index && !text.empty() &&
               marker.shape.kind <= MarkerKind::kEntry && marker.shape.field_count <= kMaxSiteFields;
  for (size_t field = 0; sound && field < marker.shape.field_count; ++field) {
    const std::string name(take_until(parts.field_names, '\0'));
    sound = is_valid(marker.shape.types[field]) && is_identifier(name) &&
            std::find(marker.field_names.begin(), marker.field_names.end(), name) == marker.field_names.end();
    marker.field_names.push_back(name);
    marker.written.push_back({name, marker.shape.types[field]});
  }
  if (sound && !parts.field_names.empty()) {
    marker.written.clear();
    sound = marker.shape.kind == MarkerKind::kEvent && parse_written(parts.field_names, marker.written);
  }
  damaged_ |= !sound;
  return sound ? marker : Marker{};
}

const Marker* Catalogue::marker(uint32_t index) {
  if (index >= marker_offsets_.size()) read_new_entries();
  if (index >= marker_offsets_.size()) return nullptr;
  last_asked_ = parse_marker(index);
  return last_asked_.entry != nullptr ? &last_asked_ : nullptr;
}

std::vector<Marker> Catalogue::markers() {
  read_new_entries();
  std::vector<Marker> markers;
  for (uint32_t index = 0; index < marker_offsets_.size(); ++index) {
    if (Marker marker = parse_marker(index); marker.entry != nullptr) markers.push_back(std::move(marker));
  }
  return markers;
}

std::vector<Module> Catalogue::modules() {
  read_new_entries();
  std::vector<Module> modules;
  for (size_t i = 0; i < std::min<size_t>(load_offsets_.size(), kMaxModuleLoads); ++i) {
    const auto* load = segment_.entry(load_offsets_[i], end_).as<ModuleLoadEntry>();
    if (load == nullptr) continue;
    Module module;
    module.loaded = load->loaded.load();
    module.loaded_ns = load->loaded_ns.load();
    module.unloaded = load->unloaded.load();
    module.unloaded_ns = load->unloaded_ns.load();
    module.base = load->base.load();
    module.file_offset = static_cast<uint32_t>(load->file.load());
    module.after_unseen = (load->file.load() & ModuleLoadEntry::kAfterUnseen) != 0;
    const EntryRef file = segment_.entry(module.file_offset, segment_.catalogue_end());
    const auto* described = file.as<ModuleFileEntry>();
    // The process may have reused the entry while it was being copied. `loaded` then differs.
    if (module.loaded == 0 || module.loaded != load->loaded.load() || described == nullptr) continue;
    module.path = file.text<ModuleFileEntry>().substr(0, PATH_MAX);
    module.file = described->file;
    module.file.build_id_size = std::min<uint8_t>(module.file.build_id_size, sizeof module.file.build_id);
    modules.push_back(std::move(module));
  }
  std::sort(modules.begin(), modules.end(),
            [](const Module& a, const Module& b) { return a.loaded < b.loaded; });
  return modules;
}

}  // namespace shmtrace::shm
