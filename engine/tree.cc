#include "grove/engine/tree.h"

#include "grove/engine/internal/expiry.h"
#include "grove/engine/internal/machine.h"
#include "grove/engine/internal/persistence.h"

namespace grove::engine {

Tree::Tree(std::shared_ptr<const Program> program)
    : program_(std::move(program)),
      machine_(std::make_unique<internal::Machine>(*program_->code_)) {}
Tree::Tree(Tree&& other) noexcept = default;
Tree& Tree::operator=(Tree&& other) noexcept = default;
Tree::~Tree() = default;

absl::StatusOr<Tree> Tree::Restore(std::shared_ptr<const Program> program,
                                   const Snapshot& snapshot) {
  Tree tree(std::move(program));
  if (absl::Status status = RestoreMachine(snapshot, *tree.machine_); !status.ok()) return status;
  return tree;
}

Snapshot Tree::Save() const { return SaveMachine(*machine_); }
const Program& Tree::program() const { return *program_; }

TickResult Tree::Tick(Time now, Host& host, bool exactly_once) {
  return machine_->Tick(now, host, exactly_once);
}

NodeId Tree::waiting_at() const {
  return machine_->waiting_at() == nullptr ? kNoNode : machine_->waiting_at()->id;
}

TickResult Tree::Continue(Time now, Host& host) { return machine_->Continue(now, host); }
void Tree::DropTick() { machine_->DropTick(); }

void Tree::Finish(NodeId node, Answer answer) {
  machine_->Finish(machine_->code().nodes[node], std::move(answer));
}

bool Tree::HasResult(NodeId node) const {
  return machine_->progress(machine_->code().nodes[node]).flag;
}

void Tree::KeepRunning(NodeId node) { machine_->KeepRunning(machine_->code().nodes[node]); }
void Tree::Halt(Time now, Host& host) { machine_->HaltTree(now, host); }
void Tree::Forget() { machine_->Forget(); }
Time Tree::next_deadline() const { return machine_->next_deadline(); }
void Tree::FireTimers(Time now, Host& host) { machine_->FireTimers(now, host); }

const Debugging* Tree::debugging() const { return machine_->debugging(); }
void Tree::Debug(Debugging debugging) { machine_->Debug(std::move(debugging)); }

const Unknown& Tree::unknown() const { return machine_->unknown(); }
const Fault& Tree::fault() const { return machine_->fault(); }
NodeId Tree::last_failure() const { return machine_->last_failure(); }
NodeStatus Tree::shown(NodeId node) const { return machine_->shown(node); }
LeafKind Tree::leaf_kind(LeafId leaf) const { return machine_->leaf_kind(leaf); }

PortValues Tree::Inputs(NodeId node) const {
  const internal::Node& leaf = machine_->code().nodes[node];
  PortValues inputs;
  for (const internal::Port& port : leaf.definition->ports) {
    if (port.type == internal::PortType::kOutput) continue;
    const Value* value = port.key == internal::kNoKey ? &port.literal : Get(leaf.slots[port.key]);
    if (value != nullptr) inputs.emplace_back(port.name, *value);
  }
  return inputs;
}

SlotId Tree::BoundSlot(NodeId node, std::string_view port) const {
  return machine_->code().nodes[node].BoundSlot(port);
}

SlotId Tree::slot_count() const { return machine_->board().size(); }

SlotId Tree::FindRootSlot(std::string_view key) const {
  return machine_->board().Find({kNoNode, key});
}

SlotId Tree::AddRootSlot(std::string_view key) {
  return machine_->board().FindOrAdd({kNoNode, key});
}

std::string_view Tree::slot_key(SlotId slot) const {
  return machine_->board().info(slot).address.key;
}

NodeId Tree::slot_scope(SlotId slot) const { return machine_->board().info(slot).address.scope; }

const Value* Tree::Get(SlotId slot) const {
  const internal::Slot& entry = machine_->board()[slot];
  return entry.has_value ? &entry.value : nullptr;
}

void Tree::Set(SlotId slot, Value value) { machine_->board().Set(slot, std::move(value)); }

void Tree::Reset(SlotId slot) {
  const Value* initial = machine_->board().info(slot).initial;
  if (initial != nullptr) return Set(slot, *initial);
  machine_->board().Unset(slot);
}

void Tree::Expire(SlotId slot) { machine_->board().Expire(slot); }
bool Tree::expired(SlotId slot) const { return machine_->board()[slot].expired; }
bool Tree::WasRead(SlotId slot) const { return machine_->board().WasRead(slot); }
bool Tree::MayRead(SlotId slot) const {
  return machine_->board().IsCompiled(slot) || WasRead(slot) || IsCondition(slot);
}

bool Tree::IsCondition(SlotId slot) const { return machine_->board()[slot].condition; }
std::vector<Unknown> Tree::ExpiredInputs() const {
  if (!machine_->board().any_expired()) return {};
  return FindExpiredInputs(*machine_);
}

}  // namespace grove::engine
