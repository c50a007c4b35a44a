<root BTCPP_format="4">
  <!-- Asks the leaf named by `query` once, and runs the child that its output `choice` names:
       0 is the first, 1 the second, and anything else the third. Use Switch3 for four children. -->
  <NodeTemplate ID="ChooseByQuery">
    <Sequence>
      <UnsetBlackboard key="choice"/>
      <Action ID="$(query)" choice="{choice}"/>
      <Switch2 variable="{choice}" case_1="0" case_2="1">
        <Child index="0"/>
        <Child index="1"/>
        <Child index="2"/>
      </Switch2>
    </Sequence>
  </NodeTemplate>
</root>
