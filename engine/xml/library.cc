#include "grove/engine/xml/library.h"

#include <algorithm>

#include "grove/engine/bounds.h"
#include "grove/engine/internal/text.h"
#include "grove/engine/nodes/kind.h"
#include "grove/engine/xml/includes.h"

namespace grove::engine::internal {
namespace {

constexpr size_t kMostTreesListed = 8;
constexpr size_t kMostTreesCompared = 1000;
constexpr size_t kLongestPath = 4096;

bool Is(const Element& element, std::string_view tag) { return element.Name() == tag; }

template <typename Map>
const typename Map::mapped_type* Find(const Map& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

std::string CheckTreeId(std::string_view id, Dialect dialect) {
  if (id.size() > kMaxNameBytes) return Cat("a tree's ID has at most ", kMaxNameBytes, " bytes");
  if (!dialect.surely_v4()) return "";
  if (const NodeKind* kind = FindKind(id); kind != nullptr && kind->reserved()) {
    return Cat("a tree cannot be called ", id, ", which is a built-in node");
  }
  const size_t bad = id.find_first_of("<>&\"'/\\:*?|.");
  if (bad == std::string_view::npos) return "";
  return Cat("the tree ID ", Quote(id), " may not hold the character ", id.substr(bad, 1));
}

}  // namespace

Library::Library(const Source& source, Report& report) : source_(source), report_(report) {
  complete_ = WithinLimits();
  if (!complete_) return;
  for (const auto& [name, text] : source.files) given_names_.emplace(IncludedName("", name), name);
  given_names_.emplace(IncludedName("", source.name), source.name);
  Load(source.name, source.xml);
  for (const auto& [name, text] : source.files) {
    const auto is_loaded = [&wanted = name](const File& file) { return file.name == wanted; };
    if (name == source.name && text != source.xml) {
      report.Error({name}, "another file has the name of the main one; rename it");
    } else if (std::none_of(files_.begin(), files_.end(), is_loaded)) {
      Load(name, text);
    }
  }
}

bool Library::WithinLimits() {
  size_t bytes = source_.xml.size();
  size_t longest_name = source_.name.size();
  for (const auto& [name, text] : source_.files) {
    bytes += text.size();
    longest_name = std::max(longest_name, name.size());
  }
  if (bytes > kMaxSourceBytes) {
    report_.Error({source_.name},
                  Cat("the XML has ", bytes, " bytes, and the limit is ", kMaxSourceBytes));
  } else if (source_.files.size() >= kMaxFiles) {
    report_.Error({source_.name}, Cat("a tree may come from at most ", kMaxFiles, " files"));
  } else if (longest_name > kLongestPath) {
    report_.Error({source_.name}, Cat("a file's name has at most ", kLongestPath, " bytes"));
  }
  return !report_.failed();
}

void Library::Load(std::string_view name, std::string_view text) {
  File& file = files_.emplace_back(File{name, ParseDocument(name, text, allowance_, report_)});
  if (file.document == nullptr) {
    complete_ = false;
    return;
  }
  const Element& top = *file.document->RootElement();
  file.dialect = ReadDialect(file, top);
  if (Is(top, "root")) {
    ReadRoot(file, top);
  } else if (Is(top, "BehaviorTree")) {
    AddTree(file, top);
  } else if (Is(top, "TreeNodesModel")) {
    AddModels(file, top);
  } else if (Is(top, "NodeTemplate") && &file != &files_.front()) {
    registrations_.AddTemplate(name, top, report_);
  } else if (&file != &files_.front() || top.FirstChildElement("BehaviorTree") != nullptr) {
    report_.Error({name, top.GetLineNum()},
                  Cat("the top-level element must be <root>, not <", Excerpt(top.Name()), ">"));
    complete_ = false;
  } else {
    trees_.push_back({"", &file, top.GetLineNum(), &top});
  }
}

Dialect Library::ReadDialect(const File& file, const Element& root) const {
  if (const std::optional<std::string_view> format = FindAttribute(root, "BTCPP_format")) {
    const std::string_view major = Trim(format->substr(0, format->find('.')));
    if (major != "3" && major != "4") {
      report_.Error({file.name, root.GetLineNum()},
                    Cat("BTCPP_format must be 3 or 4, not ", Quote(*format)));
    }
    return {.v3 = major == "3", .stated = true};
  }
  const bool has_root = Is(root, "root");
  std::vector<const Element*> trees = has_root ? Children(root) : std::vector{&root};
  std::erase_if(trees, [](const Element* child) {
    return Is(*child, "TreeNodesModel") || Is(*child, "NodeTemplate");
  });
  // Version 4 asks for the attribute, and version 3 had none.
  const bool likely_v3 = &file == &files_.front() ? has_root : files_.front().dialect.v3;
  return {.v3 = LooksLikeVersion3(trees).value_or(likely_v3)};
}

// A file's own trees and models come before those that it includes, and so win over them.
void Library::ReadRoot(File& file, const Element& root) {
  const std::vector<const Element*> children = Children(root);
  for (const Element* child : children) {
    if (Is(*child, "BehaviorTree")) {
      AddTree(file, *child);
    } else if (Is(*child, "TreeNodesModel")) {
      AddModels(file, *child);
    } else if (Is(*child, "NodeTemplate")) {
      registrations_.AddTemplate(file.name, *child, report_);
    } else if (Is(*child, "Enum")) {
      registrations_.AddEnum(file.name, *child, report_);
    } else if (!Is(*child, "include") && report_.WantsWarning()) {
      constexpr std::array<std::string_view, 5> kTags = {"NodeTemplate", "Enum", "BehaviorTree",
                                                         "TreeNodesModel", "include"};
      report_.Warn({file.name, child->GetLineNum()},
                   Cat("<", Excerpt(child->Name()), "> is ignored outside a <BehaviorTree>",
                       report_.Suggest(child->Name(), kTags)));
    }
  }
  including_.push_back(file.name);
  for (const Element* child : children) {
    if (Is(*child, "include") && !report_.full() && allowance_.include_bytes >= 0)
      Include(file, *child);
  }
  including_.pop_back();
}

void Library::Include(const File& file, const Element& include) {
  const Where where{file.name, include.GetLineNum()};
  const std::string_view path = FindAttribute(include, "path").value_or("");
  if (path.empty() || path.size() > kLongestPath) {
    report_.Error(where, Cat("<include> needs a path of at most ", kLongestPath, " bytes"));
    return;
  }
  const std::string_view package = FindAttribute(include, "ros_pkg").value_or("");
  allowance_.include_bytes -= static_cast<int64_t>(
      std::max(file.name.size() + package.size() + path.size(), kMaxNameBytes));
  if (allowance_.include_bytes < 0) {
    report_.Error(where, Cat("the files may have at most ", kMaxIncludeBytes / kMaxNameBytes,
                             " includes, with ", kMaxIncludeBytes, " bytes of paths in all"));
    complete_ = false;
    return;
  }
  auto found = given_names_.end();
  if (!package.empty()) found = given_names_.find(IncludedName("", Cat(package, "/", path)));
  if (found == given_names_.end()) found = given_names_.find(IncludedName(file.name, path));
  if (found == given_names_.end()) found = given_names_.find(IncludedName("", path));
  // A package's folder is not known here, so any file that ends in the path will do.
  for (const std::string& folder : {Cat(package, "/"), std::string()}) {
    if (found != given_names_.end() || package.empty()) break;
    const std::string ending = "/" + IncludedName("", Cat(folder, path));
    found = std::find_if(given_names_.begin(), given_names_.end(),
                         [&](const auto& given) { return given.first.ends_with(ending); });
  }
  if (found == given_names_.end()) {
    report_.Error(where, Cat("the included file ", Quote(path), " was not found; give it as ",
                             Quote(IncludedName(file.name, path)), " among the tree's files"));
    complete_ = false;
    return;
  }

  const std::string_view name = found->second;
  const auto is_loaded = [&](const File& loaded) { return loaded.name == name; };
  if (auto open = std::find(including_.begin(), including_.end(), name); open != including_.end()) {
    std::string cycle;
    for (; open != including_.end() && cycle.size() < 400; ++open) cycle += Excerpt(*open) + " -> ";
    report_.Error(where, Cat("the files include each other: ", cycle, Excerpt(name)));
  } else if (std::none_of(files_.begin(), files_.end(), is_loaded)) {
    Load(name, source_.files.at(std::string(name)));
  }
}

void Library::AddTree(const File& file, const Element& tree) {
  const Where where{file.name, tree.GetLineNum()};
  const std::string_view id = FindAttribute(tree, "ID").value_or("");
  if (const std::string problem = CheckTreeId(id, file.dialect); !problem.empty()) {
    report_.Error(where, problem);
  }
  const std::vector<const Element*> children = Children(tree);
  if (children.size() != 1) {
    report_.Error(where, Cat("the tree ", Quote(id), " must have exactly one child, but has ",
                             children.size(), children.empty() ? "" : "; put them in a Sequence"));
  }
  if (const TreeSource* first = id.empty() ? nullptr : FindTree(id)) {
    const std::string message = Cat("the tree ", Quote(id), " is already defined at ",
                                    Excerpt(first->file->name), ":", first->line);
    if (first->file == &file) {
      report_.Error(where, message);
    } else {
      report_.Warn(where, message + ", so this one is ignored");
    }
    return;
  }
  trees_.push_back({id, &file, where.line, children.size() == 1 ? children.front() : nullptr});
  if (!id.empty()) trees_by_id_.emplace(id, &trees_.back());
}

void Library::AddModels(const File& file, const Element& models) {
  for (const Element* node : Children(models)) {
    const std::optional<std::string_view> id = FindAttribute(*node, "ID");
    if (!id) continue;
    Model model{.tag = node->Name()};
    for (const Element* port : Children(*node)) {
      const std::optional<std::string_view> name = FindAttribute(*port, "name");
      if (!name || !IsPortName(*name) || !std::string_view(port->Name()).ends_with("_port"))
        continue;
      // A port that is listed in both directions is both.
      const auto [known, is_new] = model.ports.try_emplace(
          *name,
          Model::Port{Is(*port, "output_port"), FindAttribute(*port, "default").value_or("")});
      if (!is_new && !Is(*port, "output_port")) known->second.output_only = false;
      known->second.input_only = Is(*port, "input_port") && (is_new || known->second.input_only);
    }
    if (model.ports.size() > kMaxAttributes) {
      report_.Error({file.name, node->GetLineNum()},
                    Cat("a model may have at most ", kMaxAttributes, " ports"));
      continue;
    }
    (model.tag.starts_with("SubTree") ? subtree_models_ : node_models_).emplace(*id, model);
  }
}

// Of a file that only includes others: the one tree that none uses, or the one of those that its
// own file names as the main tree.
const TreeSource* Library::MainTreeOfProject() const {
  if (trees_.empty() || trees_.front().file == &files_.front()) return nullptr;
  std::set<std::string_view> used;
  for (const TreeSource& tree : trees_) {
    if (tree.top != nullptr) CollectNodeTypes(*tree.top, used, used);
  }
  std::vector<const TreeSource*> unused;
  for (const TreeSource& tree : trees_) {
    if (!used.contains(tree.id)) unused.push_back(&tree);
  }
  if (unused.size() > 1) {
    std::map<const File*, std::optional<std::string_view>> named;
    for (const File& file : files_)
      named[&file] = FindAttribute(*file.document->RootElement(), "main_tree_to_execute");
    std::erase_if(unused, [&](const TreeSource* tree) { return named[tree->file] != tree->id; });
  }
  return unused.size() == 1 ? unused.front() : nullptr;
}

const TreeSource* Library::PickMainTree() const {
  const File& main = files_.front();
  const Element& root = *main.document->RootElement();
  const Where where{main.name, root.GetLineNum()};
  const std::string_view wanted = source_.main_tree.empty()
                                      ? FindAttribute(root, "main_tree_to_execute").value_or("")
                                      : std::string_view(source_.main_tree);
  if (const TreeSource* named = FindTree(wanted)) return named;

  std::vector<const TreeSource*> candidates;
  for (const TreeSource& tree : trees_) {
    if (tree.file == &main || trees_.front().file != &main) candidates.push_back(&tree);
  }
  if (candidates.size() == 1 && (wanted.empty() || candidates.front()->id.empty())) {
    return candidates.front();
  }
  if (const TreeSource* top = wanted.empty() ? MainTreeOfProject() : nullptr) return top;
  std::string list;
  for (size_t i = 0; i < std::min(trees_.size(), kMostTreesListed); ++i) {
    list += Cat(i == 0 ? "" : ", ", Quote(trees_[i].id));
  }
  if (trees_.size() > kMostTreesListed) list += ", …";
  if (trees_.empty()) {
    report_.Error(where, "there is no <BehaviorTree> to run");
  } else if (wanted.empty()) {
    report_.Error(where, "there are several trees; name one in main_tree_to_execute: " + list);
  } else {
    report_.Error(
        where, Cat("the main tree ", Quote(wanted), " is not one of ", list, SuggestTree(wanted)));
  }
  return nullptr;
}

const TreeSource* Library::FindTree(std::string_view id) const {
  const auto* found = Find(trees_by_id_, id);
  return found == nullptr ? nullptr : *found;
}

std::string Library::SuggestTree(std::string_view id) const {
  if (report_.full() || trees_.size() > kMostTreesCompared) return "";
  std::vector<std::string_view> ids;
  ids.reserve(trees_.size());
  for (const TreeSource& tree : trees_) ids.push_back(tree.id);
  return report_.Suggest(id, ids);
}

const Model* Library::FindNodeModel(std::string_view id) const { return Find(node_models_, id); }

const Model* Library::FindSubTreeModel(std::string_view id) const {
  return Find(subtree_models_, id);
}

}  // namespace grove::engine::internal
