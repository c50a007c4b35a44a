<root BTCPP_format="4">
  <!-- Stays RUNNING while `key` is true, and then runs its child to its end. -->
  <NodeTemplate ID="WaitWhile">
    <Precondition if="!($(key))" else="RUNNING">
      <Child/>
    </Precondition>
  </NodeTemplate>
</root>
