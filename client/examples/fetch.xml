<root BTCPP_format="4">
  <BehaviorTree ID="Fetch">
    <Sequence>
      <!-- A guard that fails halts the drive at once. The robot then tries again. -->
      <RetryUntilSuccessful num_attempts="-1">
        <Delay delay_msec="200">
          <ReactiveSequence name="drive safely">
            <Condition ID="IsNotEmergency"/>
            <Condition ID="IsBatteryAbove10"/>
            <Condition ID="IsPathClear"/>
            <Action ID="NavigateTo" goal="{goal}"/>
          </ReactiveSequence>
        </Delay>
      </RetryUntilSuccessful>
      <ReactiveSequence>
        <Condition ID="IsNotEmergency"/>
        <Sequence name="pick up">
          <Action ID="ApproachObject" object="{object}"/>
          <Action ID="GraspObject" object="{object}"/>
          <Action ID="LiftObject" carrying="{carrying}"/>
        </Sequence>
      </ReactiveSequence>
    </Sequence>
  </BehaviorTree>
  <TreeNodesModel>
    <SubTree ID="Fetch">
      <input_port name="goal"/>
      <input_port name="object"/>
      <output_port name="carrying"/>
    </SubTree>
  </TreeNodesModel>
</root>
