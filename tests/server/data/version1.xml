<root BTCPP_format="4" main_tree_to_execute="Order">
  <BehaviorTree ID="Order">
    <ReactiveSequence>
      <Condition ID="Clear"/>
      <Timeout msec="600000">
        <SequenceWithMemory>
          <RunOnce><Script code="picked := 0"/></RunOnce>
          <SubTree ID="PickAll" shelves="{shelves}" count="{picked}"/>
          <Deliver order="{order}"/>
        </SequenceWithMemory>
      </Timeout>
    </ReactiveSequence>
  </BehaviorTree>
  <BehaviorTree ID="PickAll">
    <LoopString queue="{shelves}" value="{shelf}">
      <Pick shelf="{shelf}" _onSuccess="count += 1"/>
    </LoopString>
  </BehaviorTree>
</root>
