#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "grove/engine/compile.h"
#include "grove/engine/types.h"
#include "grove/engine/xml/dialect.h"
#include "grove/engine/xml/document.h"
#include "grove/engine/xml/templates.h"

namespace grove::engine::internal {

struct File {
  std::string_view name;
  std::unique_ptr<tinyxml2::XMLDocument> document;
  Dialect dialect;
};

struct TreeSource {
  std::string_view id;
  const File* file = nullptr;
  int line = 0;
  const Element* top = nullptr;  // Null if the tree does not have exactly one child.
};

// What a <TreeNodesModel> says of a node or a SubTree.
struct Model {
  struct Port {
    bool output_only = false;
    std::string_view fallback;  // Empty if it has no default.
    bool input_only = false;
  };
  std::string_view tag;
  std::map<std::string_view, Port> ports;
};

// The trees and models of all the files of a Source, which must outlive it.
class Library {
 public:
  Library(const Source& source, Report& report);

  // False if a file is missing or unreadable, so that more errors would only be its echoes.
  bool complete() const { return complete_; }
  // Null, with an error, if none can be picked.
  const TreeSource* PickMainTree() const;

  const std::deque<TreeSource>& trees() const { return trees_; }
  const Registrations& registrations() const { return registrations_; }
  const TreeSource* FindTree(std::string_view id) const;
  std::string SuggestTree(std::string_view id) const;
  const Model* FindNodeModel(std::string_view id) const;
  const Model* FindSubTreeModel(std::string_view id) const;

 private:
  bool WithinLimits();
  const TreeSource* MainTreeOfProject() const;
  void Load(std::string_view name, std::string_view text);
  void ReadRoot(File& file, const Element& root);
  Dialect ReadDialect(const File& file, const Element& root) const;
  void Include(const File& file, const Element& include);
  void AddTree(const File& file, const Element& tree);
  void AddModels(const File& file, const Element& models);

  const Source& source_;
  Report& report_;
  bool complete_ = true;
  Allowance allowance_;
  Registrations registrations_;
  std::map<std::string, std::string_view> given_names_;  // By their normal form.
  std::deque<File> files_;                               // The main file is first.
  std::vector<std::string_view> including_;
  std::deque<TreeSource> trees_;
  std::map<std::string_view, const TreeSource*> trees_by_id_;
  std::map<std::string_view, Model> node_models_;
  std::map<std::string_view, Model> subtree_models_;
};

}  // namespace grove::engine::internal
