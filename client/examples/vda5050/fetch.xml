<root BTCPP_format="4">
  <BehaviorTree ID="Fetch">
    <Sequence>
      <ReactiveSequence>
        <Condition ID="IsBatteryOk"/>
        <Action ID="Drive" route="aisle;shelf"/>
      </ReactiveSequence>
      <Action ID="Pick"/>
      <Action ID="Drive" route="aisle;dock"/>
      <Action ID="StartCharging"/>
    </Sequence>
  </BehaviorTree>
</root>
