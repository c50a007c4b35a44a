#include "server/fleet/sources.h"

#include <fmt/core.h>

#include "absl/strings/escaping.h"
#include "server/fleet/convert.h"
#include "server/fleet/sha256.h"
#include "server/fleet/validate.h"
#include "server/status_macros.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

constexpr Duration kDefaultAnswerTimeout = std::chrono::milliseconds(500);

// Digests are stored, so they hash an encoding of our own: Protobuf's is not canonical.
class Digest {
 public:
  void Add(std::string_view part) { text_.append(fmt::format("{}:", part.size())).append(part); }
  void Add(int64_t number) { Add(std::to_string(number)); }

  void Add(const engine::PortValues& fields) {
    Add(std::ssize(fields));
    for (const auto& [name, value] : fields) {
      Add(name);
      Add(value);
    }
  }

  void Add(const Value& value) {
    switch (value.kind()) {
      case Value::Kind::kNull:
        return Add("null");
      case Value::Kind::kBool:
        return Add(value.boolean() ? "true" : "false");
      case Value::Kind::kNumber:
        return Add(fmt::format("{:.17g}", value.number()));
      case Value::Kind::kText:
        Add("text");
        return Add(value.text());
      case Value::Kind::kObject:
        Add("object");
        return Add(value.fields());
      case Value::Kind::kList:
        Add("list");
        Add(std::ssize(value.items()));
        for (const Value& item : value.items()) Add(item);
    }
  }

  std::string Finish() const { return Sha256(text_); }

 private:
  std::string text_;
};

std::string DigestOf(const engine::Source& text) {
  Digest digest;
  digest.Add(text.xml);
  digest.Add(text.name);
  digest.Add(text.main_tree);
  digest.Add(text.strict ? "strict" : "");
  for (const auto& [name, content] : text.files) {
    digest.Add(name);
    digest.Add(content);
  }
  return absl::BytesToHexString(digest.Finish());
}

std::string FingerprintOf(const PreparedLoad& load) {
  Digest digest;
  digest.Add(load.definition.source->digest);
  digest.Add(load.definition.tick_timeout.count());
  digest.Add(load.definition.answer_timeout.count());
  digest.Add(load.values);
  for (const std::string& label : load.definition.labels) digest.Add(label);
  return digest.Finish();
}

std::string RowOf(const engine::Source& text) {
  stored::Source row;
  row.set_xml(text.xml);
  row.set_name(text.name);
  row.set_main_tree(text.main_tree);
  row.mutable_files()->insert(text.files.begin(), text.files.end());
  row.set_strict(text.strict);
  return row.SerializeAsString();
}

// gRPC drops a status whose message, once percent-encoded, passes 8 KB.
absl::Status CompileError(const std::vector<engine::Diagnostic>& diagnostics) {
  constexpr size_t kMaxBytes = 2000;
  std::string message;
  for (const engine::Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity != engine::Diagnostic::Severity::kError) continue;
    message += (message.empty() ? "" : "\n") + diagnostic.ToString();
  }
  if (message.size() > kMaxBytes) {
    message = Cut(message, kMaxBytes) + "...\nValidateTree or `grove check` lists every problem";
  }
  return absl::InvalidArgumentError(message);
}

template <typename Request>
absl::StatusOr<engine::Source> TextOf(const Request& request) {
  if (request.xml().empty()) return absl::InvalidArgumentError("xml is required");
  engine::Source text{.xml = request.xml(),
                      .main_tree = request.main_tree(),
                      .files = {request.files().begin(), request.files().end()},
                      .strict = request.strict()};
  if (!request.file_name().empty()) text.name = request.file_name();
  return text;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> SourceCache::Compile(const engine::Source& text) {
  const std::string digest = DigestOf(text);
  const std::lock_guard lock(mutex_);
  if (by_digest_.size() > sweep_at_) {
    absl::erase_if(by_digest_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * by_digest_.size() + 16;
  }
  std::weak_ptr<const Source>& cached = by_digest_[digest];
  if (std::shared_ptr<const Source> source = cached.lock()) return source;

  engine::Compilation compilation = engine::Compile(text);
  if (compilation.program == nullptr) return CompileError(compilation.diagnostics);
  std::shared_ptr<const Source> source(
      new Source{digest, RowOf(text), std::move(compilation.program),
                 std::move(compilation.diagnostics)},
      [dispose = dispose_](const Source* unused) {
        dispose(std::shared_ptr<const Source>(unused));
      });
  cached = source;
  return source;
}

absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources) {
  if (!request.tree_id().empty() || request.replace()) {
    GROVE_RETURN_IF_ERROR(CheckName("tree_id", request.tree_id()));
  }
  GROVE_RETURN_IF_ERROR(CheckValues("values", request.values(), limits));
  PreparedLoad load{.tree_id = request.tree_id(),
                    .definition = {.replaced = request.replace()},
                    .values = FromProto(request.values())};
  Definition& definition = load.definition;
  GROVE_ASSIGN_OR_RETURN(definition.labels, ParseLabels(request.labels()));
  GROVE_ASSIGN_OR_RETURN(
      definition.tick_timeout,
      PositiveDuration("tick_timeout", request.has_tick_timeout(), request.tick_timeout(), {}));
  GROVE_ASSIGN_OR_RETURN(definition.answer_timeout,
                         PositiveDuration("answer_timeout", request.has_answer_timeout(),
                                          request.answer_timeout(), kDefaultAnswerTimeout));
  GROVE_ASSIGN_OR_RETURN(const engine::Source text, TextOf(request));
  GROVE_ASSIGN_OR_RETURN(definition.source, sources.Compile(text));
  definition.fingerprint = FingerprintOf(load);
  return load;
}

absl::StatusOr<v1::ValidateTreeResponse> ValidateTree(const v1::ValidateTreeRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const engine::Source text, TextOf(request));
  const engine::Compilation compilation = engine::Compile(text);
  v1::ValidateTreeResponse response;
  for (const engine::Diagnostic& diagnostic : compilation.diagnostics) {
    *response.add_diagnostics() = ToProto(diagnostic);
  }
  if (compilation.program == nullptr) return response;
  response.set_valid(true);
  response.set_node_count(compilation.program->node_count());
  for (const engine::LeafInfo& info : compilation.program->leaves()) {
    v1::ValidateTreeResponse::Leaf& leaf = *response.add_leaves();
    leaf.set_name(info.name);
    leaf.set_declared(ToProto(info.declared));
  }
  return response;
}

}  // namespace grove::fleet
