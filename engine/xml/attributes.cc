#include "grove/engine/xml/attributes.h"

#include <algorithm>

#include "grove/engine/internal/text.h"

namespace grove::engine::internal {
namespace {

// Editors and loggers write these for their own use.
constexpr auto kEditorAttributes = std::to_array<std::string_view>(
    {"_collapsed", "_comment", "_description", "_favorite", "_fullPath", "_fullpath", "_hardcoded",
     "_note", "_subtreeOnly", "_uid"});
constexpr auto kSubTreeFlags =
    std::to_array<std::string_view>({"_autoremap", "__autoremap", "__shared_blackboard"});

bool IsOneOf(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool IsQueue(PortType type) { return type >= PortType::kIntegerQueue && type <= PortType::kList; }

bool HasTooManyItems(std::string_view queue) {
  return static_cast<size_t>(std::count(queue.begin(), queue.end(), ';')) >= kMaxLiteralItems;
}

std::string UnknownPort(const NodeKind& kind, std::string_view name) {
  std::vector<std::string_view> names;
  std::string list;
  for (const PortSpec& port : kind.ports) {
    if (IsOwnKey(port.type)) continue;
    list += Cat(names.empty() ? "" : ", ", port.name);
    names.push_back(port.name);
  }
  std::string advice = DidYouMean(name, names);
  if (advice.empty()) advice = DidYouMean(name, kHookNames);
  if (advice.empty()) advice = names.empty() ? "; it has none" : "; it has " + list;
  return Cat("there is no port ", Quote(name), advice);
}

}  // namespace

Value SubTreeLiteral(std::string_view text) {
  const std::optional<double> number = ParseNumber(text);
  if (!number) return Value::Text(text);
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const size_t whole = std::min(digits.find_first_not_of("0123456789"), digits.size());
  const bool padded = whole > 1 && digits.front() == '0';
  const bool too_long = whole == digits.size() && std::abs(*number) >= 0x1p53;
  return padded || too_long ? Value::Text(text) : Value::Number(*number);
}

void Ambiguities::Note(const File& file, const Where& where, std::string_view topic,
                       std::string_view in_v3, std::string_view in_v4) {
  if (file.dialect.stated || !noted_.emplace(&file, topic).second) return;
  const bool v3 = file.dialect.v3;
  report_.Warn(where, Cat("the file has no BTCPP_format and is read as version ", v3 ? 3 : 4,
                          ", where ", topic, " ", v3 ? in_v3 : in_v4, "; in version ", v3 ? 4 : 3,
                          " it ", v3 ? in_v4 : in_v3, ". Add BTCPP_format to <root> to choose"));
}

AttributeReader::AttributeReader(const Element& element, const File& file, Definition& definition,
                                 const Code& code, Report& report, Ambiguities& ambiguities)
    : element_(element),
      file_(file),
      definition_(definition),
      code_(code),
      report_(report),
      ambiguities_(ambiguities),
      attributes_(Attributes(element)) {}

Where AttributeReader::where() const {
  return {definition_.file, definition_.line, definition_.Label()};
}

void AttributeReader::Keep(Attribute attribute) {
  definition_.attributes.emplace_back(attribute.name, attribute.value);
}

KeyIndex AttributeReader::IndexOfKey(std::string_view key, bool declares) {
  const auto [found, is_new] = key_indexes_.try_emplace(key, definition_.keys.size());
  if (is_new) definition_.keys.push_back({std::string(key)});
  if (declares) definition_.keys[found->second].declared = true;
  return found->second;
}

KeyIndex AttributeReader::AddOwnKey(std::string_view name, Key::Owner owner) {
  definition_.keys.push_back({.name = std::string(name), .owner = owner});
  return definition_.keys.size() - 1;
}

std::optional<std::string_view> AttributeReader::Binding(Attribute port) {
  const std::optional<std::string_view> key = BoundKey(port, file_.dialect);
  if (port.name.size() > kMaxNameBytes || (key && !IsKeyName(*key))) {
    report_.Error(where(), Cat("the port ", Quote(port.name), " and its key must each have 1 to ",
                               kMaxNameBytes, " bytes"));
  } else if (port.value == "=") {
    ambiguities_.Note(file_, where(), "the value \"=\"", "binds the port's own name", "is text");
  } else if (port.value.starts_with("${") && port.value.ends_with('}')) {
    if (key && !file_.dialect.v3) {
      report_.Warn(where(), Cat(Quote(port.value), " is read as a key, as in version 3"));
    } else if (key) {
      ambiguities_.Note(file_, where(), "${key}", "binds a key", "is text");
    } else {
      report_.Warn(where(), Cat(Quote(port.value),
                                " is text in version 4; leave out the $ to bind the key"));
    }
  }
  return key;
}

std::unique_ptr<const Script> AttributeReader::ReadScript(Attribute attribute) {
  std::variant<Script, ScriptError> compiled = CompileScript(
      attribute.value, [this](std::string_view key) { return IndexOfKey(key, false); },
      [this](std::string_view name) { return code_.FindEnum(name); });
  if (const auto* error = std::get_if<ScriptError>(&compiled)) {
    report_.Error(where(), Cat(attribute.name, ", column ", error->column, ": ", error->message));
    return nullptr;
  }
  return std::make_unique<Script>(std::get<Script>(std::move(compiled)));
}

void AttributeReader::ReadHooks() {
  const bool subtree = definition_.type == "SubTree";
  for (const Attribute attribute : attributes_) {
    if (!attribute.name.starts_with('_')) continue;
    const auto* hook = std::find(kHookNames.begin(), kHookNames.end(), attribute.name);
    if (hook != kHookNames.end()) {
      Keep(attribute);
      definition_.hooks[hook - kHookNames.begin()] = ReadScript(attribute);
    } else if (report_.WantsWarning() && !IsOneOf(attribute.name, kEditorAttributes) &&
               !(subtree && IsOneOf(attribute.name, kSubTreeFlags))) {
      std::string advice = report_.Suggest(attribute.name, kHookNames);
      if (advice.empty() && subtree) advice = report_.Suggest(attribute.name, kSubTreeFlags);
      if (advice.empty())
        advice =
            ", so it guards nothing; the conditions are _skipIf, _successIf, _failureIf and _while";
      report_.Warn(where(), Cat(Excerpt(attribute.name), " is ignored", advice));
    }
  }
}

void AttributeReader::ReadBuiltInPorts(const Model* model) {
  const std::span<const PortSpec> specs = definition_.kind->ports;
  std::vector<std::optional<Attribute>> given(specs.size());
  for (const Attribute attribute : attributes_) {
    if (!IsPortName(attribute.name)) continue;
    Keep(attribute);
    const auto spec = std::find_if(specs.begin(), specs.end(), [&](const PortSpec& candidate) {
      return !IsOwnKey(candidate.type) &&
             (candidate.name == attribute.name || candidate.v3_name == attribute.name);
    });
    if (spec == specs.end()) {
      if (!report_.full()) report_.Error(where(), UnknownPort(*definition_.kind, attribute.name));
    } else if (std::exchange(given[spec - specs.begin()], attribute)) {
      report_.Error(where(), Cat(spec->name, " and ", spec->v3_name, " are one port; give one"));
    }
  }
  for (size_t i = 0; i < specs.size() && model != nullptr; ++i) {
    const auto modelled = model->ports.find(specs[i].name);
    if (!given[i] && modelled != model->ports.end() && !modelled->second.fallback.empty() &&
        (specs[i].fallback == PortSpec::kRequired || specs[i].type == PortType::kOutput)) {
      given[i] = {modelled->first, modelled->second.fallback};
    }
  }
  definition_.ports.resize(specs.size());
  for (size_t i = 0; i < specs.size(); ++i)
    ReadBuiltInPort(specs[i], given[i], definition_.ports[i]);
}

void AttributeReader::ReadBuiltInPort(const PortSpec& spec, std::optional<Attribute> given,
                                      Port& port) {
  port.name = given ? given->name : spec.name;
  port.type = spec.type;
  port.read_once = spec.read_once;
  if (IsOwnKey(spec.type)) {
    port.key = AddOwnKey(spec.name, Key::Owner::kNode);
    return;
  }
  // Version 3's editor writes every port, and leaves empty those that were not filled in.
  if (given && given->value.empty() && spec.fallback != PortSpec::kRequired &&
      spec.type != PortType::kAny && (file_.dialect.v3 || definition_.kind->v3_only)) {
    if (spec.type == PortType::kInteger) {
      report_.Warn(where(), Cat(port.name, " is empty, which version 3 throws on; it is taken as ",
                                spec.fallback));
    }
    given.reset();
  }
  if (!given && spec.fallback == PortSpec::kRequired) {
    report_.Error(where(),
                  Cat("the port ", spec.name, " is missing; it takes ", Describe(spec.type)));
    return;
  }
  if (!given && *spec.fallback == '\0') return;
  const Attribute attribute = given ? *given : Attribute{spec.name, spec.fallback};

  if (spec.type == PortType::kScript) {
    port.script = ReadScript(attribute);
  } else if (const std::optional<std::string_view> key = Binding(attribute)) {
    port.key = IndexOfKey(*key, true);
  } else if (spec.type == PortType::kKey && IsKeyName(attribute.value)) {
    port.key = IndexOfKey(attribute.value, false);
  } else if (spec.type == PortType::kKeyName && IsKeyName(attribute.value)) {
    port.named_key = IndexOfKey(attribute.value, false);
  } else if (IsQueue(spec.type) && HasTooManyItems(attribute.value)) {
    report_.Error(where(), Cat(port.name, " may list at most ", kMaxLiteralItems, " items"));
  } else if (std::optional<Value> literal = Convert(Value::Text(attribute.value), spec.type);
             literal && spec.type != PortType::kKey) {
    port.literal = *std::move(literal);
    if (spec.type == PortType::kKeyName || spec.type == PortType::kOutput) {
      report_.Warn(where(), Cat(port.name, " names no key, as it is ", Quote(attribute.value)));
    }
  } else {
    report_.Error(where(), Cat(port.name, " must be ", Describe(spec.type), ", not ",
                               Quote(attribute.value)));
  }
}

void AttributeReader::AddCustomPort(Attribute attribute, const Model* model) {
  Keep(attribute);
  Port port{.name = std::string(attribute.name)};
  if (const std::optional<std::string_view> key = Binding(attribute)) {
    port.key = IndexOfKey(*key, true);
  } else {
    port.literal = Value::Text(attribute.value);
  }
  if (model != nullptr) {
    const auto declared = model->ports.find(attribute.name);
    if (declared != model->ports.end() && declared->second.output_only) {
      port.type = PortType::kOutput;
    }
  }
  definition_.ports.push_back(std::move(port));
}

void AttributeReader::ReadCustomPorts(const Model* model) {
  std::set<std::string_view> given;
  definition_.ports.reserve(attributes_.size());
  for (const Attribute attribute : attributes_) {
    if (!IsPortName(attribute.name)) continue;
    if (model != nullptr) given.insert(attribute.name);
    AddCustomPort(attribute, model);
  }
  if (model == nullptr) return;
  for (const auto& [name, port] : model->ports) {
    if (!port.fallback.empty() && !given.contains(name))
      AddCustomPort({name, port.fallback}, model);
  }
}

void AttributeReader::ReadAskingPorts(const NodeKind& kind) {
  for (const PortSpec& spec : kind.ports) {
    const std::string name(spec.name);
    if (spec.type == PortType::kAnswer) {
      definition_.ports.push_back(
          {.name = name, .key = AddOwnKey(name, Key::Owner::kParent), .type = PortType::kOutput});
    } else if (const auto value = FindAttribute(element_, name.c_str());
               value && spec.type != PortType::kOutput) {
      AddCustomPort({spec.name, *value}, nullptr);
    }
  }
}

// Version 3 reads each of its two flags on one of its two tags only.
bool AttributeReader::ReadVersion3Flag(const char* name, bool of_plus) {
  if (!ReadFlag(name)) return false;
  const bool plus = std::string_view(element_.Name()) == "SubTreePlus";
  if (!file_.dialect.v3 || plus == of_plus) return true;
  report_.Warn(where(), Cat(name, " is ignored on this tag, as in version 3; write ",
                            plus ? "__autoremap" : "__shared_blackboard"));
  return false;
}

bool AttributeReader::ReadFlag(const char* name) {
  const std::optional<std::string_view> text = FindAttribute(element_, name);
  if (!text) return false;
  Keep({name, *text});
  const std::optional<bool> flag = ParseBool(*text);
  if (!flag) report_.Error(where(), Cat(name, " must be true or false, not ", Quote(*text)));
  return flag.value_or(false);
}

void AttributeReader::AddRemap(Attribute attribute, Scope& scope) {
  const bool plus = std::string_view(element_.Name()) == "SubTreePlus";
  std::optional<std::string_view> key = Binding(attribute);
  if (file_.dialect.v3 && !plus && attribute.value.empty()) return;  // The key has no value.
  if (file_.dialect.v3 && !plus && key && attribute.value != "=") {
    report_.Warn(where(), Cat(Quote(attribute.value), " is read as the key ", Quote(*key),
                              ", though version 3 takes the braces for part of its name"));
  }
  if (!key && !plus && !attribute.value.empty()) {
    ambiguities_.Note(file_, where(), "a SubTree's port without braces",
                      "names a key of the parent", "is a literal");
    if (file_.dialect.v3 && IsKeyName(attribute.value)) key = attribute.value;
  }
  Scope::Remap& remap = scope.remaps[std::string(attribute.name)];
  if (key) {
    remap.outer_key = *key;
  } else {
    remap.literal = plus ? Value::Text(attribute.value) : SubTreeLiteral(attribute.value);
  }
}

void AttributeReader::ReadRemaps(const Model* model) {
  auto scope = std::make_unique<Scope>();
  if (ReadFlag("_autoremap")) scope->inherit = Scope::Inherit::kPublicKeys;
  const bool shared = ReadVersion3Flag("__shared_blackboard", false);
  if (ReadVersion3Flag("__autoremap", true) || shared) scope->inherit = Scope::Inherit::kAllKeys;

  for (const Attribute attribute : attributes_) {
    if (!IsPortName(attribute.name)) continue;
    Keep(attribute);
    if (!shared) {
      AddRemap(attribute, *scope);
    } else if (!attribute.value.empty() && attribute.value != attribute.name) {
      report_.Warn(where(), Cat("the port ", Quote(attribute.name),
                                " is ignored, as __shared_blackboard is true"));
    }
  }
  if (model != nullptr && scope->inherit == Scope::Inherit::kNothing) {
    for (const auto& [name, port] : model->ports) {
      if (scope->remaps.contains(name)) continue;
      ambiguities_.Note(file_, where(), "a SubTree's model", "is ignored",
                        "gives defaults and requires the other ports");
      if (file_.dialect.v3) break;
      if (port.fallback.empty()) {
        report_.Error(where(), Cat("its model requires the port ", Quote(name),
                                   "; give it, give it a default, or set _autoremap=\"true\""));
      } else {
        Keep({name, port.fallback});
        AddRemap({name, port.fallback}, *scope);
      }
    }
  }
  definition_.scope = std::move(scope);
}

}  // namespace grove::engine::internal
