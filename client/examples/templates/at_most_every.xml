<root BTCPP_format="4">
  <!-- Starts its child at most once in `msec`: the next start waits for the time to pass.
       It ends when both the child and the time have, and fails if the child did. -->
  <NodeTemplate ID="AtMostEvery" msec="1000">
    <ParallelAll>
      <Sleep msec="$(msec)"/>
      <Child/>
    </ParallelAll>
  </NodeTemplate>
</root>
