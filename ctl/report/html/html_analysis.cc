// report --html: writes one page, with its data, styles and script inside it.
#include <fmt/core.h>
#include <sys/stat.h>

#include <stdexcept>

#include "base/words.h"
#include "ctl/output/destination.h"
#include "ctl/report/analysis.h"
#include "ctl/report/html/page_data.h"
#include "ctl/report/html/page_json.h"
#include "ctl/report/html/page_text.h"
#include "trace/ctf/file.h"

namespace shmtrace::ctl::html {
namespace {

// With the styles and the script, a page stays under 5 MB.
constexpr size_t kMostDataBytes = 4'700'000;
constexpr size_t kMostRows = 1000;

constexpr std::string_view kPageStart = "<!DOCTYPE html>\n<!-- shmtrace report -->\n";
// The policy lets the page load nothing, whatever a trace holds.
constexpr std::string_view kPageHead = R"(<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>shmtrace report</title>
)";

/// The options that chose a part of the traces, as they might have been typed.
std::string text_of_selection(const trace::Selection& selection) {
  std::vector<std::string> words;
  const auto add = [&](const char* option, const std::vector<std::string>& values) {
    for (const std::string& value : values) {
      if (!value.empty()) words.push_back(fmt::format("{} {}", option, base::shell_quoted(value)));
    }
  };
  add("-e", selection.patterns);
  add("--within", selection.within);
  add("--hide", selection.hidden);
  add("--filter", {selection.filter});
  add("--pid", selection.pids);
  add("--tid", selection.tids);
  add("--from", {selection.from});
  add("--to", {selection.to});
  if (selection.min_duration != 0) add("--min-duration", {base::format_duration(selection.min_duration)});
  if (selection.depth != 0) add("--depth", {std::to_string(selection.depth)});
  return base::join(words, " ");
}

class HtmlAnalysis final : public Analysis {
 public:
  Definition define(base::Command& command) override {
    command.example("shmtrace report --html report.html --by cmd trace");
    return {.title = "--html",
            .chooser = command.option(
                "--html", "PATH", path_,
                "Write all that the trace has as one web page. Takes --by, --percentiles and --diff."),
            .compares = true,
            .borrows = {"--by", "--percentiles"}};
  }

  void read(const ReportRequest& request) override {
    request_ = &request;
    if (request.json) throw std::invalid_argument("give only one of --html and --json");
    if (path_.empty()) throw std::invalid_argument("the name after --html is empty");
    if (request.diff && request.selection.directories.size() != 2)
      throw std::invalid_argument(
          "--diff compares two traces: shmtrace report --html PATH --diff BEFORE AFTER");
    (breakdown_ = request.breakdown).parse();
    trace::Selection selection = request.selection;
    for (size_t i = 0; i < (request.diff ? 2U : 1U); ++i) {
      if (request.diff) selection.directories = {request.selection.directories[i]};
      runs_.emplace_back(selection, breakdown_);
    }
    open_output();
    std::set<std::string> fields;
    for (PageRun& run : runs_) {
      run.read();
      fields.insert(run.groups.fields_seen().begin(), run.groups.fields_seen().end());
    }
    const std::vector<std::string> unknown = breakdown_.unknown_fields(fields);
    if (!unknown.empty()) throw std::runtime_error(unknown[0]);
  }

  void write(Rows& rows) override {
    // Two runs are joined by the script, which then cuts the table.
    const size_t top = rows.section({}).limit(kMostRows);
    std::vector<Row> runs;
    runs.reserve(runs_.size());
    for (PageRun& run : runs_)
      runs.push_back(
          data_of(run, breakdown_, request_->diff ? kMostRows : top, kMostDataBytes / runs_.size()));
    const std::string data = Row()
                                 .add("version", base::kVersion)
                                 .add("selection", shown(text_of_selection(request_->selection)))
                                 .add("top", top)
                                 .add("runs", runs)
                                 .json();
    std::string& out = file_->text();
    out.append(kPageStart)
        .append(kPageHead)
        .append("<style>\n")
        .append(kPageStyle)
        .append("</style>\n</head>\n<body>\n");
    out += "<noscript>This report needs JavaScript. It loads nothing else.</noscript>\n";
    out += R"(<script id="data" type="application/json">)";
    for (const char c : data) c == '<' ? out += "\\u003c" : out += c;
    out.append("</script>\n<script>\n").append(kPageScript).append("</script>\n</body>\n</html>\n");
    size_ = output_->commit();
  }

  int finish() override {
    int status = 0;
    for (PageRun& run : runs_) status |= run.warn();
    if (!output_->is_standard())
      log_info(fmt::format("wrote {}: {}; open it in a browser", path_, base::format_size(size_)));
    return status;
  }

 private:
  // Only an earlier report is replaced.
  void open_output() {
    struct stat status {};
    if (stat(path_.c_str(), &status) == 0 && S_ISDIR(status.st_mode))
      throw std::invalid_argument(
          fmt::format("'{}' is a directory; name the page first, as in --html report.html DIR", path_));
    if (without_compression(path_) != path_)
      throw std::invalid_argument(
          "a browser cannot open a compressed page; end the name after --html in .html");
    if (trace::regular_file_size(path_).value_or(0) != 0 && path_ != "-" && path_ != "/dev/stdout" &&
        trace::read_file_start(path_, kPageStart.size()) != kPageStart)
      throw std::runtime_error(
          fmt::format("'{}' exists and is not an earlier report; remove it, or choose another name", path_));
    file_ = &output_.emplace(path_, true).as_file();
  }

  std::string path_;
  Breakdown breakdown_;
  const ReportRequest* request_ = nullptr;
  std::deque<PageRun> runs_;
  std::optional<Destination> output_;
  OutputFile* file_ = nullptr;
  uint64_t size_ = 0;
};

}  // namespace
}  // namespace shmtrace::ctl::html

namespace shmtrace::ctl {

std::unique_ptr<Analysis> html_analysis() { return std::make_unique<html::HtmlAnalysis>(); }

}  // namespace shmtrace::ctl
