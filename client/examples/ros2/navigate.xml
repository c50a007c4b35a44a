<root BTCPP_format="4">
  <BehaviorTree ID="Navigate">
    <Fallback>
      <ReactiveSequence>
        <Condition ID="IsBatteryOk"/>
        <Action ID="NavigateToPose" x="{x}" y="{y}"/>
      </ReactiveSequence>
      <ForceFailure>
        <Action ID="NavigateToPose" name="ReturnToDock" x="0" y="0"/>
      </ForceFailure>
    </Fallback>
  </BehaviorTree>
</root>
