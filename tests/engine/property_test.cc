#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "grove/engine/compile.h"
#include "grove/engine/internal/text.h"
#include "tests/engine/exerciser.h"

namespace grove::engine::test {
namespace {

using internal::Cat;

// Writes a random tree that uses every kind of node.
class TreeWriter {
 public:
  explicit TreeWriter(uint32_t seed) : random_(seed) {}

  std::string Write() {
    const std::string job = Node(2, false);
    return Cat("<root BTCPP_format='4' main_tree_to_execute='Main'><BehaviorTree ID='Main'>",
               Node(4, true), "</BehaviorTree><BehaviorTree ID='Job'>", job,
               "</BehaviorTree><Enum name='ONE' value='1'/><NodeTemplate ID='Counting' limit='2'>"
               "<Sequence><Script code='tries := ONE'/><RetryUntilSuccessful "
               "num_attempts='$(limit)' _while='tries < 3'>"
               "<Sequence _post='tries += "
               "ONE'><Children/></Sequence></RetryUntilSuccessful></Sequence></NodeTemplate>"
               "<TreeNodesModel><SubTree ID='Main'><input_port name='a' "
               "default='1'/></SubTree></TreeNodesModel></root>");
  }

 private:
  std::string_view Pick(std::initializer_list<std::string_view> options) {
    return options.begin()[random_() % options.size()];
  }

  std::string Element(std::string_view opening, uint32_t children, int depth, bool subtrees) {
    std::string xml = Cat("<", opening);
    if (random_() % 6 == 0) {
      xml += Pick({" _skipIf='a == 0'", " _successIf='b == 1'", " _failureIf='a == 2'",
                   " _while='b != 0'", " _onSuccess='n := a'", " _post='b := 2 - b'",
                   " _onHalted='h := 1'", " _onHalted='a += 0'", " _onHalted='h := 1 / a'"});
    }
    xml += ">";
    for (; children > 0; --children) xml += Node(depth - 1, subtrees);
    return Cat(xml, "</", opening.substr(0, opening.find(' ')), ">");
  }

  std::string Node(int depth, bool subtrees) {
    const uint32_t shape = depth == 0 ? 0 : random_() % 12;
    if (shape == 1 && subtrees) {
      return Element(Pick({"SubTree ID='Job' _autoremap='true'", "SubTree ID='Job' a='1' b='{a}'"}),
                     0, depth, false);
    }
    if (shape < 3) {
      return Element(
          Pick({"C1", "C2", "C3", "A1", "A2 in='{a}' out='{b}'", "A3", "I1", "I2 out='{a}'", "Q1",
                "Q2 in='{b}'", "Sleep msec='60'", "AlwaysFailure", "Script code='n := a + b'",
                "ScriptCondition code='a != 1'", "WasEntryUpdated entry='a'",
                "UnsetBlackboard key='a'", "SetBlackboard output_key='b' value='{a}'",
                "SetBlackboard output_key='{a}' value='1'"}),
          0, depth, subtrees);
    }
    if (shape < 6) {
      return Element(Pick({"Inverter",
                           "ForceSuccess",
                           "Repeat num_cycles='2'",
                           "RetryUntilSuccessful num_attempts='{a}'",
                           "RetryUntilSuccessful num_attempts='-1'",
                           "KeepRunningUntilFailure",
                           "Timeout msec='150'",
                           "Timeout msec='{a}'",
                           "Delay delay_msec='50'",
                           "RunOnce",
                           "Precondition if='a != 0' else='RUNNING'",
                           "LoopInt queue='1;2' value='{b}'",
                           "LoopInt queue='{a}' value='{n}'",
                           "SkipUnlessUpdated entry='a'",
                           "WaitValueUpdate entry='b'",
                           "SingleTrigger",
                           "ForEach vector_in='{path}' out='{item}' index='{b}'",
                           "ForEachUntilSuccess vector_in='x;y'",
                           "Reserve resource='lift' keep='true'",
                           "DistanceController",
                           "SpeedController min_rate='5' max_rate='20' goal='{a}'",
                           "GoalUpdatedController goal='{b}'",
                           "GoalUpdater input_goal='{a}' output_goal='{n}'",
                           "PathLongerOnApproach path='{path}'",
                           "RateController hz='8'",
                           "RateController hz='{b}'",
                           "BlackboardCheckInt value_A='{a}' value_B='1'"}),
                     1, depth, subtrees);
    }
    if (shape == 6) return Element("RecoveryNode number_of_retries='2'", 2, depth, subtrees);
    if (shape == 7) {
      return Element(Pick({"IfThenElse", "WhileDoElse", "TryCatch", "TryCatch catch_on_halt='true'",
                           "Switch2 variable='{a}' case_1='0' case_2='{b}'"}),
                     3, depth, subtrees);
    }
    const std::string_view control =
        Pick({"Sequence", "Fallback", "AsyncFallback", "SequenceWithMemory", "ReactiveSequence",
              "ReactiveSequence", "ReactiveFallback", "Parallel", "Parallel success_count='{a}'",
              "PauseResumeController", "Counting", "Counting limit='{a}'", "ParallelAll",
              "PipelineSequence", "NonblockingSequence", "RoundRobin",
              "RoundRobin wrap_around='true'", "PersistentSequence current_child_idx='{step}'"});
    return Element(control, 2 + random_() % 2, depth, subtrees);
  }

  std::mt19937 random_;
};

// GROVE_ENGINE_SEEDS asks for a longer run.
TEST(EnginePropertyTest, RandomTreesKeepTheContractAcrossSaveAndRestore) {
  const char* wanted = std::getenv("GROVE_ENGINE_SEEDS");
  const uint32_t seeds = wanted == nullptr ? 300 : std::stoul(wanted);
  for (uint32_t seed = 1; seed <= seeds; ++seed) {
    const std::string xml = TreeWriter(seed).Write();
    const Compilation compilation = Compile({.xml = xml});
    ASSERT_NE(compilation.program, nullptr) << compilation.diagnostics.front().ToString();
    ASSERT_EQ(Exercise(compilation.program, seed, 40), "") << "seed " << seed << ": " << xml;
  }
}

}  // namespace
}  // namespace grove::engine::test
