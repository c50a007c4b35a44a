<root BTCPP_format="4">
  <!-- Halts its child and starts it again whenever `key`, a number or a text, changes. -->
  <NodeTemplate ID="RestartOnChange">
    <Sequence>
      <Script code="seen := $(key)"/>
      <ReactiveSequence>
        <!-- Running for one traversal, this branch halts the child. -->
        <AsyncSequence _skipIf="seen == $(key)">
          <Script code="seen := $(key)"/>
          <AlwaysSuccess/>
        </AsyncSequence>
        <Child/>
      </ReactiveSequence>
    </Sequence>
  </NodeTemplate>
</root>
