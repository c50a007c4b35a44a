#include "server/fleet/api/load.h"

#include <fmt/core.h>

#include "server/fleet/base/text.h"
#include "server/fleet/definitions/digest.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr Duration kDefaultAnswerTimeout = std::chrono::milliseconds(500);

std::string FingerprintOf(const PreparedLoad& load) {
  Digest digest;
  digest.Add(load.definition.source->digest);
  digest.Add(load.definition.tick_timeout.count());
  digest.Add(load.definition.answer_timeout.count());
  digest.Add(load.values);
  for (const std::string& label : load.labels) digest.Add(label);
  return digest.Finish();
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

// The request's values take the place of those that are kept, but never of what a sensor says.
absl::StatusOr<Writes> FirstValues(const State& state, const std::string& tree_id,
                                   const PortValues& given, const Mission* old,
                                   const Caller& caller) {
  const Time now = state.context.now;
  Writes values =
      old != nullptr ? old->blackboard().ClientValues(now) : state.early_readings.Find(tree_id);
  Writes newer;
  for (const Write& write : values) {
    const Provenance& from = write.provenance;
    if (from.has_ttl() || (from.writer != nullptr && from.writer->feeder)) newer.push_back(write);
  }
  const std::shared_ptr<const Writer> writer = ControllerOf(caller);
  for (const auto& [key, value] : given) {
    newer.push_back({key, value, {.written = now, .writer = writer}});
  }
  GROVE_RETURN_IF_ERROR(MergeWrites(values, newer, *writer, state.context.limits));
  return values;
}

absl::Status CheckRoomForTree(const State& state, const Station* station) {
  const size_t limit = state.context.limits.trees;
  if (state.commons.loaded_trees >= limit) {
    return absl::ResourceExhaustedError(
        fmt::format("{} trees are loaded, which is --max-trees", limit));
  }
  if (station == nullptr && state.stations.unloaded_count() >= 2 * limit) {
    return absl::ResourceExhaustedError(
        "twice --max-trees unloaded trees still owe a stop, or are kept by a Pause");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources) {
  if (!request.tree_id().empty() || request.replace()) {
    GROVE_RETURN_IF_ERROR(CheckName("tree_id", request.tree_id()));
  }
  PreparedLoad load{.tree_id = request.tree_id(), .definition = {.replaced = request.replace()}};
  Definition& definition = load.definition;
  GROVE_ASSIGN_OR_RETURN(load.values, ParseValues("values", request.values(), limits, nullptr));
  GROVE_ASSIGN_OR_RETURN(load.labels, ParseLabels(request.labels()));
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

absl::Status LoadTree(State& state, const PreparedLoad& load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply) {
  v1::LoadTreeResponse response;
  response.set_tree_id(load.tree_id.empty() ? "tree-" + state.context.NewId() : load.tree_id);
  const std::string& tree_id = response.tree_id();
  for (const engine::Diagnostic& warning : load.definition.source->warnings) {
    *response.add_warnings() = ToProto(warning);
  }

  Station* station = state.stations.Find(tree_id);
  const Mission* old = station != nullptr ? station->mission() : nullptr;
  const bool repeated = old != nullptr &&
                        old->definition().fingerprint == load.definition.fingerprint &&
                        old->definition().source->flaw.empty() &&
                        (old->definition().replaced || !load.definition.replaced);
  if (!repeated) {
    if (old != nullptr && !load.definition.replaced) {
      return absl::AlreadyExistsError(fmt::format(
          "tree {} was loaded by a different request; set replace to halt and replace it",
          Quote(tree_id)));
    }
    if (old == nullptr) GROVE_RETURN_IF_ERROR(CheckRoomForTree(state, station));
    GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
    GROVE_ASSIGN_OR_RETURN(const Writes values,
                           FirstValues(state, tree_id, load.values, old, caller));
    state.early_readings.Erase(tree_id);
    station = &state.stations.FindOrAdd(tree_id);
    Station::Edit(*station).Load(load.definition, load.labels, values);
  }
  ReplyWhenStored(state, station->ticket(), std::move(response), reply);
  return absl::OkStatus();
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

}  // namespace grove::fleet::api
