#include "server/fleet/api/load.h"

#include <fmt/format.h>

#include "server/fleet/api/describe.h"
#include "server/fleet/api/sweep.h"
#include "server/fleet/base/text.h"
#include "server/fleet/definitions/digest.h"
#include "server/fleet/values/convert.h"

namespace grove::fleet::api {
namespace {

constexpr Duration kDefaultAnswerTimeout = std::chrono::milliseconds(500);

std::string FingerprintOf(const Definition& definition, const PortValues& values,
                          const Labels& labels) {
  Digest digest;
  digest.Add(definition.source->digest);
  digest.Add(definition.tick_timeout.count());
  digest.Add(definition.answer_timeout.count());
  digest.Add(values);
  for (const std::string& label : labels) digest.Add(label);
  if (definition.freeze_timers_when_held) digest.Add("freeze_timers_when_held");
  return digest.Finish();
}

// What the request leaves out is taken from `base`. It has no fingerprint yet.
Definition DefinitionOf(const PreparedLoad& load, std::shared_ptr<const Source> source,
                        const Definition& base = {.answer_timeout = kDefaultAnswerTimeout}) {
  return {.source = std::move(source),
          .replaced = load.replace,
          .tick_timeout = load.tick_timeout.value_or(base.tick_timeout),
          .answer_timeout = load.answer_timeout.value_or(base.answer_timeout),
          .freeze_timers_when_held =
              load.freeze_timers_when_held.value_or(base.freeze_timers_when_held)};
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

absl::Status CheckCombination(const v1::LoadTreeRequest& request) {
  if ((request.when_idle() || !request.selector().empty()) && !request.replace()) {
    return absl::InvalidArgumentError("when_idle and selector require replace");
  }
  if (!request.selector().empty() && (!request.tree_id().empty() || !request.labels().empty())) {
    return absl::InvalidArgumentError("with a selector, give no tree_id or labels; see SetLabels");
  }
  if (!request.revision().empty() &&
      (!request.xml().empty() || !request.files().empty() || !request.main_tree().empty())) {
    return absl::InvalidArgumentError("with a revision, give no xml, files or main_tree");
  }
  if (!request.selector().empty() || (request.tree_id().empty() && !request.replace()))
    return absl::OkStatus();
  return CheckName("tree_id", request.tree_id());
}

// One request, as it applies to each of its trees.
struct Loader {
  // `station` may be null, or have no tree.
  Replacement ReplacementFor(const Station* station) const {
    const Mission* old = station != nullptr ? station->mission() : nullptr;
    const bool keeps = load.amends() && old != nullptr;
    Replacement replacement{
        keeps ? DefinitionOf(load, source, old->definition()) : DefinitionOf(load, source),
        load.labels, writer, load.values};
    if (keeps && load.labels.empty()) replacement.labels.reset();
    replacement.definition.fingerprint = load.fingerprint;
    if (!load.amends()) return replacement;
    PortValues stand_in;  // For values that would take long to hash again.
    if (!load.values.empty()) stand_in.emplace_back("", Value::Text(load.fingerprint));
    replacement.definition.fingerprint =
        FingerprintOf(replacement.definition, stand_in,
                      replacement.labels ? *replacement.labels : station->labels());
    return replacement;
  }

  // Whether the tree already is as the request asks.
  bool IsRepeat(const Station& station, const Replacement& replacement) const {
    const Definition& old = station.mission()->definition();
    const Definition& wanted = replacement.definition;
    if (!old.source->flaw.empty()) return false;
    if (!load.amends()) {
      return old.fingerprint == wanted.fingerprint &&
             (!load.replace || (old.replaced && load.labels == station.labels()));
    }
    if (!load.values.empty()) return old.fingerprint == wanted.fingerprint;
    return old.source == wanted.source && old.tick_timeout == wanted.tick_timeout &&
           old.answer_timeout == wanted.answer_timeout &&
           old.freeze_timers_when_held == wanted.freeze_timers_when_held &&
           (!replacement.labels || replacement.labels == station.labels());
  }

  // Requires a loaded tree.
  void Replace(const Station& station, Station::Edit& edit) const {
    Replacement replacement = ReplacementFor(&station);
    if (IsRepeat(station, replacement)) {
      if (load.replace) edit.LoadWhenIdle(nullptr);
    } else if (load.when_idle) {
      edit.LoadWhenIdle(std::make_unique<Replacement>(std::move(replacement)));
    } else {
      edit.Load(std::move(replacement), {});
    }
  }

  PreparedLoad load;
  std::shared_ptr<const Source> source;
  std::shared_ptr<const Writer> writer;
};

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

// Returns the ticket that its reply must wait for.
absl::StatusOr<Ticket> LoadFirstTree(State& state, const Loader& loader,
                                     const std::string& tree_id) {
  GROVE_RETURN_IF_ERROR(CheckRoomForTree(state, state.stations.Find(tree_id)));
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  GROVE_RETURN_IF_ERROR(
      CheckAllowance(loader.load.values.size(), BytesOf(loader.load.values), state.context.limits));
  Station& station = state.stations.FindOrAdd(tree_id);
  Station::Edit(station).Load(loader.ReplacementFor(nullptr), state.early_readings.Find(tree_id));
  state.early_readings.Erase(tree_id);
  return station.ticket();
}

absl::Status CheckReplaceable(const State& state, const Loader& loader, const Station& station) {
  if (!loader.load.selector && loader.IsRepeat(station, loader.ReplacementFor(&station)))
    return absl::OkStatus();
  if (!loader.load.replace) {
    return absl::AlreadyExistsError(
        fmt::format("tree {} was loaded by a different request; set replace to halt and replace it",
                    Quote(station.id())));
  }
  GROVE_RETURN_IF_ERROR(state.commons.ledger.health());
  return station.mission()->blackboard().CheckRoom(
      WritesOf(loader.load.values, loader.writer, state.context.now), state.context.limits);
}

}  // namespace

absl::StatusOr<PreparedLoad> PrepareLoad(const v1::LoadTreeRequest& request, const Limits& limits,
                                         SourceCache& sources) {
  GROVE_RETURN_IF_ERROR(CheckCombination(request));
  PreparedLoad load{.tree_id = request.tree_id(),
                    .revision = request.revision(),
                    .replace = request.replace(),
                    .when_idle = request.when_idle()};
  if (!request.selector().empty()) {
    GROVE_ASSIGN_OR_RETURN(load.selector, Selector::Parse(request.selector()));
  }
  GROVE_ASSIGN_OR_RETURN(load.values, ParseValues("values", request.values(), limits, nullptr));
  GROVE_ASSIGN_OR_RETURN(load.labels, ParseLabels(request.labels()));
  if (request.has_tick_timeout()) {
    GROVE_ASSIGN_OR_RETURN(load.tick_timeout,
                           PositiveDuration("tick_timeout", true, request.tick_timeout(), {}));
  }
  if (request.has_answer_timeout()) {
    GROVE_ASSIGN_OR_RETURN(load.answer_timeout,
                           PositiveDuration("answer_timeout", true, request.answer_timeout(), {}));
  }
  if (request.has_freeze_timers_when_held())
    load.freeze_timers_when_held = request.freeze_timers_when_held();
  if (load.revision.empty()) {
    GROVE_ASSIGN_OR_RETURN(const engine::Source text, TextOf(request));
    GROVE_ASSIGN_OR_RETURN(load.source, sources.Compile(text));
  }
  if (load.amends()) {
    Digest digest;
    digest.Add(load.values);
    load.fingerprint = digest.Finish();
  } else {
    load.fingerprint = FingerprintOf(DefinitionOf(load, load.source), load.values, load.labels);
  }
  return load;
}

absl::Status LoadTree(State& state, const PreparedLoad& load, const Caller& caller,
                      const Reply<v1::LoadTreeResponse>& reply) {
  Loader loader{load, load.source, ControllerOf(caller)};
  if (load.source == nullptr) {
    GROVE_ASSIGN_OR_RETURN(loader.source, state.commons.revisions.Find(load.revision));
  }
  v1::LoadTreeResponse response;
  response.set_revision(loader.source->revision());
  for (const engine::Diagnostic& warning : loader.source->warnings) {
    *response.add_warnings() = ToProto(warning);
  }

  std::vector<Station*> stations;
  if (load.selector) {
    stations = state.stations.LoadedMatching(*load.selector);
  } else {
    response.set_tree_id(load.tree_id.empty() ? "tree-" + state.context.NewId() : load.tree_id);
    stations = {state.stations.Find(response.tree_id())};
    if (stations[0] == nullptr || stations[0]->mission() == nullptr) {
      GROVE_ASSIGN_OR_RETURN(const Ticket ticket, LoadFirstTree(state, loader, response.tree_id()));
      ReplyWhenStored(state, ticket, std::move(response), reply);
      return absl::OkStatus();
    }
  }
  for (const Station* station : stations)
    GROVE_RETURN_IF_ERROR(CheckReplaceable(state, loader, *station));

  const auto tree_ids = IdsOf(stations);
  EditInSlices(
      state, tree_ids,
      [loader = std::move(loader)](size_t, const Station& station, Station::Edit& edit) {
        if (station.mission() != nullptr) loader.Replace(station, edit);
      },
      [&state, tree_ids, response = std::move(response), reply](Ticket ticket) mutable {
        for (const std::string& id : *tree_ids) {
          if (response.tree_id().empty()) response.add_tree_ids(id);
          const Station* station = state.stations.Find(id);
          if (station != nullptr && station->replacement() != nullptr)
            response.add_pending_tree_ids(id);
        }
        ReplyWhenStored(state, ticket, std::move(response), reply);
      });
  return absl::OkStatus();
}

absl::StatusOr<v1::ListRevisionsResponse> ListRevisions(const State& state,
                                                        const v1::ListRevisionsRequest& request) {
  GROVE_ASSIGN_OR_RETURN(size_t room, PageSize(request.page_size()));
  GROVE_ASSIGN_OR_RETURN(std::string after, ParsePageToken(request.page_token()));
  v1::ListRevisionsResponse response;
  while (const std::shared_ptr<const Source> source = state.commons.revisions.After(after)) {
    if (room-- == 0) {
      response.set_next_page_token(PageToken(after));
      break;
    }
    *response.add_revisions() = state.commons.revisions.Describe(*source, false);
    after = source->revision();
  }
  return response;
}

absl::StatusOr<v1::Revision> GetRevision(const State& state,
                                         const v1::GetRevisionRequest& request) {
  GROVE_ASSIGN_OR_RETURN(const auto source, state.commons.revisions.Find(request.revision()));
  v1::Revision out = state.commons.revisions.Describe(*source, !request.has_first_node());
  if (!request.has_first_node()) return out;
  out.set_node_count(source->program->node_count());
  ListNodes(*source->program, nullptr, request.first_node(), *out.mutable_nodes());
  return out;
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
