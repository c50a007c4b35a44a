#pragma once

#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "grove/engine/internal/code.h"
#include "grove/engine/xml/library.h"

namespace grove::engine::internal {

// Tells of each place where a file with no BTCPP_format could be read in two ways, once for each
// file and topic.
class Ambiguities {
 public:
  explicit Ambiguities(Report& report) : report_(report) {}

  // `in_v3` and `in_v4` are the two readings, as phrases that follow the topic.
  void Note(const File& file, const Where& where, std::string_view topic, std::string_view in_v3,
            std::string_view in_v4);

 private:
  Report& report_;
  std::set<std::pair<const File*, std::string>> noted_;
};

// A literal for a subtree's key: a number if the whole text is one, unless it is an identifier that
// would lose digits.
Value SubTreeLiteral(std::string_view text);

// Compiles the attributes of one element into its Definition.
class AttributeReader {
 public:
  AttributeReader(const Element& element, const File& file, Definition& definition,
                  const Code& code, Report& report, Ambiguities& ambiguities);

  // Each of these takes the attributes that its name says, and leaves the others.
  void ReadHooks();
  void ReadBuiltInPorts(const Model* model);
  void ReadCustomPorts(const Model* model);
  // For the leaf by which a node of `kind` asks the robot: its inputs, and an output for each
  // answer.
  void ReadAskingPorts(const NodeKind& kind);
  void ReadRemaps(const Model* model);

 private:
  Where where() const;
  void Keep(Attribute attribute);
  KeyIndex IndexOfKey(std::string_view key, bool declares);
  std::optional<std::string_view> Binding(Attribute port);
  std::unique_ptr<const Script> ReadScript(Attribute attribute);
  void ReadBuiltInPort(const PortSpec& spec, std::optional<Attribute> given, Port& port);
  void AddCustomPort(Attribute attribute, const Model* model);
  bool ReadFlag(const char* name);
  bool ReadVersion3Flag(const char* name, bool of_plus);
  KeyIndex AddOwnKey(std::string_view name, Key::Owner owner);
  void AddRemap(Attribute attribute, Scope& scope);

  const Element& element_;
  const File& file_;
  Definition& definition_;
  const Code& code_;
  Report& report_;
  Ambiguities& ambiguities_;
  std::vector<Attribute> attributes_;
  std::unordered_map<std::string_view, KeyIndex> key_indexes_;
};

}  // namespace grove::engine::internal
