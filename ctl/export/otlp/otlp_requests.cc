// Writes ExportTraceServiceRequest messages. Resources have the attributes of the semantic conventions.
#include "ctl/export/otlp/otlp_requests.h"

#include <fmt/core.h>

#include <protozero/pbf_writer.hpp>

#include "base/command_line.h"
#include "base/log.h"
#include "base/units.h"
#include "ctl/export/otlp/otlp_messages.h"
#include "trace/model/fields.h"

namespace shmtrace::ctl::otlp {
namespace {

// A batch is three messages, each with a tag of one byte and a length of up to five.
constexpr uint64_t kBatchOverhead = 18;

size_t size_as_field(std::string_view message) {
  return 1 + size_t(protozero::length_of_varint(message.size())) + message.size();
}

std::string attributes_of(const trace::Process& process) {
  std::string encoded;
  Attributes(encoded, resource::kAttribute)
      .add_text("service.name", process.name.empty() ? "unknown_service" : process.name)
      .add_text("host.name", process.host)
      .add_integer("process.pid", process.pid);
  return encoded;
}

}  // namespace

Requests::Requests(Destination& output, uint64_t max_bytes)
    : output_(output), file_(&output.as_binary_file("OTLP")), max_bytes_(max_bytes) {
  protozero::pbf_writer spans(scope_);
  protozero::pbf_writer message(spans, scope_spans::kScope);
  message.add_string(scope::kName, "shmtrace");
  message.add_string(scope::kVersion, base::kVersion);
}

// The command line is left out, since it may hold secrets.
void Requests::describe(const trace::Process& process, const trace::Event& start) {
  Resource& described = resources_[process.shown_pid] = {attributes_of(process)};
  Attributes more(described.attributes, resource::kAttribute);
  if (const uint64_t parent = trace::number_of(start, "ppid"))
    more.add_integer("process.parent_pid", int64_t(parent));
  if (const std::string_view path = trace::text_of(start, "executable"); !path.empty())
    more.add_text("process.executable.path", path);
}

void Requests::add(const trace::Process& process, std::string_view span) {
  if (last_owner_.first != process.shown_pid)
    last_owner_ = {process.shown_pid, &resources_[process.shown_pid]};
  Resource& owner = *last_owner_.second;
  const uint64_t span_bytes = size_as_field(span);
  if (owner.attributes.empty()) owner.attributes = attributes_of(process);
  const uint64_t batch_bytes = kBatchOverhead + owner.attributes.size() + scope_.size();
  if (bytes_ + span_bytes + (owner.request == request_ ? 0 : batch_bytes) > max_bytes_) {
    too_large_ += span_bytes + batch_bytes > max_bytes_ ? 1 : 0;
    write_request();
  }
  if (owner.request != request_) {
    owner.request = request_;
    owner.batch = batches_.size();
    batches_.push_back({owner.attributes, std::move(spare_)});
    batches_.back().spans = scope_;
    bytes_ += batch_bytes;
  }
  protozero::pbf_writer(batches_[owner.batch].spans)
      .add_message(scope_spans::kSpan, span.data(), span.size());
  bytes_ += span_bytes;
}

void Requests::write_request() {
  if (batches_.empty()) return;
  if (request_ != 1) file_ = &output_.next_file();
  for (const Batch& batch : batches_) {
    protozero::pbf_writer body(file_->text());
    protozero::pbf_writer message(body, request::kResourceSpans,
                                  size_as_field(batch.resource) + size_as_field(batch.spans));
    message.add_message(resource_spans::kResource, batch.resource);
    message.add_message(resource_spans::kScopeSpans, batch.spans);
  }
  file_->flush();
  spare_ = std::move(batches_.front().spans);
  batches_.clear();
  bytes_ = 0;
  ++request_;
}

void Requests::finish() {
  write_request();
  if (request_ > 2 && output_.file_count() == 1)
    base::log_warning("the output is not a file, so it is one request that is larger than --max-size");
  if (too_large_ != 0)
    base::log_warning(fmt::format("{} larger than --max-size, so a back end may refuse the file of each",
                                  base::count_of(too_large_, "span is", "spans are")));
}

}  // namespace shmtrace::ctl::otlp
