<!-- Replans while it follows a path, and recovers when following fails, as Nav2's trees do. -->
<root BTCPP_format="4">
  <BehaviorTree ID="GoToGoal">
    <RecoveryNode name="KeepTrying" number_of_retries="3">
      <PipelineSequence>
        <RateController hz="20">
          <ComputePathToPose goal="{goal}" path="{path}"/>
        </RateController>
        <RecoveryNode name="FollowOrClear" number_of_retries="1">
          <FollowPath path="{path}" tracking_feedback="{tracking_feedback}"/>
          <ClearEntireCostmap service_name="local"/>
        </RecoveryNode>
      </PipelineSequence>
      <ReactiveFallback>
        <GoalUpdated/>
        <RoundRobin>
          <ClearEntireCostmap service_name="global"/>
          <Spin spin_dist="3.14"/>
          <BackUp backup_dist="0.5"/>
        </RoundRobin>
      </ReactiveFallback>
    </RecoveryNode>
  </BehaviorTree>
</root>
