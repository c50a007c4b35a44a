#include "server/fleet/definitions/sources.h"

#include "absl/strings/escaping.h"
#include "server/fleet/base/text.h"
#include "server/fleet/definitions/digest.h"
#include "server/store/stored.pb.h"

namespace grove::fleet {
namespace {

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

}  // namespace

absl::StatusOr<std::shared_ptr<const Source>> SourceCache::Compile(const engine::Source& text) {
  return Compile(text, DigestOf(text));
}

absl::StatusOr<std::shared_ptr<const Source>> SourceCache::Compile(const engine::Source& text,
                                                                   const std::string& digest) {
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
                 std::move(compilation.diagnostics), Cut(text.name)},
      [environment = &environment_](const Source* unused) {
        environment->Dispose(std::shared_ptr<const Source>(unused));
      });
  cached = source;
  return source;
}

std::shared_ptr<const Source> SourceCache::Restore(const std::string& digest,
                                                   const stored::Source& row) {
  const engine::Source text{row.xml(),
                            row.name(),
                            row.main_tree(),
                            {row.files().begin(), row.files().end()},
                            row.strict()};
  absl::StatusOr<std::shared_ptr<const Source>> source = Compile(text, digest);
  if (source.ok()) return *std::move(source);
  return std::make_shared<const Source>(Source{
      .digest = digest,
      .row = RowOf(text),
      .program = engine::Compile({.xml = "<AlwaysFailure/>", .name = row.name()}).program,
      .flaw = Cut("its stored XML does not compile: " + std::string(source.status().message()))});
}

void SourceRows::Switch(const Sources& from, const Sources& to, store::Batch& batch) {
  for (const auto& source : to) {
    if (++users_[source->digest] > 1) continue;
    batch.push_back({store::Table::kSources, source->digest, source->row});
  }
  for (const auto& source : from) {
    if (--users_[source->digest] > 0) continue;
    users_.erase(source->digest);
    batch.push_back({store::Table::kSources, source->digest, std::nullopt});
  }
}

std::string NodeName(const engine::Program& program, NodeId node) {
  const engine::NodeInfo info = program.node(node);
  return Cut(info.name.empty() ? info.type : info.name, 256);
}

}  // namespace grove::fleet
