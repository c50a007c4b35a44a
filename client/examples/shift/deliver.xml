<root BTCPP_format="4">
  <BehaviorTree ID="Deliver">
    <Sequence>
      <Pick parcel="{parcel}" _skipIf="on_board"/>
      <Reserve resource="{door}">
        <Pass place="{door}" speed="0.5"/>
      </Reserve>
      <Reserve resource="lift" _skipIf="floor == 0">
        <Pass place="lift" speed="0.2"/>
      </Reserve>
      <Drop parcel="{parcel}" station="{station}" receipt="{receipt}"/>
    </Sequence>
  </BehaviorTree>
  <TreeNodesModel>
    <SubTree ID="Deliver">
      <input_port name="parcel"/>
      <input_port name="door"/>
      <input_port name="station"/>
      <input_port name="floor" default="0"/>
      <input_port name="on_board"/>
      <output_port name="receipt"/>
    </SubTree>
  </TreeNodesModel>
</root>
