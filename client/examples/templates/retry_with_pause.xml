<root BTCPP_format="4">
  <!-- Tries its child up to `attempts` times (-1: no limit), with a pause between two tries. -->
  <NodeTemplate ID="RetryWithPause" attempts="3" pause_ms="100">
    <Sequence>
      <Script code="tried := false"/>
      <RetryUntilSuccessful num_attempts="$(attempts)">
        <Sequence>
          <Sleep msec="$(pause_ms)" _skipIf="!tried"/>
          <Sequence _onFailure="tried := true">
            <Child/>
          </Sequence>
        </Sequence>
      </RetryUntilSuccessful>
    </Sequence>
  </NodeTemplate>
</root>
