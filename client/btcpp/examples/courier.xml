<root BTCPP_format="4">
  <BehaviorTree ID="Courier">
    <ReactiveSequence>
      <IsCharged/>
      <Sequence>
        <Plan to="ward 3" route="{route}"/>
        <Follow route="{route}"/>
      </Sequence>
    </ReactiveSequence>
  </BehaviorTree>
</root>
