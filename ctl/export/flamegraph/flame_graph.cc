// Writes a flame graph in SVG, alone or in an HTML page. The script only adds zooming and search.

#include <fmt/core.h>

#include <algorithm>

#include "base/printable.h"
#include "base/units.h"
#include "ctl/export/flamegraph/flame_page.h"
#include "ctl/export/profile.h"
#include "shm/text.h"

namespace shmtrace::ctl {
namespace {

constexpr size_t kMaxFrames = 50'000;   // More would make a browser slow.
constexpr double kLeastDrawn = 0.0002;  // Narrower frames appear on zooming in. The script has the same.
constexpr double kLeastLabelled = 0.02;
constexpr size_t kLongestName = 1024;
constexpr size_t kHeaderHeight = 64;
constexpr size_t kRowHeight = 20;
constexpr size_t kTooltipRoom = 110;

std::string xml_text(std::string_view text) {
  std::string shown = base::printable(text.substr(0, kLongestName));
  if (text.size() > kLongestName) shown += "...";
  std::string out;
  for (const char c : shown) {
    const size_t special = std::string_view("&<>\"").find(c);
    constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    special != std::string_view::npos ? out += kEntities[special] : out += c;
    // Valid UTF-8, but XML forbids them.
    if (out.ends_with("\xef\xbf\xbe")) out.replace(out.size() - 3, 3, "\\ufffe");
    if (out.ends_with("\xef\xbf\xbf")) out.replace(out.size() - 3, 3, "\\uffff");
  }
  return out;
}

std::string percent(double share) { return fmt::format("{:.4f}%", 100 * share); }

class FlameGraph final : public Profile {
 public:
  FlameGraph(OutputFile& file, Weight weight, bool is_html)
      : Profile(weight), file_(file), is_html_(is_html) {}

 private:
  void write(const std::vector<Path>& paths, const std::vector<uint32_t>& order) override {
    const uint64_t least = least_total(paths, order);
    size_t rows = 0;
    size_t left_out = 0;
    for (const uint32_t index : order) {
      if (paths[index].total >= least) rows = std::max<size_t>(rows, paths[index].depth + 1);
      left_out += paths[index].total < least && paths[index].total != 0 ? 1 : 0;
    }
    write_head(paths[0].total, rows, left_out);
    std::vector<uint64_t> next_start(trace::PathTree::kMaxDepth + 2);  // By depth.
    for (const uint32_t index : order) {
      const Path& path = paths[index];
      const uint64_t start = next_start[path.depth + 1] = next_start[path.depth];
      next_start[path.depth] += path.total;
      if (path.total >= least) write_frame(path, start, paths[0].total);
    }
    file_.text().append("</svg>\n").append(kFlameControls).append("<script>//<![CDATA[");
    file_.text().append(kFlameScript).append("//]]></script>\n</svg>\n");
    if (is_html_) file_.text() += "</body>\n</html>\n";
  }

  /// The least weight that is drawn. No path outweighs its parent, so the paths that are drawn make a tree.
  static uint64_t least_total(const std::vector<Path>& paths, const std::vector<uint32_t>& order) {
    if (order.size() <= kMaxFrames) return 1;
    std::vector<uint64_t> totals;
    totals.reserve(order.size());
    for (const uint32_t index : order) totals.push_back(paths[index].total);
    std::nth_element(totals.begin(), totals.begin() + kMaxFrames, totals.end(), std::greater<>());
    return totals[kMaxFrames] + 1;
  }

  std::string amount(uint64_t value) const {
    if (!is_in_bytes(weight())) return base::format_duration(value);
    return fmt::format("{}{}", is_estimate() ? "~" : "", base::format_size(value));
  }

  std::string colour(const Name& name) const {
    if (name.kind == FrameKind::kProcess) return "#dfe3e8";
    const bool is_warm = weight() == Weight::kTime || weight() == Weight::kOnCpu;
    const uint64_t function_hue = is_warm ? 8 : is_in_bytes(weight()) ? 85 : 255;
    const uint64_t hash = shm::hash_bytes(name.text);
    const uint64_t hue = (name.kind == FrameKind::kSpan ? 180 : function_hue) + hash % 40;
    return fmt::format("hsl({},{}%,{}%)", hue, is_warm ? 88 : 55, 66 + (hash >> 16) % 10);
  }

  void write_head(uint64_t total, size_t rows, size_t left_out) {
    constexpr const char* kTitles[] = {"Time",        "Allocated bytes", "Lock wait",         "Time on CPU",
                                       "Time asleep", "Live bytes",      "Bytes at the peak", "Leaked bytes"};
    const std::string title = fmt::format("{}: {}{}", kTitles[size_t(weight())], amount(total),
                                          is_estimate() ? " (estimated from samples)" : "");
    std::string& out = file_.text();
    if (is_html_) {
      out += fmt::format(
          "<!DOCTYPE html>\n<html lang=\"en\">\n<head><meta charset=\"utf-8\"><title>{}</title></head>\n"
          "<body style=\"margin:0\">\n",
          title);
    } else {
      out += "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
    }
    const std::string omitted =
        left_out != 0 ? fmt::format(" The {} narrowest frames are left out.", base::format_count(left_out))
                      : "";
    out += fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" id="graph" width="100%" height="{}">
<style>{}</style>
<rect width="100%" height="100%" fill="#fff"/>
<text id="title" x="1%" y="28">{}</text>
<text id="hint" x="1%" y="48">Callers are above. Click to zoom, / to search, Esc to reset.{}</text>
<svg id="frames" x="1%" width="98%" y="{}">
)",
                       kHeaderHeight + rows * kRowHeight + kTooltipRoom, kFlameStyle, title, omitted,
                       kHeaderHeight);
  }

  // Each frame is an inner <svg>, which clips its name at any width.
  void write_frame(const Path& path, uint64_t start, uint64_t whole) {
    const Name& name = name_of(path);
    const double share = double(path.total) / double(whole);
    const auto hidden_below = [&](double least) { return share < least ? R"( display="none")" : ""; };
    file_.text() += fmt::format(
        R"(<svg x="{}" y="{}" width="{}" height="{}"{} data-range="{} {}" data-total="{}" data-self="{}">)"
        R"(<rect width="100%" height="100%" rx="2" fill="{}"/><text x="4" y="14"{}>{}</text></svg>)"
        "\n",
        percent(double(start) / double(whole)), path.depth * kRowHeight, percent(share), kRowHeight - 1,
        hidden_below(kLeastDrawn), start, path.total, amount(path.total), amount(path.self), colour(name),
        hidden_below(kLeastLabelled), xml_text(name.text));
    file_.spill();
  }

  OutputFile& file_;
  bool is_html_;
};

}  // namespace

Format flamegraph_format() {
  const auto make = [](const ExportRequest& request) {
    const std::string& path = request.output.path();
    const bool is_html = path.ends_with(".html") || path.ends_with(".htm");
    return std::make_unique<FlameGraph>(request.output.as_file(), request.weight, is_html);
  };
  return {.name = "flamegraph",
          .purpose = "call paths drawn in SVG or HTML",
          .kind = Format::Kind::kProfile,
          .endings = {".svg", ".html"},
          .rare_endings = {".htm"},
          .advice = "open it in a browser",
          .make = make};
}

}  // namespace shmtrace::ctl
