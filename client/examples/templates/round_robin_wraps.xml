<root BTCPP_format="4">
  <!-- RoundRobin as in Nav2 Jazzy and Kilted: after its last child it goes back to the first. -->
  <NodeTemplate ID="RoundRobin" wrap_around="true">
    <RoundRobin wrap_around="$(wrap_around)">
      <Children/>
    </RoundRobin>
  </NodeTemplate>
</root>
